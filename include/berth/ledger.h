/* The ledger: the one count of device memory, for plans and for runs.
 *
 * Held bytes are those of every buffer that berth has created and not yet released. They are
 * live (a caller has them), retired (released, but the device may still be using them) or idle
 * (ready for reuse). Submitted bytes are live plus retired. A buffer that berth borrows is not
 * held.
 */
#ifndef BERTH_LEDGER_H
#define BERTH_LEDGER_H

#include <berth/base.h>

BERTH_BEGIN_DECLARATIONS

/* Belongs to a plan or a runtime. Thread-safe. */
struct berth_ledger;

enum berth_owner {
    BERTH_OWNER_ALL = 0,         /* the sum of the others */
    BERTH_OWNER_ACTIVATIONS = 1, /* a plan's inputs, outputs, intermediates and steps' scratch */
    BERTH_OWNER_WEIGHTS = 2,     /* also the default for a resident */
    BERTH_OWNER_STATE = 3,
    BERTH_OWNER_SCRATCH = 4, /* the default for a scoped arena */
    BERTH_OWNER_POOL = 5, /* the default for a buffer; it also has the free bytes of all blocks */
    BERTH_OWNER_CACHE = 6,
    BERTH_OWNER_STAGING = 7,
};

/* A buffer here is what a caller gets: a range of the pool, or a cl_mem of its own. */
struct berth_ledger_snapshot {
    size_t struct_size;
    /* Levels: */
    uint64_t held_bytes;
    uint64_t live_bytes;
    uint64_t retired_bytes;
    uint64_t idle_bytes;
    uint64_t live_buffers;
    uint64_t retired_buffers;
    uint64_t host_bytes; /* bookkeeping and host copies; only in BERTH_OWNER_ALL */
    /* Marks: */
    uint64_t high_water_bytes; /* the peak of live bytes */
    uint64_t submitted_high_water_bytes;
    uint64_t held_high_water_bytes;
    /* Counters, which only grow: */
    uint64_t allocations; /* of buffers */
    uint64_t allocated_bytes;
    uint64_t frees; /* a buffer is freed when it stops being live */
    uint64_t freed_bytes;
    uint64_t buffers_created; /* the driver's cl_mems */
    uint64_t created_bytes;
    uint64_t buffers_released;
    uint64_t released_bytes;
    uint64_t evictions;
    uint64_t evicted_bytes;
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
    uint64_t driver_nanoseconds; /* spent creating, committing, mapping and releasing cl_mems */
    uint64_t wait_nanoseconds;   /* that requests spent waiting for retired bytes */
    uint64_t host_allocations;   /* these two only in BERTH_OWNER_ALL */
    uint64_t host_allocated_bytes;
};

enum berth_event_kind {
    BERTH_EVENT_CREATE = 0,   /* the driver has made a cl_mem; its bytes are idle */
    BERTH_EVENT_ALLOCATE = 1, /* idle to live */
    BERTH_EVENT_FREE = 2,     /* live to idle */
    BERTH_EVENT_RETIRE = 3,   /* live to retired */
    BERTH_EVENT_RECLAIM = 4,  /* retired to idle; a buffer's bytes may come back in parts */
    BERTH_EVENT_RELEASE = 5,  /* the driver has freed a cl_mem, which was idle */
    BERTH_EVENT_EVICT = 6,    /* a free or a retirement follows */
    BERTH_EVENT_UPLOAD = 7,
    BERTH_EVENT_DOWNLOAD = 8,
    BERTH_EVENT_LEAK = 9, /* still live when the runtime closes */
};

struct berth_event {
    enum berth_event_kind kind;
    enum berth_owner owner;
    uint64_t bytes;
    const char *label; /* "" if there is none */
    const struct berth_ledger *ledger;
};

/* Gets each event, one at a time and in order, once the ledger shows it. It runs on any thread,
 * with the ledger locked: it may call berth_ledger_read, but nothing else that takes a runtime.
 * The event lasts as long as the call. */
typedef void berth_event_hook(const struct berth_event *event, void *context);

/* "create" and so on, or NULL for a value past the last. */
const char *berth_event_kind_name(enum berth_event_kind kind);

/* The owner's name as JSON spells it, or NULL for a value past the last. */
const char *berth_owner_name(enum berth_owner owner);

/* Fills `snapshot`, whose `struct_size` the caller sets, with one instant's figures. */
enum berth_status berth_ledger_read(const struct berth_ledger *ledger, enum berth_owner owner,
                                    struct berth_ledger_snapshot *snapshot,
                                    struct berth_error *error);

/* Sets the counters of `difference` to what happened between two snapshots of one owner. Its
 * levels and marks are those of `later`. It may be one of the other two. */
enum berth_status berth_ledger_subtract(const struct berth_ledger_snapshot *later,
                                        const struct berth_ledger_snapshot *earlier,
                                        struct berth_ledger_snapshot *difference,
                                        struct berth_error *error);

BERTH_END_DECLARATIONS
#endif
