/* From the options to a graph and a plan. */
#include "cli/commands.h"
#include "cli/watch.h"

#include <stdlib.h>
#include <string.h>

static bool has_dim(const struct options *options, const char *name)
{
    for (size_t i = 0; i < options->dim_count; i++)
        if (strcmp(options->dims[i].name, name) == 0)
            return true;
    return false;
}

static enum berth_status load_with_dims(const char *path, const struct options *options,
                                        const struct berth_plan_info *plan,
                                        struct berth_load_options load,
                                        struct berth_graph **out_graph, struct berth_error *error)
{
    struct berth_dim *dims = calloc(options->dim_count + plan->dim_count + 1, sizeof *dims);

    if (!dims)
        return NO_MEMORY(error);
    memcpy(dims, options->dims, options->dim_count * sizeof *dims);
    for (size_t i = 0; i < plan->dim_count; i++)
        if (!has_dim(options, plan->dims[i].name))
            dims[load.dim_count++] = plan->dims[i];
    load.dims = dims;
    const enum berth_status status = berth_graph_load(path, &load, out_graph, error);
    free(dims);
    return status;
}

enum berth_status load_graph(const char *path, const struct options *options,
                             const struct berth_plan *plan, const struct berth_sample *samples,
                             size_t sample_count, struct berth_graph **out_graph,
                             struct berth_error *error)
{
    const struct berth_load_options load = {sizeof load, options->dims, options->dim_count, samples,
                                            sample_count};

    /* Where the plan's dims do not suit the graph, the plan is for another: the check says so. */
    if (plan &&
        load_with_dims(path, options, berth_plan_info(plan), load, out_graph, error) == BERTH_OK)
        return BERTH_OK;
    return berth_graph_load(path, &load, out_graph, error);
}

enum berth_status make_plan(const struct berth_graph *graph, const struct options *options,
                            const struct berth_target *fallback, struct berth_plan **out_plan,
                            struct berth_error *error)
{
    struct berth_plan_options planning = options->planning;
    struct berth_target target = {sizeof target};
    struct watch watch;

    if (options->target)
        TRY(berth_target_load(options->target, &target, error));
    planning.target = options->target ? &target : fallback;
    planning.budget_bytes = options->budget.bytes;
    TRY(watch_start(&watch, error));
    planning.cancel = watch.cancel;
    planning.on_progress = watch.on_progress;
    planning.context = &watch;
    const enum berth_status status = berth_plan_create(graph, &planning, out_plan, error);
    watch_stop(&watch);
    TRY(status);
    /* To the planner, a budget of 0 is none. */
    return check_budget(*out_plan, options, error);
}

enum berth_status check_budget(const struct berth_plan *plan, const struct options *options,
                               struct berth_error *error)
{
    return options->budget.given ? berth_plan_check_budget(plan, options->budget.bytes, error)
                                 : BERTH_OK;
}

enum berth_status load_lifetimes(const char *path, struct berth_lifetimes **out_lifetimes,
                                 struct berth_error *error)
{
    const char *name = NULL;

    TRY(berth_lifetimes_load(path, out_lifetimes, error));
    for (size_t i = 0; (name = berth_lifetimes_ignored_column(*out_lifetimes, i)); i++)
        say(stderr, "berth: %s: the column \"%s\" is unknown, and ignored\n", path, name);
    return BERTH_OK;
}
