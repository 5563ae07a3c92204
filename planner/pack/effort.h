/* What a search may spend. Work is counted in steps of about a nanosecond, not in time, so that a
 * search without a time limit always ends at the same point. */
#ifndef BTH_PACK_EFFORT_H
#define BTH_PACK_EFFORT_H

#include <berth/search.h>

#include <stdatomic.h>

#define BTH_ENDLESS (UINT64_C(1) << 62)

/* For a whole search. */
struct bth_limits {
    uint64_t work;   /* BTH_ENDLESS with a time limit */
    double deadline; /* 0: none */
    uint32_t threads;
    const struct berth_cancel *cancel;
    berth_progress_callback *on_progress;
    void *context;
};

/* For one job of it. */
struct bth_effort {
    const struct bth_limits *limits;
    uint64_t work;
    uint64_t next_look;
    bool stopped;
    /* The first job of its round that has ended the whole search, or NULL. Later ones may stop. */
    const atomic_size_t *winner;
    size_t index;
    bool must_finish; /* the limits may hurry it, but do not stop it */
};

/* From a caller's options. The clock starts now. */
enum berth_status bth_limits_set(struct bth_limits *limits, double time_limit_seconds,
                                 struct berth_error *error);

/* Whether the answer must not depend on the threads. A share of endless work is endless too. */
static inline bool bth_limits_are_fixed(const struct bth_limits *limits)
{
    return limits->work < BTH_ENDLESS >> 16;
}

bool bth_limits_cancelled(const struct bth_limits *limits);

/* It is cancelled, or its time is up. */
bool bth_limits_reached(const struct bth_limits *limits);

void bth_effort_look(struct bth_effort *effort);

/* Returns whether the job may go on. */
static inline bool bth_effort_spend(struct bth_effort *effort, uint64_t work)
{
    effort->work += work;
    if (effort->work >= effort->next_look)
        bth_effort_look(effort);
    return !effort->stopped;
}

#endif
