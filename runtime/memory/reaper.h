/* Work that waits for an event. A thread does it when the event's callback signals; since a
 * callback may come late or never, the thread also polls. Thread-safe. */
#ifndef BTH_MEMORY_REAPER_H
#define BTH_MEMORY_REAPER_H

#include "runtime/device/context.h"

#include <pthread.h>

struct bth_pending {
    cl_event event; /* the reaper releases it */
    /* Called exactly once, when the event has completed or failed. It may free this struct. */
    void (*settle)(struct bth_pending *pending);
    struct bth_pending *next;
};

struct bth_reaper {
    const struct bth_context *context;
    pthread_t thread;
    pthread_mutex_t lock; /* of `pending` */
    pthread_mutex_t busy; /* held while work is settled, and taken before `lock` */
    struct bth_pending *pending;
    bool started;
    bool stopping; /* under the doorbell's lock */
};

/* The caller stops the reaper, also after a failure. */
enum berth_status bth_reaper_start(struct bth_reaper *reaper, const struct bth_context *context,
                                   struct berth_error *error);
void bth_reaper_stop(struct bth_reaper *reaper);

/* Settles `pending` after the queue's work so far. It cannot fail: where the driver gives no
 * event, it waits for the queue. */
void bth_reaper_defer(struct bth_reaper *reaper, struct bth_pending *pending);

/* Waits for all that has been deferred so far, and settles it. */
void bth_reaper_drain(struct bth_reaper *reaper);

#endif
