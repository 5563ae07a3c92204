/* One greedy pass that does use gaps and windows. */
#ifndef BTH_PACK_FIRST_FIT_H
#define BTH_PACK_FIRST_FIT_H

#include "planner/pack/effort.h"
#include "planner/pack/problem.h"

/* `priorities` go by the items; NULL puts the largest first.
 * The offsets do too, and live in `region`. They are NULL if the pass was stopped, needed
 * more than `most_work`, or overflowed. */
enum berth_status bth_first_fit(const struct bth_problem *problem, const float *priorities,
                                uint64_t most_work, struct bth_effort *effort,
                                struct bth_region *region, uint64_t **out_offsets,
                                struct berth_error *error);

#endif
