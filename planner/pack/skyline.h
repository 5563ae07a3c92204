/* One greedy pass over a packing problem. It uses no gap of a buffer that is not pinned. */
#ifndef BTH_PACK_SKYLINE_H
#define BTH_PACK_SKYLINE_H

#include "planner/pack/effort.h"
#include "planner/pack/problem.h"

struct bth_skyline;

/* What a pass prefers. It may change from one band of heights to the next. */
struct bth_preference {
    const float *priorities; /* by item; only those of the unplaced are read */
    /* By section, or NULL. The difference of two is a width, and no item's priority is more than
     * `most_bias` above the logarithm of its width. */
    const double *marks;
    float most_bias;
    /* A valley is given up if that wastes less than this many bytes would over the part of it that
     * its best item leaves open. It needs the marks. */
    double thrift;
};

/* It lives in `region`. Pinned pieces do not overlap. */
enum berth_status bth_skyline_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_skyline **out_skyline, struct berth_error *error);

/* Starts a pass, which fills `offsets`, by the items. One that would end above `cap` stays
 * BTH_UNPLACED. */
void bth_skyline_start(struct bth_skyline *skyline, uint64_t cap, uint64_t *offsets);

/* Fills every valley below `level`. Returns whether there is more to do, and the effort goes on. */
bool bth_skyline_rise(struct bth_skyline *skyline, const struct bth_preference *preference,
                      uint64_t level, struct bth_effort *effort);

/* Of the pins, and of what the pass has placed. */
uint64_t bth_skyline_height(const struct bth_skyline *skyline);

#endif
