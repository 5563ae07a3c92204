/* Lowers the peaks of a large packing: each job packs a stretch of time around one of them anew,
 * with the items that reach out of it pinned where they are. */
#ifndef BTH_PACK_REPAIR_H
#define BTH_PACK_REPAIR_H

#include "planner/pack/effort.h"
#include "planner/pack/problem.h"

/* A packing of the items [first, end), which meet no others. */
struct bth_placement {
    const struct bth_problem *problem;
    uint64_t *offsets; /* by the problem's items */
    uint32_t first;
    uint32_t end;
};

/* All zeros is new. */
struct bth_repair {
    /* Its orders: */
    uint32_t first_item; /* of those that start in the sections */
    uint32_t end_item;
    uint32_t first_section;
    uint32_t end_section;
    uint64_t goal;
    uint64_t seed;
    struct bth_limits limits;
    /* Its results: */
    enum berth_status status;
    uint64_t *offsets; /* from `first_item` on; NULL unless they are no higher than before */
    uint64_t work;
    struct bth_region region;
};

/* Gives `count` repairs their orders, at the highest places above `goal`. */
void bth_repairs_plan(const struct bth_placement *layout, uint64_t goal,
                      const struct bth_limits *limits, uint64_t *seed, struct bth_repair *repairs,
                      size_t count);

/* It only reads the layout. */
void bth_repair_run(const struct bth_placement *layout, struct bth_repair *repair);

/* Applies those that succeeded, but for any that meets an earlier one. Returns the new height. */
uint64_t bth_repairs_apply(const struct bth_placement *layout, struct bth_repair *repairs,
                           size_t count);

#endif
