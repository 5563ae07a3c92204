/* The host memory of a runtime, counted in its ledger. Thread-safe. */
#ifndef BTH_MEMORY_HOST_H
#define BTH_MEMORY_HOST_H

#include "base/ledger.h"
#include "base/region.h"

/* Zeroed, and aligned for any type. NULL when memory runs out. */
void *bth_host_alloc(struct berth_ledger *ledger, uint64_t count, uint64_t size);

/* Accepts NULL. */
void bth_host_free(struct berth_ledger *ledger, void *memory);

/* A label that is NULL stays so. */
enum berth_status bth_host_label(struct berth_ledger *ledger, const char *label, char **out_copy,
                                 struct berth_error *error);

/* Returns from the calling function when memory runs out. */
#define BTH_HOST_NEW(pointer, ledger, error)                                                       \
    BTH_KEEP(pointer, bth_host_alloc((ledger), 1, sizeof *(pointer)), error)

#endif
