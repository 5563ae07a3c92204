/* berth check */
#include "cli/commands.h"

static enum berth_status check(const struct options *options, struct berth_graph **out_graph,
                               struct berth_plan **out_plan, struct berth_error *error)
{
    const char *graph_path = options->operands[1];

    if (options->dim_count > 0 && !graph_path)
        return USAGE(error, "--dim needs a graph");
    TRY(berth_plan_load(options->operands[0], out_plan, error));
    if (graph_path)
        TRY(load_graph(graph_path, options, *out_plan, NULL, 0, out_graph, error));
    TRY(berth_plan_check(*out_plan, *out_graph, error));
    TRY(check_budget(*out_plan, options, error));

    const struct berth_plan_info *info = berth_plan_info(*out_plan);
    if (options->json)
        return print_json(
            json_pack("{sb sI}", "valid", true, "ceiling_bytes", (json_int_t)info->ceiling_bytes),
            error);
    say(stdout, "%s: valid%s%s: %zu step%s, %zu tensor%s, a ceiling of %" PRIu64 " bytes\n",
        options->operands[0], graph_path ? " for " : "", graph_path ? graph_path : "",
        info->step_count, PLURAL(info->step_count), info->tensor_count, PLURAL(info->tensor_count),
        info->ceiling_bytes);
    return BERTH_OK;
}

enum berth_status check_command(const struct options *options, struct berth_error *error)
{
    struct berth_graph *graph = NULL;
    struct berth_plan *plan = NULL;
    const enum berth_status status = check(options, &graph, &plan, error);

    if (options->json && (status == BERTH_INVALID_PLAN || status == BERTH_DOES_NOT_FIT))
        print_json(json_pack("{sb so*}", "valid", false, "reason", json_string(error->message)),
                   error);
    berth_plan_destroy(plan);
    berth_graph_destroy(graph);
    return status;
}
