/* Making buffers from a caller's options. These are called without the lock. */
#ifndef BTH_MEMORY_BUFFER_H
#define BTH_MEMORY_BUFFER_H

#include "runtime/memory/memory.h"

/* Copies the options, and refuses those that make no sense. */
enum berth_status bth_buffer_read_options(const struct berth_runtime *runtime, const void *given,
                                          struct berth_buffer_options *out_options,
                                          struct berth_error *error);

/* The bytes that the ledger will count. */
uint64_t bth_buffer_bytes(const struct berth_runtime *runtime,
                          const struct berth_buffer_options *options);

/* The options have been read, and have an owner. */
enum berth_status bth_buffer_create(struct berth_runtime *runtime,
                                    const struct berth_buffer_options *options,
                                    struct berth_buffer *out_buffer, struct berth_error *error);

/* Fails for an account that is not the caller's to use. */
enum berth_status bth_check_owner(enum berth_owner owner, struct berth_error *error);

#endif
