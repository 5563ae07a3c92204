#include "tests/support/bounds.h"

const uint64_t plan_flags[PLAN_FLAGS] = {0, BERTH_PLAN_AS_BOUND | BERTH_PLAN_DONATE_INPUTS,
                                         BERTH_PLAN_NO_ALIAS, BERTH_PLAN_NO_REUSE};

static void destroy_executor(void *executor)
{
    berth_executor_destroy(executor);
}

struct berth_executor *keep_executor(struct berth_executor *executor)
{
    return defer(executor, destroy_executor);
}

struct berth_executor *bound_of(struct berth_runtime *runtime, const struct berth_graph *graph,
                                uint64_t flags)
{
    const struct berth_executor_options options = {
        sizeof options, BERTH_EXECUTOR_VARY_DIMS | BERTH_EXECUTOR_RANDOM_WEIGHTS, .kept_dims = 2};
    struct berth_executor *executor = NULL;

    OK(berth_executor_create(runtime, graph, plan_for(runtime, graph, flags), &options, &executor,
                             &fault));
    return keep_executor(executor);
}

enum berth_status set_n(struct berth_executor *executor, int64_t n)
{
    return berth_executor_set_dims(executor, &(struct berth_dim){"n", n}, 1, &fault);
}

uint64_t copied(const struct berth_runtime *runtime, enum berth_owner owner)
{
    struct berth_ledger_snapshot ledger = {sizeof ledger};

    OK(berth_ledger_read(berth_runtime_ledger(runtime), owner, &ledger, &fault));
    return ledger.uploaded_bytes + ledger.downloaded_bytes;
}

void expect_same_output(struct berth_executor *executor, struct berth_executor *reference,
                        const char *name)
{
    OK(berth_array_compare(read_output(executor, berth_executor_output(executor, name)),
                           read_output(reference, berth_executor_output(reference, name)), 1e-4,
                           1e-5, &fault));
}
