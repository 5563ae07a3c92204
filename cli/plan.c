/* berth plan */
#include "cli/commands.h"

#include <stdlib.h>

static enum berth_status plan_and_print(const struct options *options,
                                        struct berth_graph **out_graph,
                                        struct berth_plan **out_plan, struct berth_error *error)
{
    struct berth_target target = {sizeof target};
    char *json = NULL;

    if (options->device && options->target)
        return USAGE(error, "give --device or --target, not both");
    TRY(load_graph(options->operands[0], options, NULL, NULL, 0, out_graph, error));
    if (options->device)
        TRY(device_target(options->device, &target, error));
    TRY(make_plan(*out_graph, options, &target, out_plan, error));
    if (options->output)
        TRY(berth_plan_save(*out_plan, options->output, error));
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
