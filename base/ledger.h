/* Writing to a ledger. The caller holds its lock, which also guards the bookkeeping of a runtime:
 * so a snapshot never shows half of a change, and a request takes one lock.
 *
 * Bytes are reserved before the driver creates a cl_mem, and refunded after it has freed it, so
 * the ceiling holds at every instant:
 *
 *     reserve -> create -> (allocate -> free, or retire -> reclaim)... -> release
 */
#ifndef BTH_BASE_LEDGER_H
#define BTH_BASE_LEDGER_H

#include "base/checked.h"
#include "base/error.h"
#include "base/lock.h"

#include <berth/ledger.h>

#define BTH_OWNER_COUNT (BERTH_OWNER_STAGING + 1)

struct berth_ledger {
    struct bth_lock lock;
    struct bth_lock *readers_lock; /* points at it, so that a const ledger can be locked */
    uint64_t ceiling_bytes;
    uint64_t reserved_bytes;
    berth_event_hook *hook;
    void *hook_context;
    struct berth_ledger_snapshot accounts[BTH_OWNER_COUNT]; /* without `live_buffers` */
    /* The host's memory. These need no lock. */
    _Atomic uint64_t host_allocations;
    _Atomic uint64_t host_allocated_bytes;
    _Atomic uint64_t host_bytes;
};

struct bth_posting {
    enum berth_event_kind kind;
    enum berth_owner owner;
    uint64_t bytes;
    const char *label;
    bool pooled; /* while they are idle, the bytes are the pool's */
    bool partly; /* a reclaim leaves some of the buffer retired */
};

/* A ceiling of 0 is none. */
enum berth_status bth_ledger_create(uint64_t ceiling_bytes, struct berth_ledger **out_ledger,
                                    struct berth_error *error);
void bth_ledger_destroy(struct berth_ledger *ledger);

void bth_ledger_reset_peaks(struct berth_ledger *ledger);

void bth_ledger_tell_hook(const struct berth_ledger *ledger, enum berth_event_kind kind,
                          enum berth_owner owner, uint64_t bytes, const char *label);

/* Adds who holds what to the message. */
void bth_ledger_explain(const struct berth_ledger *ledger, struct berth_error *error);

static inline uint64_t bth_ledger_room(const struct berth_ledger *ledger)
{
    return ledger->ceiling_bytes - ledger->reserved_bytes -
           ledger->accounts[BERTH_OWNER_ALL].held_bytes;
}

/* What follows is inline, so that a constant kind leaves a few additions. */
#define BTH_INLINE static inline __attribute__((always_inline))

/* `bytes` wraps round to subtract. */
BTH_INLINE void bth_account_add_idle(struct berth_ledger_snapshot *account, uint64_t bytes)
{
    account->idle_bytes += bytes;
    account->held_bytes += bytes;
    account->held_high_water_bytes = BTH_MAX(account->held_high_water_bytes, account->held_bytes);
}

BTH_INLINE void bth_account_count(struct berth_ledger_snapshot *a, const struct bth_posting *p)
{
    switch (p->kind) {
    case BERTH_EVENT_CREATE:
        a->buffers_created++;
        a->created_bytes += p->bytes;
        bth_account_add_idle(a, p->bytes);
        break;
    case BERTH_EVENT_ALLOCATE:
        a->allocations++;
        a->allocated_bytes += p->bytes;
        a->live_bytes += p->bytes;
        a->idle_bytes -= p->bytes;
        a->high_water_bytes = BTH_MAX(a->high_water_bytes, a->live_bytes);
        a->submitted_high_water_bytes =
            BTH_MAX(a->submitted_high_water_bytes, a->live_bytes + a->retired_bytes);
        break;
    case BERTH_EVENT_FREE:
    case BERTH_EVENT_RETIRE:
        a->frees++;
        a->freed_bytes += p->bytes;
        a->live_bytes -= p->bytes;
        a->retired_buffers += p->kind == BERTH_EVENT_RETIRE;
        *(p->kind == BERTH_EVENT_RETIRE ? &a->retired_bytes : &a->idle_bytes) += p->bytes;
        break;
    case BERTH_EVENT_RECLAIM:
        a->retired_buffers -= !p->partly;
        a->retired_bytes -= p->bytes;
        a->idle_bytes += p->bytes;
        break;
    case BERTH_EVENT_RELEASE:
        a->buffers_released++;
        a->released_bytes += p->bytes;
        bth_account_add_idle(a, -p->bytes);
        break;
    case BERTH_EVENT_EVICT:
        a->evictions++;
        a->evicted_bytes += p->bytes;
        break;
    case BERTH_EVENT_UPLOAD:
    case BERTH_EVENT_DOWNLOAD:
        *(p->kind == BERTH_EVENT_UPLOAD ? &a->uploaded_bytes : &a->downloaded_bytes) += p->bytes;
        break;
    case BERTH_EVENT_LEAK:
        break;
    }
}

BTH_INLINE void bth_ledger_post(struct berth_ledger *ledger, struct bth_posting p)
{
    struct berth_ledger_snapshot *own = &ledger->accounts[p.owner];
    struct berth_ledger_snapshot *pool = &ledger->accounts[BERTH_OWNER_POOL];
    const bool lent = p.pooled && own != pool;

    if (lent && p.kind == BERTH_EVENT_ALLOCATE) {
        bth_account_add_idle(pool, -p.bytes);
        bth_account_add_idle(own, p.bytes);
    }
    bth_account_count(&ledger->accounts[BERTH_OWNER_ALL], &p);
    bth_account_count(own, &p);
    if (lent && (p.kind == BERTH_EVENT_FREE || p.kind == BERTH_EVENT_RECLAIM)) {
        bth_account_add_idle(own, -p.bytes);
        bth_account_add_idle(pool, p.bytes);
    }
    if (ledger->hook)
        bth_ledger_tell_hook(ledger, p.kind, p.owner, p.bytes, p.label);
}

enum bth_delay {
    BTH_IN_DRIVER,
    BTH_FOR_ROOM,
};

void bth_ledger_time(struct berth_ledger *ledger, enum berth_owner owner, enum bth_delay delay,
                     double seconds);

#endif
