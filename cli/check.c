/* berth check */
#include "cli/commands.h"

#include <string.h>
#include <sys/stat.h>

static enum berth_status check_plan(const struct options *options, struct berth_graph **out_graph,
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

static enum berth_status check_packing(const struct options *options,
                                       struct berth_lifetimes **out_lifetimes,
                                       struct berth_error *error)
{
    const char *path = options->operands[0];
    uint64_t height = 0;

    if (options->operand_count > 1 || options->dim_count > 0)
        return USAGE(error, "%s is a packing, which is checked without a graph or dims", path);
    TRY(load_lifetimes(path, out_lifetimes, error));
    TRY(berth_lifetimes_check(*out_lifetimes,
                              options->budget.given ? options->budget.bytes : UINT64_MAX, &height,
                              error));
    const size_t count = berth_lifetimes_count(*out_lifetimes);
    if (options->json)
        return print_json(json_pack("{sb sI}", "valid", true, "height", (json_int_t)height), error);
    say(stdout, "%s: valid: %zu buffer%s, a height of %" PRIu64 " bytes\n", path, count,
        PLURAL(count), height);
    return BERTH_OK;
}

/* By its name, or else by its start. A pipe cannot be looked at twice, and is taken for a plan. */
static bool is_packing(const char *path)
{
    const char *ending = strrchr(path, '.');
    struct stat status;
    int first = '{';

    if (ending && (!strcasecmp(ending, ".csv") || !strcasecmp(ending, ".json")))
        return !strcasecmp(ending, ".csv");
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    while (file && (first = fgetc(file)) != EOF && (first <= ' ' || first >= 0x80))
        continue;
    if (file)
        fclose(file);
    return first != '{';
}

enum berth_status check_command(const struct options *options, struct berth_error *error)
{
    struct berth_graph *graph = NULL;
    struct berth_plan *plan = NULL;
    struct berth_lifetimes *lifetimes = NULL;
    const enum berth_status status = is_packing(options->operands[0])
                                         ? check_packing(options, &lifetimes, error)
                                         : check_plan(options, &graph, &plan, error);

    if (options->json && (status == BERTH_INVALID_PLAN || status == BERTH_DOES_NOT_FIT))
        print_json(json_pack("{sb so*}", "valid", false, "reason", json_of_text(error->message)),
                   error);
    berth_lifetimes_destroy(lifetimes);
    berth_plan_destroy(plan);
    berth_graph_destroy(graph);
    return status;
}
