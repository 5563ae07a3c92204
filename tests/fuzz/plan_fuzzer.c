/* Reads a plan, and checks it alone and against the graphs that the seeds were made from. */
#include "tests/fuzz/harness.h"

#include "planner/graph/graph.h"
#include "tests/support/samples.h"

#include <string.h>

#define MOST_GRAPHS 16

static void check(const struct berth_plan *plan, bool stored)
{
    static struct berth_graph *graphs[MOST_GRAPHS];
    const enum berth_status alone = berth_plan_check(plan, NULL, &fault);

    HOLDS(alone != BERTH_NO_MEMORY);
    for (size_t i = 0; i < MOST_GRAPHS && sample_graphs[i]; i++) {
        if (!graphs[i])
            HOLDS(berth_graph_parse(sample_graphs[i], "g", NULL, &graphs[i], &fault) == BERTH_OK);
        if (strcmp(bth_graph_hash(graphs[i]).text, berth_plan_info(plan)->graph_hash) == 0)
            HOLDS(berth_plan_check(plan, graphs[i], &fault) != BERTH_OK || alone == BERTH_OK);
    }
    berth_plan_check_target(plan, berth_plan_info(plan)->target, &fault);
    berth_plan_check_budget(plan, 1, &fault);
    if (stored && alone == BERTH_OK)
        expect_round_trip(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file("input.json", data, size);
    struct berth_plan *plan = NULL;

    if (accepted(berth_plan_load(path, &plan, &fault), path))
        check(plan, size % 8 == 0);
    berth_plan_destroy(plan);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_text(data, size, capacity, seed);
}
