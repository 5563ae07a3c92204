/* berth plan */
#include "cli/commands.h"

#include <stdlib.h>

/* Where nothing fits the budget, a picture shows why. */
static enum berth_status draw_misfit(const struct berth_graph *graph, const struct options *options,
                                     const struct berth_target *target,
                                     struct berth_error *out_error)
{
    struct options unbounded = *options;
    struct berth_plan *plan = NULL;
    struct berth_error error;

    if (!options->exports[BERTH_EXPORT_HTML] && !options->exports[BERTH_EXPORT_SVG])
        return BERTH_OK;
    unbounded.budget = (struct limit){0};
    enum berth_status status = make_plan(graph, &unbounded, target, &plan, &error);
    if (status == BERTH_OK)
        status = draw_plan(plan, options, &error);
    berth_plan_destroy(plan);
    if (status == BERTH_OK)
        say(stderr, "berth: the picture is of the plan with no budget\n");
    return status == BERTH_OK || status == BERTH_DOES_NOT_FIT
               ? BERTH_OK
               : join_failures(BERTH_DOES_NOT_FIT, &error, out_error);
}

static enum berth_status plan_and_print(const struct options *options,
                                        struct berth_graph **out_graph,
                                        struct berth_plan **out_plan, struct berth_error *error)
{
    struct berth_target target = {sizeof target};
    char *json = NULL;

    TRY(load_graph(options->operands[0], options, NULL, NULL, 0, out_graph, error));
    TRY(check_files(FOR_PLAN, options, *out_graph, error));
    TRY(choose_target(options, &target, error));
    const enum berth_status status = make_plan(*out_graph, options, &target, out_plan, error);
    if (status == BERTH_DOES_NOT_FIT && options->budget.given)
        TRY(draw_misfit(*out_graph, options, &target, error));
    TRY(status);
    TRY(save_plan(*out_plan, options, error));
    if (!options->json) {
        print_summary(options->operands[0], *out_plan);
        return BERTH_OK;
    }
    TRY(berth_plan_to_json(*out_plan, &json, error));
    fputs(json, stdout);
    free(json);
    return BERTH_OK;
}

enum berth_status plan_command(const struct options *options, struct berth_error *error)
{
    struct berth_graph *graph = NULL;
    struct berth_plan *plan = NULL;
    const enum berth_status status = plan_and_print(options, &graph, &plan, error);

    berth_plan_destroy(plan);
    berth_graph_destroy(graph);
    return status;
}
