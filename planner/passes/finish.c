/* Makes a draft a plan. */
#include "planner/passes/draft.h"

static enum berth_status describe(const struct bth_drafting *d, struct berth_plan *plan)
{
    const struct berth_graph *graph = d->graph;
    struct berth_plan_info *info = &plan->info;
    struct berth_dim *dims = NULL;

    plan->target = *d->target;
    info->naive_bytes = d->naive_bytes;
    BTH_KEEP(info->graph_hash, bth_region_printf(&plan->region, "%s", bth_graph_hash(graph).text),
             d->error);
    BTH_NEW(dims, &plan->region, graph->dim_count, d->error);
    for (; info->dim_count < graph->dim_count; info->dim_count++) {
        const struct berth_dim *dim = &graph->dims[info->dim_count];

        dims[info->dim_count].value = dim->value;
        BTH_KEEP(dims[info->dim_count].name, bth_region_printf(&plan->region, "%s", dim->name),
                 d->error);
    }
    info->dims = dims;
    return BERTH_OK;
}

enum berth_status bth_draft_finish(const struct bth_drafting *drafting, struct bth_draft *draft,
                                   uint32_t shares)
{
    const struct berth_plan_options *o = drafting->options;
    struct bth_limits limits = {.threads = o->threads, o->cancel, o->on_progress, o->context};
    struct berth_error *error = drafting->error;
    struct berth_plan *plan = draft->plan;

    BTH_TRY(bth_limits_set(&limits, o->time_limit_seconds / shares, error));
    limits.work /= shares;
    BTH_TRY(describe(drafting, plan));
    BTH_TRY(bth_note_declined(&draft->schedule, draft->aliases, plan, &draft->region, error));
    BTH_TRY(bth_lay_out(plan, &limits, &draft->region, error));
    BTH_TRY(bth_plan_measure(plan, error));
    plan->info.lower_bound_bytes = plan->peak_bytes;
    plan->info.optimal =
        plan->info.arena_bytes == plan->peak_bytes || plan->info.arena_bytes == plan->packing_bound;
    return BERTH_OK;
}
