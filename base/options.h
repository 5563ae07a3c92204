/* Public structs that begin with their size, and so may be older or newer than this library. */
#ifndef BTH_BASE_OPTIONS_H
#define BTH_BASE_OPTIONS_H

#include "base/error.h"

/* Copies the caller's struct (or NULL) into ours. Fields that it lacks become zero; fields that
 * we lack must be zero. */
enum berth_status bth_options_read(void *ours, size_t size, const void *theirs,
                                   struct berth_error *error);

/* Fills the caller's struct from ours, up to the size that it states. */
enum berth_status bth_options_write(void *theirs, const void *ours, size_t size,
                                    struct berth_error *error);

#endif
