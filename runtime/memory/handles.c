#include "runtime/memory/handles.h"

#include "base/clock.h"
#include "base/random.h"

#include <string.h>

#define FIRST_CAPACITY 16
#define START_BITS 36

/* Each table starts somewhere else, so that the ids of another runtime are stale here. */
void bth_handles_init(struct bth_handles *handles, struct berth_ledger *ledger)
{
    uint64_t seed = (uintptr_t)handles ^ (uint64_t)(bth_clock_seconds() * 1e9);

    *handles = (struct bth_handles){ledger, .serial = bth_random_next(&seed) >>
                                                      (64 - START_BITS) << BTH_SLOT_BITS};
}

void bth_handles_free(struct bth_handles *handles)
{
    bth_host_free(handles->ledger, handles->slots);
}

enum berth_status bth_handles_grow(struct bth_handles *handles, struct berth_error *error)
{
    const size_t capacity = handles->capacity ? 2 * handles->capacity : FIRST_CAPACITY;
    struct bth_handle_slot *slots = NULL;

    if (handles->capacity > BTH_SLOT_MASK)
        return BTH_FAIL(error, BERTH_UNSUPPORTED,
                        "more than %zu handles of one kind at once are unsupported",
                        handles->capacity);
    BTH_KEEP(slots, bth_host_alloc(handles->ledger, capacity, sizeof *slots), error);
    if (handles->slots)
        memcpy(slots, handles->slots, handles->capacity * sizeof *slots);
    for (size_t i = handles->capacity; i < capacity; i++)
        slots[i].next_free = i + 1;
    bth_handles_free(handles);
    handles->slots = slots;
    handles->capacity = capacity;
    return BERTH_OK;
}
