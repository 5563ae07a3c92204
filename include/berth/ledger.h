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

#ifdef __cplusplus
extern "C" {
#endif

/* Belongs to a plan or a runtime. Thread-safe. */
struct berth_ledger;

enum berth_owner {
    BERTH_OWNER_ALL = 0,         /* the sum of the others */
    BERTH_OWNER_ACTIVATIONS = 1, /* a plan's inputs, outputs, intermediates and steps' scratch */
    BERTH_OWNER_WEIGHTS = 2,
    BERTH_OWNER_STATE = 3,
    BERTH_OWNER_SCRATCH = 4,
    BERTH_OWNER_POOL = 5,
    BERTH_OWNER_CACHE = 6,
    BERTH_OWNER_STAGING = 7,
};

struct berth_ledger_snapshot {
    size_t struct_size;
    uint64_t held_bytes;
    uint64_t live_bytes;
    uint64_t retired_bytes;
    uint64_t idle_bytes;
    uint64_t high_water_bytes; /* the peak of live bytes */
    uint64_t submitted_high_water_bytes;
    uint64_t held_high_water_bytes;
    uint64_t buffers_created; /* by the driver */
    uint64_t buffers_released;
    uint64_t evictions;
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
};

/* The owner's name as JSON spells it, or NULL for a value past the last. */
const char *berth_owner_name(enum berth_owner owner);

/* Fills `snapshot`, whose `struct_size` the caller sets, with one instant's figures. */
enum berth_status berth_ledger_read(const struct berth_ledger *ledger, enum berth_owner owner,
                                    struct berth_ledger_snapshot *snapshot,
                                    struct berth_error *error);

#ifdef __cplusplus
}
#endif
#endif
