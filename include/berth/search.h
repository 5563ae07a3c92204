/* Watching and stopping a search for offsets, in berth_pack and in berth_plan_create. */
#ifndef BERTH_SEARCH_H
#define BERTH_SEARCH_H

#include <berth/base.h>

BERTH_BEGIN_DECLARATIONS

/* Thread-safe. Once requested it stays so, and stops every search that it is given to. */
struct berth_cancel;

/* The caller owns it, and destroys it after those searches. */
enum berth_status berth_cancel_create(struct berth_cancel **out_cancel, struct berth_error *error);
void berth_cancel_destroy(struct berth_cancel *cancel);

/* The search soon returns its best so far. This is safe in a signal handler. */
void berth_cancel_request(struct berth_cancel *cancel);

struct berth_progress {
    uint64_t height; /* of the best packing so far */
    uint64_t lower_bound;
    double seconds;
};

/* Runs on the caller's thread: after the first packing, and then a few times a second. */
typedef void berth_progress_callback(const struct berth_progress *progress, void *context);

BERTH_END_DECLARATIONS
#endif
