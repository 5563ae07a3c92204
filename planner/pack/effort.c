#include "planner/pack/effort.h"

#include "base/checked.h"
#include "base/clock.h"
#include "base/region.h"

#include <sched.h>
#include <stdlib.h>

#define FIXED_WORK UINT64_C(3000000000)
#define LOOK_EVERY 100000
#define MAX_THREADS 256

struct berth_cancel {
    atomic_bool requested;
};

enum berth_status berth_cancel_create(struct berth_cancel **out_cancel, struct berth_error *error)
{
    BTH_REQUIRE(out_cancel, error);
    BTH_KEEP(*out_cancel, calloc(1, sizeof **out_cancel), error);
    return BERTH_OK;
}

void berth_cancel_destroy(struct berth_cancel *cancel)
{
    free(cancel);
}

void berth_cancel_request(struct berth_cancel *cancel)
{
    if (cancel)
        cancel->requested = true;
}

enum berth_status bth_limits_set(struct bth_limits *limits, double time_limit_seconds,
                                 struct berth_error *error)
{
    cpu_set_t processors;

    if (!(time_limit_seconds >= 0))
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "the time limit may not be negative");
    limits->work = time_limit_seconds > 0 ? BTH_ENDLESS : FIXED_WORK;
    limits->deadline = time_limit_seconds > 0 ? bth_clock_seconds() + time_limit_seconds : 0;
    if (limits->threads == 0)
        limits->threads = sched_getaffinity(0, sizeof processors, &processors) == 0
                              ? (uint32_t)CPU_COUNT(&processors)
                              : 1;
    limits->threads = BTH_MIN(limits->threads, MAX_THREADS);
    return BERTH_OK;
}

bool bth_limits_cancelled(const struct bth_limits *limits)
{
    return limits->cancel && limits->cancel->requested;
}

bool bth_limits_reached(const struct bth_limits *limits)
{
    return bth_limits_cancelled(limits) ||
           (limits->deadline > 0 && bth_clock_seconds() >= limits->deadline);
}

void bth_effort_look(struct bth_effort *effort)
{
    effort->next_look = effort->work + LOOK_EVERY;
    effort->stopped |=
        (effort->limits && !effort->must_finish && bth_limits_reached(effort->limits)) ||
        (effort->winner && *effort->winner < effort->index);
}
