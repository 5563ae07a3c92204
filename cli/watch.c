#include "cli/watch.h"

#include "cli/report.h"

#include <stdatomic.h>
#include <unistd.h>

static struct berth_cancel *_Atomic interruptible;

static void on_interrupt(int signal)
{
    (void)signal;
    berth_cancel_request(interruptible);
}

/* A quick search shows nothing. */
static void show(const struct berth_progress *progress, void *context)
{
    struct watch *watch = context;

    if (progress->seconds < 0.1)
        return;
    watch->shown = true;
    fprintf(stderr, "\r\033[K%.1f s: height %" PRIu64 ", %.3f%% above the bound; Ctrl-C keeps it",
            progress->seconds, progress->height,
            percent_above(progress->height, progress->lower_bound));
}

enum berth_status watch_start(struct watch *watch, struct berth_error *error)
{
    /* A second Ctrl-C ends the program. */
    const struct sigaction action = {.sa_handler = on_interrupt,
                                     .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

    *watch = (struct watch){.on_progress = isatty(STDERR_FILENO) ? show : NULL};
    TRY(berth_cancel_create(&watch->cancel, error));
    interruptible = watch->cancel;
    sigaction(SIGINT, &action, &watch->before);
    return BERTH_OK;
}

void watch_stop(struct watch *watch)
{
    sigaction(SIGINT, &watch->before, NULL);
    interruptible = NULL;
    berth_cancel_destroy(watch->cancel);
    if (watch->shown)
        fputs("\r\033[K", stderr);
}
