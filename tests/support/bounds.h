/* Executors whose dims vary within a bound. */
#ifndef TESTS_BOUNDS_H
#define TESTS_BOUNDS_H

#include "tests/support/device.h"

/* The ways to plan a bound. */
#define PLAN_FLAGS 4
extern const uint64_t plan_flags[PLAN_FLAGS];

/* These last until the test ends. */
struct berth_executor *keep_executor(struct berth_executor *executor);
struct berth_executor *bound_of(struct berth_runtime *runtime, const struct berth_graph *graph,
                                uint64_t flags);

/* Sets the dim "n". */
enum berth_status set_n(struct berth_executor *executor, int64_t n);

/* The owner's bytes that have been uploaded or downloaded. */
uint64_t copied(const struct berth_runtime *runtime, enum berth_owner owner);

void expect_same_output(struct berth_executor *executor, struct berth_executor *reference,
                        const char *name);

#endif
