/* Ids for objects, such that a stale one finds nothing. An id is a serial number above the index of
 * a slot, so ids only grow, until the serial wraps round after some 2^40 of them. */
#ifndef BTH_MEMORY_HANDLES_H
#define BTH_MEMORY_HANDLES_H

#include "runtime/memory/host.h"

#define BTH_SLOT_BITS 24
#define BTH_SLOT_MASK ((UINT64_C(1) << BTH_SLOT_BITS) - 1)

struct bth_handle_slot {
    uint64_t id; /* 0 while it is free */
    union {
        void *item;
        size_t next_free;
    };
};

struct bth_handles {
    struct berth_ledger *ledger;
    struct bth_handle_slot *slots;
    size_t capacity;
    size_t first_free; /* `capacity` if there is none */
    uint64_t serial;   /* shifted to its place in an id */
};

void bth_handles_init(struct bth_handles *handles, struct berth_ledger *ledger);
void bth_handles_free(struct bth_handles *handles);
enum berth_status bth_handles_grow(struct bth_handles *handles, struct berth_error *error);

static inline bool bth_handles_would_wrap(const struct bth_handles *handles)
{
    return handles->serial == ~BTH_SLOT_MASK;
}

static inline bool bth_handles_have_room(const struct bth_handles *handles)
{
    return handles->first_free < handles->capacity;
}

/* There is room. */
static inline uint64_t bth_handles_add(struct bth_handles *handles, void *item)
{
    const uint64_t serial =
        (bth_handles_would_wrap(handles) ? 0 : handles->serial) + BTH_SLOT_MASK + 1;
    const uint64_t id = serial | handles->first_free;
    struct bth_handle_slot *slot = &handles->slots[handles->first_free];

    handles->serial = serial;
    handles->first_free = slot->next_free;
    *slot = (struct bth_handle_slot){id, .item = item};
    return id;
}

static inline enum berth_status bth_handles_open(struct bth_handles *handles, void *item,
                                                 uint64_t *out_id, struct berth_error *error)
{
    if (!bth_handles_have_room(handles))
        BTH_TRY(bth_handles_grow(handles, error));
    *out_id = bth_handles_add(handles, item);
    return BERTH_OK;
}

/* NULL if the id is not open. */
static inline void *bth_handles_find(const struct bth_handles *handles, uint64_t id)
{
    const size_t index = id & BTH_SLOT_MASK;

    return id && index < handles->capacity && handles->slots[index].id == id
               ? handles->slots[index].item
               : NULL;
}

/* For a walk over all the slots. NULL if this one is free. */
static inline void *bth_handles_at(const struct bth_handles *handles, size_t index)
{
    return handles->slots[index].id ? handles->slots[index].item : NULL;
}

static inline void bth_handles_close(struct bth_handles *handles, uint64_t id)
{
    handles->slots[id & BTH_SLOT_MASK] = (struct bth_handle_slot){.next_free = handles->first_free};
    handles->first_free = id & BTH_SLOT_MASK;
}

#define BTH_STALE(error, noun, id)                                                                 \
    BTH_FAIL((error), BERTH_BAD_ARGUMENT,                                                          \
             "%s %" PRIu64 " is stale: it has ended, or was never this runtime's", (noun), (id))

#endif
