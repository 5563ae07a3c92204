/* Runs the skyline, or first fit, with many priorities, and keeps the best. */
#ifndef BTH_PACK_CLIMB_H
#define BTH_PACK_CLIMB_H

#include "planner/pack/balance.h"
#include "planner/pack/skyline.h"

#define BTH_FIXED_MIXES 12 /* the passes that no seed changes */

/* How a pass weighs time; see balance.h. */
struct bth_weighing {
    double sharpness; /* 0: not at all, and the priorities are used as they are */
    uint32_t bands;   /* of heights up to the bound, each of which is weighed anew */
    double thrift;    /* as a share of the mean size */
};

/* One pass of the skyline. The arrays go by the items. */
struct bth_attempt {
    bool is_first_fit; /* and not the skyline */
    struct bth_weighing weighing;
    float *priorities;
    uint64_t *offsets;
    uint64_t height;
    /* Less is better; UINT64_MAX before the first pass. It is the height, plus the bound of the
     * items that are not placed. */
    uint64_t cost;
    double excess; /* breaks ties: how far the items reach above the goal, together */
    uint32_t unplaced;
};

struct bth_climber {
    const struct bth_problem *problem;
    struct bth_skyline *skyline;
    struct bth_balance balance;
    double mean_size;
    bool uses_gaps; /* its fresh passes are first fit, which heeds no cap */
    uint64_t seed;
    struct bth_attempt best;
    struct bth_attempt next;
};

/* Both live in `region`. */
enum berth_status bth_attempt_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_attempt *out_attempt, struct berth_error *error);
enum berth_status bth_climber_create(const struct bth_problem *problem, uint64_t seed,
                                     struct bth_region *region, struct bth_climber *out_climber,
                                     struct berth_error *error);

/* Copies `from` if it is the better one. */
void bth_attempt_adopt(const struct bth_problem *problem, struct bth_attempt *to,
                       const struct bth_attempt *from);

/* Makes the pass with this number, aiming for the height `goal`. Returns whether it is now the
 * best. Items that would end above `cap` are left out. */
bool bth_climb(struct bth_climber *climber, size_t pass, uint64_t goal, uint64_t cap,
               struct bth_effort *effort);

#endif
