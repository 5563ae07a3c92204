#include "base/ledger.h"

#include "base/checked.h"
#include "base/options.h"

#include <pthread.h>
#include <stdlib.h>

struct berth_ledger {
    pthread_mutex_t *lock; /* points at `mutex`, so that a const ledger can be locked */
    pthread_mutex_t mutex;
    uint64_t ceiling_bytes;
    uint64_t reserved_bytes;
    struct berth_ledger_snapshot accounts[BTH_OWNER_COUNT];
};

/* What one event adds to an account. Bytes may be negative. */
struct entry {
    int64_t reserved_bytes;
    int64_t live_bytes;
    int64_t retired_bytes;
    uint64_t created;
    uint64_t released;
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
};

const char *berth_owner_name(enum berth_owner owner)
{
    static const char *const names[BTH_OWNER_COUNT] = {
        "all", "activations", "weights", "state", "scratch", "pool", "cache", "staging",
    };

    return (size_t)owner < BTH_OWNER_COUNT ? names[owner] : NULL;
}

enum berth_status bth_ledger_create(uint64_t ceiling_bytes, struct berth_ledger **out_ledger,
                                    struct berth_error *error)
{
    struct berth_ledger *ledger = calloc(1, sizeof *ledger);

    *out_ledger = ledger;
    if (!ledger)
        return BTH_NO_MEMORY(error);
    ledger->lock = &ledger->mutex;
    pthread_mutex_init(ledger->lock, NULL);
    ledger->ceiling_bytes = ceiling_bytes ? BTH_MIN(ceiling_bytes, BTH_SIZE_MAX) : BTH_SIZE_MAX;
    return BERTH_OK;
}

void bth_ledger_destroy(struct berth_ledger *ledger)
{
    if (!ledger)
        return;
    pthread_mutex_destroy(ledger->lock);
    free(ledger);
}

/* The caller holds the lock. */
static void apply(struct berth_ledger_snapshot *account, const struct entry *entry)
{
    account->live_bytes += (uint64_t)entry->live_bytes;
    account->retired_bytes += (uint64_t)entry->retired_bytes;
    account->buffers_created += entry->created;
    account->buffers_released += entry->released;
    account->uploaded_bytes += entry->uploaded_bytes;
    account->downloaded_bytes += entry->downloaded_bytes;

    const uint64_t submitted = account->live_bytes + account->retired_bytes;
    account->held_bytes = submitted + account->idle_bytes;
    account->high_water_bytes = BTH_MAX(account->high_water_bytes, account->live_bytes);
    account->submitted_high_water_bytes = BTH_MAX(account->submitted_high_water_bytes, submitted);
    account->held_high_water_bytes = BTH_MAX(account->held_high_water_bytes, account->held_bytes);
}

static void post(struct berth_ledger *ledger, enum berth_owner owner, struct entry entry)
{
    pthread_mutex_lock(ledger->lock);
    ledger->reserved_bytes += (uint64_t)entry.reserved_bytes;
    apply(&ledger->accounts[BERTH_OWNER_ALL], &entry);
    apply(&ledger->accounts[owner], &entry);
    pthread_mutex_unlock(ledger->lock);
}

/* The caller holds the lock. */
static void explain_refusal(const struct berth_ledger *ledger, uint64_t bytes, uint64_t room,
                            struct berth_error *error)
{
    bth_error_set(error, BERTH_DOES_NOT_FIT,
                  "%" PRIu64 " more bytes would pass the ceiling of %" PRIu64 " by %" PRIu64, bytes,
                  ledger->ceiling_bytes, bytes - room);
    for (size_t owner = BERTH_OWNER_ACTIVATIONS; owner < BTH_OWNER_COUNT; owner++) {
        const struct berth_ledger_snapshot *account = &ledger->accounts[owner];

        if (account->held_bytes > 0)
            bth_error_append(error, "; %s: %" PRIu64 " live, %" PRIu64 " retired, %" PRIu64 " idle",
                             berth_owner_name((enum berth_owner)owner), account->live_bytes,
                             account->retired_bytes, account->idle_bytes);
    }
}

enum berth_status bth_ledger_reserve(struct berth_ledger *ledger, uint64_t bytes,
                                     struct berth_error *error)
{
    pthread_mutex_lock(ledger->lock);
    const uint64_t room = ledger->ceiling_bytes - ledger->reserved_bytes -
                          ledger->accounts[BERTH_OWNER_ALL].held_bytes;
    if (bytes <= room)
        ledger->reserved_bytes += bytes;
    else
        explain_refusal(ledger, bytes, room, error);
    pthread_mutex_unlock(ledger->lock);
    return bytes <= room ? BERTH_OK : BERTH_DOES_NOT_FIT;
}

void bth_ledger_cancel(struct berth_ledger *ledger, uint64_t bytes)
{
    pthread_mutex_lock(ledger->lock);
    ledger->reserved_bytes -= bytes;
    pthread_mutex_unlock(ledger->lock);
}

void bth_ledger_commit(struct berth_ledger *ledger, enum berth_owner owner, uint64_t bytes)
{
    post(ledger, owner,
         (struct entry){
             .reserved_bytes = -(int64_t)bytes, .live_bytes = (int64_t)bytes, .created = 1});
}

void bth_ledger_retire(struct berth_ledger *ledger, enum berth_owner owner, uint64_t bytes)
{
    post(ledger, owner,
         (struct entry){.live_bytes = -(int64_t)bytes, .retired_bytes = (int64_t)bytes});
}

void bth_ledger_refund(struct berth_ledger *ledger, enum berth_owner owner, enum bth_holding from,
                       uint64_t bytes)
{
    struct entry entry = {.released = 1};

    *(from == BTH_LIVE ? &entry.live_bytes : &entry.retired_bytes) = -(int64_t)bytes;
    post(ledger, owner, entry);
}

void bth_ledger_transfer(struct berth_ledger *ledger, enum berth_owner owner,
                         enum bth_direction direction, uint64_t bytes)
{
    struct entry entry = {0};

    *(direction == BTH_UPLOAD ? &entry.uploaded_bytes : &entry.downloaded_bytes) = bytes;
    post(ledger, owner, entry);
}

enum berth_status berth_ledger_read(const struct berth_ledger *ledger, enum berth_owner owner,
                                    struct berth_ledger_snapshot *snapshot,
                                    struct berth_error *error)
{
    BTH_REQUIRE(ledger && snapshot && berth_owner_name(owner), error);
    pthread_mutex_lock(ledger->lock);
    const struct berth_ledger_snapshot account = ledger->accounts[owner];
    pthread_mutex_unlock(ledger->lock);
    return bth_options_write(snapshot, &account, sizeof account, error);
}
