/* One worker's turn at one part of a problem. */
#ifndef BTH_PACK_JOB_H
#define BTH_PACK_JOB_H

#include "planner/pack/climb.h"
#include "planner/pack/level.h"
#include "planner/pack/pairs.h"
#include "planner/pack/valley.h"

/* A stretch of a problem's items that meet no others, as a problem of its own. Jobs only read it.
 */
struct bth_subproblem {
    struct bth_region region;
    uint64_t serial; /* from 1 */
    struct bth_problem problem;
    struct bth_contacts contacts; /* of one that is small enough to search */
    bool is_plain;                /* it suits the valley search */
    struct bth_attempt climbed;   /* the skyline's best */
    size_t passes;                /* of the skyline so far */
};

/* A worker keeps what it has learnt for as long as it stays with one part. All zeros is new. */
struct bth_job {
    /* Its orders: */
    const struct bth_subproblem *part;
    uint64_t goal;   /* the height that would finish the part */
    uint64_t height; /* that the part has */
    bool minimizes;  /* any lower height is progress */
    bool leads;      /* it is the first with this part */
    uint64_t seed;
    size_t first_pass;
    size_t pass_stride;
    uint64_t quota;     /* of work; its last run may pass it, */
    uint64_t most_work; /* but by no more than this */
    struct bth_effort effort;
    /* Its results: */
    enum berth_status status;
    const uint64_t *found; /* offsets that are lower than `height`, or NULL */
    uint64_t found_height;
    uint64_t bound; /* that it has proved, or 0 */
    size_t passes;
    /* Its own: */
    struct bth_region region;
    uint64_t serial; /* of the part that these are for */
    uint64_t turns;
    uint64_t overdraft; /* a search that has passed its quota sits out as long */
    struct bth_climber climber;
    struct bth_level_search *levels;
    struct bth_valley_search *valleys;
    struct bth_pair_search *pairs;
    uint64_t *offsets;
};

/* What it does depends on its orders and its effort's `index`, and not on its thread. */
void bth_job_run(struct bth_job *job);

#endif
