/* One greedy pass that does use gaps and windows, for problems too large for the exact search. */
#ifndef BTH_PACK_FIRST_FIT_H
#define BTH_PACK_FIRST_FIT_H

#include "planner/pack/effort.h"
#include "planner/pack/problem.h"

/* The offsets go by the items, and live in `region`. They are NULL if the pass was stopped, needed
 * more than `most_work`, or overflowed. */
enum berth_status bth_first_fit(const struct bth_problem *problem, uint64_t most_work,
                                struct bth_effort *effort, struct bth_region *region,
                                uint64_t **out_offsets, struct berth_error *error);

#endif
