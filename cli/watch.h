/* While a search runs: Ctrl-C stops it, and a terminal shows its progress. */
#ifndef CLI_WATCH_H
#define CLI_WATCH_H

#include <berth/search.h>

#include <signal.h>

struct watch {
    struct berth_cancel *cancel;
    berth_progress_callback *on_progress; /* its context is this struct; NULL without a terminal */
    bool shown;
    struct sigaction before;
};

enum berth_status watch_start(struct watch *watch, struct berth_error *error);
void watch_stop(struct watch *watch);

#endif
