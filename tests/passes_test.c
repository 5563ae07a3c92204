/* Seeded random graphs give the same outputs under every combination of the passes: bit for bit
 * without fusion, and closely with it. Nearly every fused step is a new build, so few graphs are
 * fused unless BERTH_TEST_LONG is set. */
#include "tests/support/device.h"
#include "tests/support/random_graph.h"
#include "tests/support/random_network.h"

#define RUNS 3 /* one after another, so that states count */

static const uint64_t switches[] = {BERTH_PLAN_DONATE_INPUTS, BERTH_PLAN_NO_ALIAS,
                                    BERTH_PLAN_NO_REORDER, BERTH_PLAN_NO_FUSE};

static void bind_if_external(const struct berth_runtime *runtime, struct berth_executor *executor,
                             const struct berth_port *port)
{
    if (port->external)
        OK(berth_executor_bind(
            executor, port->name,
            &(struct berth_range){buffer_of(runtime, CL_MEM_READ_WRITE, port->size)}, &fault));
}

/* The outputs of each run in turn. An input that is not donated is written only once. */
static const struct berth_array **outputs_of(struct berth_runtime *runtime,
                                             const struct berth_graph *graph, uint64_t flags)
{
    struct berth_executor *executor = executor_of(runtime, graph, flags);
    const size_t inputs = berth_graph_input_count(graph);
    const size_t outputs = berth_graph_output_count(graph);
    const struct berth_array **arrays = zeros(RUNS * outputs * sizeof(struct berth_array *));

    for (size_t i = 0; i < inputs; i++)
        bind_if_external(runtime, executor, berth_graph_input(graph, i));
    for (size_t i = 0; i < outputs; i++)
        bind_if_external(runtime, executor, berth_graph_output(graph, i));
    for (size_t run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < inputs && (run == 0 || flags & BERTH_PLAN_DONATE_INPUTS); i++)
            write_random(executor, berth_graph_input(graph, i), i);
        OK(berth_executor_run(executor, &fault));
        for (size_t i = 0; i < outputs; i++)
            arrays[run * outputs + i] = read_output(executor, berth_graph_output(graph, i));
    }
    berth_executor_destroy(executor);
    return arrays;
}

static uint64_t combination(unsigned number)
{
    uint64_t flags = 0;

    for (size_t i = 0; i < COUNT(switches); i++)
        flags |= number >> i & 1 ? switches[i] : 0;
    return flags;
}

static void expect_the_same_outputs(struct berth_runtime *runtime, const char *dsl, bool fuses)
{
    const struct berth_graph *graph = graph_of(dsl);
    const struct berth_array **expected = outputs_of(runtime, graph, BERTH_PLAN_NO_REUSE);

    for (unsigned number = 0; number < 1U << COUNT(switches); number++) {
        const uint64_t flags = combination(number);

        if (!fuses && !(flags & BERTH_PLAN_NO_FUSE))
            continue;
        const struct berth_array **actual = outputs_of(runtime, graph, flags);
        const char *what = format("with flags %#x, for\n%s", (unsigned)flags, dsl);
        for (size_t i = 0; i < RUNS * berth_graph_output_count(graph); i++) {
            if (flags & BERTH_PLAN_NO_FUSE)
                ck_assert_msg(berth_array_compare(actual[i], expected[i], 0, 0, &fault) == BERTH_OK,
                              "%s\n%s", fault.message, what);
            else
                expect_close(actual[i], expected[i], what);
        }
    }
}

START_TEST(graphs_of_views_and_states_keep_their_outputs)
{
    const uint64_t seeds = tests_are_long() ? 1000 : 60;
    const uint64_t fused = tests_are_long() ? 60 : 3;
    struct berth_runtime *runtime = runtime_of();

    for (uint64_t seed = 0; seed < seeds; seed++)
        expect_the_same_outputs(runtime, random_graph(seed), seed < fused);
}
END_TEST

START_TEST(networks_keep_their_outputs)
{
    const uint64_t seeds = tests_are_long() ? 8 : 1;
    struct berth_runtime *runtime = runtime_of();

    for (uint64_t seed = 0; seed < seeds; seed++)
        expect_the_same_outputs(runtime, random_network((uint64_t)_i * seeds + seed), true);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, graphs_of_views_and_states_keep_their_outputs);
    tcase_add_loop_test(tests, networks_keep_their_outputs, 0, tests_are_long() ? 5 : 1);
}
