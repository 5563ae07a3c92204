#include "tests/support/runs.h"

static void bind_if_external(const struct berth_runtime *runtime, struct berth_executor *executor,
                             const struct berth_port *port)
{
    if (port->external)
        OK(berth_executor_bind(
            executor, port->name,
            &(struct berth_range){buffer_of(runtime, CL_MEM_READ_WRITE, port->size)}, &fault));
}

const struct berth_array **outputs_under(struct berth_runtime *runtime,
                                         const struct berth_graph *graph,
                                         const struct berth_plan *plan)
{
    const struct berth_executor_options options = {sizeof options, BERTH_EXECUTOR_RANDOM_WEIGHTS};
    const bool donates = berth_plan_info(plan)->flags & BERTH_PLAN_DONATE_INPUTS;
    const size_t inputs = berth_graph_input_count(graph);
    const size_t outputs = berth_graph_output_count(graph);
    const struct berth_array **arrays = zeros(RUNS * outputs * sizeof(struct berth_array *));
    struct berth_executor *executor = NULL;

    OK(berth_executor_create(runtime, graph, plan, &options, &executor, &fault));
    for (size_t i = 0; i < inputs; i++)
        bind_if_external(runtime, executor, berth_graph_input(graph, i));
    for (size_t i = 0; i < outputs; i++)
        bind_if_external(runtime, executor, berth_graph_output(graph, i));
    for (size_t run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < inputs && (run == 0 || donates); i++)
            write_random(executor, berth_graph_input(graph, i), i);
        OK(run % 2 ? berth_executor_enqueue(executor, NULL, &fault)
                   : berth_executor_run(executor, &fault));
        for (size_t i = 0; i < outputs; i++)
            arrays[run * outputs + i] = read_output(executor, berth_graph_output(graph, i));
    }
    berth_executor_destroy(executor);
    return arrays;
}

struct berth_plan *plan_under(const struct berth_runtime *runtime, const struct berth_graph *graph,
                              uint64_t budget_bytes, uint64_t flags)
{
    return plan_with(graph,
                     (struct berth_plan_options){.flags = flags,
                                                 .target = berth_runtime_device(runtime)->target,
                                                 .budget_bytes = budget_bytes});
}

uint64_t smallest_budget(const struct berth_runtime *runtime, const struct berth_graph *graph,
                         uint64_t flags)
{
    return least_budget(graph,
                        (struct berth_plan_options){sizeof(struct berth_plan_options), flags,
                                                    berth_runtime_device(runtime)->target},
                        1);
}
