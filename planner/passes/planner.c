/* Runs the passes. */
#include "planner/passes/draft.h"

#include "base/options.h"
#include "planner/passes/fuse.h"
#include "planner/plan/unsteady.h"

#include <math.h>
#include <string.h>

struct planner {
    struct berth_plan_options options;
    struct berth_target target;
    struct bth_drafting drafting;
    struct bth_draft best;
    struct bth_draft rival;
    struct bth_draft trial;
    const size_t *kin;
    uint64_t naive_bytes;
    struct bth_region region;
    struct berth_error *error;
};

static enum berth_status read_options(struct planner *p, const struct berth_plan_options *given)
{
    struct berth_plan_options *options = &p->options;
    const uint64_t *limit = &options->max_buffer_bytes;

    BTH_TRY(bth_options_read(options, sizeof *options, given, p->error));
    BTH_TRY(bth_target_read(options->target, &p->target, p->error));
    if (options->flags & ~BTH_PLAN_FLAGS)
        return BTH_FAIL(p->error, BERTH_UNSUPPORTED, "unsupported plan flags 0x%" PRIx64,
                        options->flags & ~BTH_PLAN_FLAGS);
    if (!(options->time_limit_seconds >= 0) || isinf(options->time_limit_seconds))
        return BTH_FAIL(p->error, BERTH_BAD_ARGUMENT,
                        "the time limit must be finite, and not negative");
    if (options->alignment == 0)
        options->alignment = p->target.alignment;
    if (!bth_is_power_of_two(options->alignment) || options->alignment > BTH_SIZE_MAX)
        return BTH_FAIL(p->error, BERTH_BAD_ARGUMENT,
                        "the alignment, %" PRIu64 ", is not a power of two below 2^63",
                        options->alignment);
    if (*limit > 0 &&
        *limit <= (p->target.max_buffer_bytes ? p->target.max_buffer_bytes : BTH_SIZE_MAX))
        p->target.max_buffer_bytes = *limit;
    return BERTH_OK;
}

static enum berth_status describe(const struct planner *p, struct berth_plan *plan)
{
    const struct berth_graph *graph = p->drafting.graph;
    struct berth_plan_info *info = &plan->info;
    struct berth_dim *dims = NULL;

    plan->target = p->target;
    info->naive_bytes = p->naive_bytes;
    BTH_KEEP(info->graph_hash, bth_region_printf(&plan->region, "%s", bth_graph_hash(graph).text),
             p->error);
    BTH_NEW(dims, &plan->region, graph->dim_count, p->error);
    for (; info->dim_count < graph->dim_count; info->dim_count++) {
        const struct berth_dim *dim = &graph->dims[info->dim_count];

        dims[info->dim_count].value = dim->value;
        BTH_KEEP(dims[info->dim_count].name, bth_region_printf(&plan->region, "%s", dim->name),
                 p->error);
    }
    info->dims = dims;
    return BERTH_OK;
}

static bool is_on(const struct planner *p, enum berth_plan_flags off)
{
    return !(p->options.flags & (off | BERTH_PLAN_NO_REUSE));
}

static enum berth_status draft(const struct planner *p, struct bth_steps steps,
                               struct bth_draft *out_draft)
{
    const struct bth_sharing sharing = {is_on(p, BERTH_PLAN_NO_ALIAS), p->options.alignment,
                                        .kin = p->kin};

    BTH_TRY(bth_draft_make(&p->drafting, steps, sharing, out_draft));
    return bth_draft_trim(&p->drafting, out_draft);
}

/* Keeps the draft's order unless another is lower. */
static enum berth_status reorder(struct planner *p, struct bth_draft *d)
{
    struct bth_steps steps;

    if (!is_on(p, BERTH_PLAN_NO_REORDER))
        return BERTH_OK;
    BTH_TRY(bth_find_order(&d->schedule, d->aliases, d->sharing, &p->region, &steps, p->error));
    if (memcmp(steps.items, d->schedule.steps, steps.count * sizeof(struct bth_node *)) == 0)
        return BERTH_OK;
    BTH_TRY(draft(p, steps, &p->trial));
    bth_draft_keep_lower(d, &p->trial);
    return BERTH_OK;
}

/* Brings `peak` down to `lower`, but not below the plan's own, and says by how much. */
static uint64_t saving(const struct planner *p, uint64_t *peak, uint64_t lower)
{
    const uint64_t saved = *peak - BTH_MIN(*peak, BTH_MAX(lower, p->best.windows.peak_bytes));

    *peak -= saved;
    return saved;
}

/* Fusion is faster, so it stays unless the plan is smaller without it. */
static enum berth_status fuse_and_reorder(struct planner *p, uint64_t *out_fused_peak)
{
    struct bth_steps steps = bth_draft_steps(&p->rival);

    if (is_on(p, BERTH_PLAN_NO_FUSE))
        BTH_TRY(bth_fuse(&p->rival.schedule, &p->region, &steps, p->error));
    if (steps.count == p->rival.schedule.step_count) {
        p->best = p->rival;
        p->rival = (struct bth_draft){0};
        *out_fused_peak = p->best.windows.peak_bytes;
        return reorder(p, &p->best);
    }
    BTH_TRY(draft(p, steps, &p->best));
    *out_fused_peak = p->best.windows.peak_bytes;
    BTH_TRY(reorder(p, &p->best));
    BTH_TRY(reorder(p, &p->rival));
    bth_draft_keep_lower(&p->best, &p->rival);
    return BERTH_OK;
}

/* Makes the draft a plan, as one of `shares` that share the packer's search. */
static enum berth_status finish(struct planner *p, struct bth_draft *d, uint32_t shares)
{
    const struct berth_plan_options *o = &p->options;
    struct bth_limits limits = {.threads = o->threads, o->cancel, o->on_progress, o->context};
    struct berth_plan *plan = d->plan;

    BTH_TRY(bth_limits_set(&limits, o->time_limit_seconds / shares, p->error));
    limits.work /= shares;
    BTH_TRY(describe(p, plan));
    BTH_TRY(bth_note_declined(&d->schedule, d->aliases, plan, &d->region, p->error));
    BTH_TRY(bth_lay_out(plan, &limits, &d->region, p->error));
    BTH_TRY(bth_plan_measure(plan, p->error));
    plan->info.lower_bound_bytes = plan->peak_bytes;
    plan->info.optimal =
        plan->info.arena_bytes == plan->peak_bytes || plan->info.arena_bytes == plan->packing_bound;
    return BERTH_OK;
}

static bool has_parts(const struct bth_draft *d)
{
    for (size_t i = 0; i < d->plan->info.tensor_count; i++) {
        const size_t head = d->windows.heads[i];

        if (head != BERTH_NONE && d->plan->tensors[i].size < d->plan->tensors[head].size)
            return true;
    }
    return false;
}

/* Parts make the packing harder, and a whole must fit one buffer. So if the arena is not at its
 * bound, it is packed without them too. */
static enum berth_status lay_out_best(struct planner *p)
{
    const bool nested = has_parts(&p->best);

    BTH_TRY(finish(p, &p->best, nested ? 2 : 1));
    const struct berth_plan_info *info = &p->best.plan->info;
    if (!nested || info->arena_bytes == info->lower_bound_bytes)
        return BERTH_OK;
    BTH_TRY(bth_draft_unnest(&p->drafting, &p->best, &p->rival));
    if (p->rival.windows.peak_bytes >= info->arena_bytes)
        return BERTH_OK;
    BTH_TRY(finish(p, &p->rival, 2));
    if (p->rival.plan->info.arena_bytes < info->arena_bytes) {
        p->best.windows.peak_bytes = UINT64_MAX;
        bth_draft_keep_lower(&p->best, &p->rival);
    }
    return BERTH_OK;
}

/* With no alias, each tensor in the arena is the head of one window. */
static uint64_t bytes_without_reuse(const struct bth_windows *windows)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < windows->count; i++)
        bytes += windows->items[i].to;
    return bytes;
}

static enum berth_status plan_best(struct planner *p)
{
    const struct bth_sharing none = {false, p->options.alignment};
    struct bth_steps steps;
    uint64_t fused_peak = 0;

    if (p->options.flags & BERTH_PLAN_AS_BOUND)
        BTH_TRY(bth_find_unsteady(p->drafting.graph, &p->region, &p->kin, p->error));
    BTH_TRY(bth_choose_steps(p->drafting.graph, &p->region, &steps, p->error));
    BTH_TRY(bth_draft_make(&p->drafting, steps, none, &p->rival));
    uint64_t peak = p->rival.windows.peak_bytes;
    p->naive_bytes = bytes_without_reuse(&p->rival.windows);
    if (is_on(p, BERTH_PLAN_NO_ALIAS))
        BTH_TRY(draft(p, steps, &p->rival));
    const uint64_t aliased_peak = p->rival.windows.peak_bytes;
    BTH_TRY(fuse_and_reorder(p, &fused_peak));
    BTH_TRY(lay_out_best(p));
    struct berth_plan_info *info = &p->best.plan->info;
    info->alias_saving_bytes = saving(p, &peak, aliased_peak);
    info->fusion_saving_bytes = saving(p, &peak, fused_peak);
    info->order_saving_bytes = saving(p, &peak, 0);
    return BERTH_OK;
}

enum berth_status berth_plan_create(const struct berth_graph *graph,
                                    const struct berth_plan_options *options,
                                    struct berth_plan **out_plan, struct berth_error *error)
{
    struct planner p = {.error = error};

    BTH_REQUIRE(out_plan, error);
    *out_plan = NULL;
    BTH_REQUIRE(graph, error);
    BTH_TRY(read_options(&p, options));
    p.drafting = (struct bth_drafting){graph, p.options.flags, p.options.alignment, error};
    enum berth_status status = plan_best(&p);
    if (status != BERTH_OK)
        bth_error_prefix(error, "%s", graph->path);
    else if (p.options.budget_bytes > 0)
        status = berth_plan_check_budget(p.best.plan, p.options.budget_bytes, error);
    if (status == BERTH_OK) {
        *out_plan = p.best.plan;
        p.best.plan = NULL;
    }
    bth_draft_free(&p.best);
    bth_draft_free(&p.rival);
    bth_draft_free(&p.trial);
    bth_region_free(&p.region);
    return status;
}
