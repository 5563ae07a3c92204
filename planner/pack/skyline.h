/* One greedy pass over a packing problem. It uses no gap of a buffer that is not pinned. */
#ifndef BTH_PACK_SKYLINE_H
#define BTH_PACK_SKYLINE_H

#include "planner/pack/effort.h"
#include "planner/pack/problem.h"

struct bth_skyline;

/* It lives in `region`. Pinned pieces do not overlap. */
enum berth_status bth_skyline_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_skyline **out_skyline, struct berth_error *error);

/* Fills `offsets` and returns the height. An item that would end above `cap` is BTH_UNPLACED.
 * Both arrays go by the items. If the effort stops, the result is unfinished. */
uint64_t bth_skyline_fill(struct bth_skyline *skyline, const float *priorities, uint64_t cap,
                          struct bth_effort *effort, uint64_t *offsets);

#endif
