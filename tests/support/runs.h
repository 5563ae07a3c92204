/* Whole runs of a graph, to compare one plan with another. */
#ifndef TESTS_RUNS_H
#define TESTS_RUNS_H

#include "tests/support/device.h"

#define RUNS 3 /* one after another, so that states count */

/* The outputs of each run in turn, for seeded inputs. Only donated ones are written again. */
const struct berth_array **outputs_under(struct berth_runtime *runtime,
                                         const struct berth_graph *graph,
                                         const struct berth_plan *plan);

/* The plan for the runtime's device. */
struct berth_plan *plan_under(const struct berth_runtime *runtime, const struct berth_graph *graph,
                              uint64_t budget_bytes, uint64_t flags);

/* As the refusal of a lower one gives it. */
uint64_t smallest_budget(const struct berth_runtime *runtime, const struct berth_graph *graph,
                         uint64_t flags);

#endif
