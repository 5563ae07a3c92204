/* A thread that reclaims memory when an event's callback signals. Since a callback may come late or
 * never, it also polls. These need no lock. */
#ifndef BTH_MEMORY_REAPER_H
#define BTH_MEMORY_REAPER_H

#include "runtime/device/context.h"

#include <pthread.h>

struct bth_reaper {
    /* Returns whether any work is still pending. Unless it is `thorough`, it may miss some that is
     * done. */
    bool (*collect)(struct berth_runtime *runtime, bool thorough);
    struct berth_runtime *runtime;
    pthread_t thread;
    bool started;
    bool stopping; /* under the doorbell's lock */
};

/* Set `collect` and `runtime`, and zero the rest. */
enum berth_status bth_reaper_start(struct bth_reaper *reaper, struct berth_error *error);
void bth_reaper_stop(struct bth_reaper *reaper);

/* Has the event's callback wake the reapers, where the driver can be trusted with one. Returns how
 * often they had been woken before. */
uint64_t bth_reaper_watch(const struct bth_context *context, cl_event event);

/* The event is now where `collect` finds it. Wakes the reapers if its callback may have come
 * already, or if it is the `only` one, so that nobody is polling. */
void bth_reaper_remind(uint64_t watched_at, bool only);

#endif
