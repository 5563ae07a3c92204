#include "runtime/memory/host.h"

#include <stdlib.h>
#include <string.h>

struct header {
    _Alignas(max_align_t) size_t size;
};

void *bth_host_alloc(struct berth_ledger *ledger, uint64_t count, uint64_t size)
{
    size_t total = 0;

    if (__builtin_mul_overflow(count, size, &total) ||
        __builtin_add_overflow(total, sizeof(struct header), &total))
        return NULL;
    struct header *header = calloc(1, total);
    if (!header)
        return NULL;
    header->size = total;
    ledger->host_allocations++;
    ledger->host_allocated_bytes += total;
    ledger->host_bytes += total;
    return header + 1;
}

void bth_host_free(struct berth_ledger *ledger, void *memory)
{
    if (!memory)
        return;
    struct header *header = (struct header *)memory - 1;
    ledger->host_bytes -= header->size;
    free(header);
}

enum berth_status bth_host_label(struct berth_ledger *ledger, const char *label, char **out_copy,
                                 struct berth_error *error)
{
    *out_copy = NULL;
    if (!label)
        return BERTH_OK;
    const size_t size = strlen(label) + 1;
    BTH_KEEP(*out_copy, bth_host_alloc(ledger, size, 1), error);
    memcpy(*out_copy, label, size);
    return BERTH_OK;
}
