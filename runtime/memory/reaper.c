#include "runtime/memory/reaper.h"

#include <signal.h>
#include <time.h>

#define POLL_NANOSECONDS 50000000L

/* A callback may come after its runtime has gone, or never. So it gets no data of its own: all
 * callbacks ring this one bell, which lasts as long as the process. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t rung;
    uint64_t rings;
} doorbell = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

static void ring(bool *flag)
{
    pthread_mutex_lock(&doorbell.lock);
    doorbell.rings++;
    if (flag)
        *flag = true;
    pthread_cond_broadcast(&doorbell.rung);
    pthread_mutex_unlock(&doorbell.lock);
}

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *data)
{
    (void)event;
    (void)status;
    (void)data;
    ring(NULL);
}

static void add(struct bth_reaper *reaper, struct bth_pending *pending)
{
    pthread_mutex_lock(&reaper->lock);
    pending->next = reaper->pending;
    reaper->pending = pending;
    pthread_mutex_unlock(&reaper->lock);
}

/* Returns whether anything is still pending. */
static bool collect(struct bth_reaper *reaper, bool wait)
{
    const struct bth_driver *cl = reaper->context->cl;
    bool any_left = false;

    pthread_mutex_lock(&reaper->busy);
    pthread_mutex_lock(&reaper->lock);
    struct bth_pending *next = reaper->pending;
    reaper->pending = NULL;
    pthread_mutex_unlock(&reaper->lock);
    while (next) {
        struct bth_pending *pending = next;

        next = pending->next;
        if (wait || bth_event_status(cl, pending->event) <= CL_COMPLETE) {
            bth_event_finish(cl, pending->event);
            pending->settle(pending);
        } else {
            add(reaper, pending);
            any_left = true;
        }
    }
    pthread_mutex_unlock(&reaper->busy);
    return any_left;
}

static void *reap(void *argument)
{
    struct bth_reaper *reaper = argument;

    pthread_mutex_lock(&doorbell.lock);
    while (!reaper->stopping) {
        const uint64_t heard = doorbell.rings;
        struct timespec until;

        pthread_mutex_unlock(&doorbell.lock);
        const bool any_left = collect(reaper, false);
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) / 1000000000L;
        until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % 1000000000L;
        pthread_mutex_lock(&doorbell.lock);
        if (doorbell.rings == heard && any_left)
            pthread_cond_clockwait(&doorbell.rung, &doorbell.lock, CLOCK_MONOTONIC, &until);
        else if (doorbell.rings == heard)
            pthread_cond_wait(&doorbell.rung, &doorbell.lock);
    }
    pthread_mutex_unlock(&doorbell.lock);
    return NULL;
}

enum berth_status bth_reaper_start(struct bth_reaper *reaper, const struct bth_context *context,
                                   struct berth_error *error)
{
    sigset_t all;
    sigset_t before;

    *reaper = (struct bth_reaper){.context = context};
    pthread_mutex_init(&reaper->lock, NULL);
    pthread_mutex_init(&reaper->busy, NULL);
    /* The program's signals are for its own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    reaper->started = pthread_create(&reaper->thread, NULL, reap, reaper) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return reaper->started ? BERTH_OK
                           : BTH_FAIL(error, BERTH_NO_MEMORY, "the host cannot start a thread");
}

void bth_reaper_stop(struct bth_reaper *reaper)
{
    ring(&reaper->stopping);
    if (reaper->started)
        pthread_join(reaper->thread, NULL);
    collect(reaper, true);
    pthread_mutex_destroy(&reaper->lock);
    pthread_mutex_destroy(&reaper->busy);
}

void bth_reaper_defer(struct bth_reaper *reaper, struct bth_pending *pending)
{
    const struct bth_context *c = reaper->context;

    if (c->cl->EnqueueMarkerWithWaitList(c->queue, 0, NULL, &pending->event) != CL_SUCCESS) {
        c->cl->Finish(c->queue);
        pending->settle(pending);
        return;
    }
    /* In this order, since a driver may run the queue during the flush. Polling covers a failure.
     */
    c->cl->SetEventCallback(pending->event, CL_COMPLETE, on_event, NULL);
    c->cl->Flush(c->queue);
    add(reaper, pending);
    ring(NULL);
}

void bth_reaper_drain(struct bth_reaper *reaper)
{
    collect(reaper, true);
}
