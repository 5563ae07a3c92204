/* A program that was written for the first release, in the C that is also C++. It never changes. */
#ifdef WITH_RUNTIME
#include <berth/berth.h>
#else
#include <berth/planner.h>
#endif

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct berth_error error;

static void must(enum berth_status status)
{
    if (status != BERTH_OK) {
        fprintf(stderr, "%s: %s\n", berth_status_name(status), error.message);
        exit(EXIT_FAILURE);
    }
}

#define START(options)                                                                             \
    (memset(&(options), 0, sizeof(options)), (options).struct_size = sizeof(options))

static void pack(const struct berth_plan *plan)
{
    struct berth_lifetimes *lifetimes = NULL;
    struct berth_packing *packing = NULL;
    char *svg = NULL;

    must(berth_plan_lifetimes(plan, &lifetimes, &error));
    must(berth_pack(lifetimes, NULL, &packing, &error));
    must(berth_packing_to_text(packing, lifetimes, BERTH_EXPORT_SVG, NULL, &svg, &error));
    printf("height %" PRIu64 " in %.4s\n", berth_packing_info(packing)->height, svg);
    free(svg);
    berth_packing_destroy(packing);
    berth_lifetimes_destroy(lifetimes);
}

#ifdef WITH_RUNTIME
static void run(const struct berth_graph *graph)
{
    float values[4] = {-1, 2, -3, 4};
    struct berth_runtime *runtime = NULL;
    struct berth_executor *executor = NULL;
    struct berth_plan *plan = NULL;
    struct berth_plan_options options;
    struct berth_buffer buffer;

    must(berth_runtime_create(NULL, &runtime, &error));
    START(options);
    options.target = berth_runtime_device(runtime)->target;
    must(berth_plan_create(graph, &options, &plan, &error));
    must(berth_executor_create(runtime, graph, plan, NULL, &executor, &error));
    must(berth_executor_write_input(executor, "x", values, sizeof values, &error));
    must(berth_executor_run(executor, &error));
    must(berth_executor_read_output(executor, "y", values, sizeof values, &error));
    berth_executor_destroy(executor);
    berth_plan_destroy(plan);

    must(berth_pool_take(runtime, sizeof values, NULL, &buffer, &error));
    must(berth_buffer_write(runtime, &buffer, 0, values, sizeof values, NULL, &error));
    memset(values, 0, sizeof values);
    must(berth_buffer_read(runtime, &buffer, 0, values, sizeof values, NULL, &error));
    must(berth_buffer_release(runtime, &buffer, NULL, &error));
    must(berth_runtime_close(runtime, &error));
    printf("y = %d %d %d %d\n", (int)values[0], (int)values[1], (int)values[2], (int)values[3]);
}
#endif

int main(void)
{
    struct berth_graph *graph = NULL;
    struct berth_plan *plan = NULL;
    struct berth_plan_options options;
    struct berth_ledger_snapshot held;

    must(berth_graph_parse("input x : f32[4]\ny = relu(x)\noutput y\n", "client", NULL, &graph,
                           &error));
    START(options);
    options.flags = BERTH_PLAN_NO_FUSE | BERTH_PLAN_NO_STREAM;
    options.budget_bytes = 4096;
    must(berth_plan_create(graph, &options, &plan, &error));
    must(berth_plan_check(plan, graph, &error));
    START(held);
    must(berth_ledger_read(berth_plan_ledger(plan), BERTH_OWNER_ALL, &held, &error));
    printf("berth %d.%d: ceiling %" PRIu64 "\n", BERTH_VERSION_MAJOR, BERTH_VERSION_MINOR,
           held.held_bytes);
    pack(plan);
#ifdef WITH_RUNTIME
    run(graph);
#endif
    berth_plan_destroy(plan);
    berth_graph_destroy(graph);
    return 0;
}
