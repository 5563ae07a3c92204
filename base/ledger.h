/* Writing to a ledger. Every function is thread-safe.
 *
 * A buffer is reserved before the driver creates it, so that the ceiling holds at every instant,
 * and refunded after the driver has freed it:
 *
 *     reserve -> commit -> [retire] -> refund
 *             -> cancel, if the driver refused
 */
#ifndef BTH_BASE_LEDGER_H
#define BTH_BASE_LEDGER_H

#include "base/error.h"

#include <berth/ledger.h>

#define BTH_OWNER_COUNT (BERTH_OWNER_STAGING + 1)

enum bth_holding {
    BTH_LIVE,
    BTH_RETIRED,
};

enum bth_direction {
    BTH_UPLOAD,
    BTH_DOWNLOAD,
};

/* A ceiling of 0 is none. */
enum berth_status bth_ledger_create(uint64_t ceiling_bytes, struct berth_ledger **out_ledger,
                                    struct berth_error *error);
void bth_ledger_destroy(struct berth_ledger *ledger);

/* BERTH_DOES_NOT_FIT, saying who holds what, if the bytes would pass the ceiling. */
enum berth_status bth_ledger_reserve(struct berth_ledger *ledger, uint64_t bytes,
                                     struct berth_error *error);
void bth_ledger_cancel(struct berth_ledger *ledger, uint64_t bytes);

/* The reserved bytes are now one live buffer. */
void bth_ledger_commit(struct berth_ledger *ledger, enum berth_owner owner, uint64_t bytes);
void bth_ledger_retire(struct berth_ledger *ledger, enum berth_owner owner, uint64_t bytes);
void bth_ledger_refund(struct berth_ledger *ledger, enum berth_owner owner, enum bth_holding from,
                       uint64_t bytes);

void bth_ledger_transfer(struct berth_ledger *ledger, enum berth_owner owner,
                         enum bth_direction direction, uint64_t bytes);

#endif
