/* A plan for smaller dims, in the arenas of a bound. */
#ifndef BTH_PLAN_WITHIN_H
#define BTH_PLAN_WITHIN_H

#include "planner/plan/plan.h"

/* Gives each storage of `plan` its place in the bound's arenas, and moves the tensors that lie in
 * it, whose offsets are from its start. */
enum berth_status bth_place_within(struct berth_plan *plan, const size_t *storage_of,
                                   const struct berth_plan *bound, struct bth_region *region,
                                   struct berth_error *error);

#endif
