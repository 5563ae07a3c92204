#include "base/ledger.h"

#include "base/options.h"

#include <stdlib.h>

/* The ledger whose hook this thread is in, and whose lock it therefore has. */
static _Thread_local const struct berth_ledger *hooked;

const char *berth_owner_name(enum berth_owner owner)
{
    static const char *const names[BTH_OWNER_COUNT] = {
        "all", "activations", "weights", "state", "scratch", "pool", "cache", "staging",
    };

    return (size_t)owner < BTH_OWNER_COUNT ? names[owner] : NULL;
}

const char *berth_event_kind_name(enum berth_event_kind kind)
{
    static const char *const names[] = {"create",  "allocate", "free",   "retire",   "reclaim",
                                        "release", "evict",    "upload", "download", "leak"};

    return (size_t)kind < BTH_COUNT(names) ? names[kind] : NULL;
}

enum berth_status bth_ledger_create(uint64_t ceiling_bytes, struct berth_ledger **out_ledger,
                                    struct berth_error *error)
{
    struct berth_ledger *ledger = calloc(1, sizeof *ledger);

    *out_ledger = ledger;
    if (!ledger)
        return BTH_NO_MEMORY(error);
    ledger->readers_lock = &ledger->lock;
    bth_lock_init(&ledger->lock);
    ledger->ceiling_bytes = ceiling_bytes ? BTH_MIN(ceiling_bytes, BTH_SIZE_MAX) : BTH_SIZE_MAX;
    return BERTH_OK;
}

void bth_ledger_destroy(struct berth_ledger *ledger)
{
    if (!ledger)
        return;
    bth_lock_free(&ledger->lock);
    free(ledger);
}

void bth_ledger_reset_peaks(struct berth_ledger *ledger)
{
    for (size_t owner = 0; owner < BTH_OWNER_COUNT; owner++) {
        struct berth_ledger_snapshot *account = &ledger->accounts[owner];

        account->high_water_bytes = account->live_bytes;
        account->submitted_high_water_bytes = account->live_bytes + account->retired_bytes;
        account->held_high_water_bytes = account->held_bytes;
    }
}

void bth_ledger_tell_hook(const struct berth_ledger *ledger, enum berth_event_kind kind,
                          enum berth_owner owner, uint64_t bytes, const char *label)
{
    hooked = ledger;
    ledger->hook(&(struct berth_event){kind, owner, bytes, label ? label : "", ledger},
                 ledger->hook_context);
    hooked = NULL;
}

void bth_ledger_explain(const struct berth_ledger *ledger, struct berth_error *error)
{
    for (size_t owner = 0; owner < BTH_OWNER_COUNT; owner++) {
        const struct berth_ledger_snapshot *account = &ledger->accounts[owner];

        if (account->held_bytes > 0 || owner == BERTH_OWNER_ALL)
            bth_error_append(error, "; %s: %" PRIu64 " live, %" PRIu64 " retired, %" PRIu64 " idle",
                             berth_owner_name((enum berth_owner)owner), account->live_bytes,
                             account->retired_bytes, account->idle_bytes);
    }
}

void bth_ledger_time(struct berth_ledger *ledger, enum berth_owner owner, enum bth_delay delay,
                     double seconds)
{
    const enum berth_owner owners[] = {BERTH_OWNER_ALL, owner};

    for (size_t i = 0; i < BTH_COUNT(owners); i++) {
        struct berth_ledger_snapshot *account = &ledger->accounts[owners[i]];

        *(delay == BTH_IN_DRIVER ? &account->driver_nanoseconds : &account->wait_nanoseconds) +=
            (uint64_t)(seconds * 1e9);
    }
}

enum berth_status berth_ledger_read(const struct berth_ledger *ledger, enum berth_owner owner,
                                    struct berth_ledger_snapshot *snapshot,
                                    struct berth_error *error)
{
    BTH_REQUIRE(ledger && snapshot, error);
    if (!berth_owner_name(owner))
        return BTH_FAIL(error, BERTH_UNSUPPORTED, "the owner, %d, is unknown", (int)owner);
    if (ledger != hooked)
        bth_lock_take(ledger->readers_lock);
    struct berth_ledger_snapshot account = ledger->accounts[owner];
    if (ledger != hooked)
        bth_lock_leave(ledger->readers_lock);
    account.live_buffers = account.allocations - account.frees;
    if (owner == BERTH_OWNER_ALL) {
        account.host_bytes = ledger->host_bytes;
        account.host_allocations = ledger->host_allocations;
        account.host_allocated_bytes = ledger->host_allocated_bytes;
    }
    return bth_options_write(snapshot, &account, sizeof account, error);
}

enum berth_status berth_ledger_subtract(const struct berth_ledger_snapshot *later,
                                        const struct berth_ledger_snapshot *earlier,
                                        struct berth_ledger_snapshot *difference,
                                        struct berth_error *error)
{
    struct berth_ledger_snapshot a;
    struct berth_ledger_snapshot b;
    bool backwards = false;

    BTH_REQUIRE(later && earlier && difference, error);
    BTH_TRY(bth_options_read(&a, sizeof a, later, error));
    BTH_TRY(bth_options_read(&b, sizeof b, earlier, error));
#define SUBTRACT(counter) backwards |= __builtin_sub_overflow(a.counter, b.counter, &a.counter)
    SUBTRACT(allocations);
    SUBTRACT(allocated_bytes);
    SUBTRACT(frees);
    SUBTRACT(freed_bytes);
    SUBTRACT(buffers_created);
    SUBTRACT(created_bytes);
    SUBTRACT(buffers_released);
    SUBTRACT(released_bytes);
    SUBTRACT(evictions);
    SUBTRACT(evicted_bytes);
    SUBTRACT(uploaded_bytes);
    SUBTRACT(downloaded_bytes);
    SUBTRACT(driver_nanoseconds);
    SUBTRACT(wait_nanoseconds);
    SUBTRACT(host_allocations);
    SUBTRACT(host_allocated_bytes);
#undef SUBTRACT
    if (backwards)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the snapshots are swapped, or of different ledgers or owners");
    return bth_options_write(difference, &a, sizeof a, error);
}
