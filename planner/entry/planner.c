/* berth_plan_create: runs the passes, and streams if their plan is above the budget. */
#include "planner/passes/draft.h"

#include "base/options.h"
#include "planner/entry/unsteady.h"
#include "planner/passes/fuse.h"
#include "planner/stream/price.h"
#include "planner/stream/stream.h"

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
    if (options->budget_bytes == 0 && !options->has_budget)
        options->budget_bytes = BTH_SIZE_MAX;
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
    if (!bth_draft_is_large(&p->rival))
        BTH_TRY(reorder(p, &p->rival));
    bth_draft_keep_lower(&p->best, &p->rival);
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
    const struct bth_drafting drafting = p->drafting;
    const bool nested = has_parts(&p->best);

    BTH_TRY(bth_draft_finish(&drafting, &p->best, nested ? 2 : 1));
    const struct berth_plan_info *info = &p->best.plan->info;
    if (!nested || info->arena_bytes == info->lower_bound_bytes)
        return BERTH_OK;
    BTH_TRY(bth_draft_unnest(&drafting, &p->best, &p->rival));
    if (p->rival.windows.peak_bytes >= info->arena_bytes)
        return BERTH_OK;
    BTH_TRY(bth_draft_finish(&drafting, &p->rival, 2));
    if (p->rival.plan->info.arena_bytes < info->arena_bytes) {
        p->best.windows.peak_bytes = UINT64_MAX;
        bth_draft_keep_lower(&p->best, &p->rival);
    }
    return BERTH_OK;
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
    p->drafting.naive_bytes = bth_naive_bytes(p->drafting.graph, steps, p->options.alignment);
    if (is_on(p, BERTH_PLAN_NO_ALIAS))
        BTH_TRY(draft(p, steps, &p->rival));
    const uint64_t aliased_peak = p->rival.windows.peak_bytes;
    BTH_TRY(fuse_and_reorder(p, &fused_peak));
    const enum berth_status status = lay_out_best(p);
    struct berth_plan_info *info = &p->best.plan->info;
    info->work = bth_work_of(bth_draft_steps(&p->best));
    info->alias_saving_bytes = saving(p, &peak, aliased_peak);
    info->fusion_saving_bytes = saving(p, &peak, fused_peak);
    info->order_saving_bytes = saving(p, &peak, 0);
    return status;
}

static bool may_stream(const struct planner *p)
{
    return is_on(p, BERTH_PLAN_NO_STREAM | BERTH_PLAN_AS_BOUND);
}

/* Takes the streamed plan if it is smaller. The plain one has no layout if a tensor is above the
 * largest buffer, and `status` then says so. */
static enum berth_status stream(struct planner *p, enum berth_status status)
{
    struct berth_plan *plain = p->best.plan;
    struct berth_plan *plan = NULL;
    struct berth_error error = {0};
    struct bth_drafting drafting = p->drafting;

    drafting.error = &error;
    if (bth_stream(&drafting, &p->best, p->options.budget_bytes, &plan) != BERTH_OK)
        return BTH_FAIL(p->error, error.status, "%s", error.message);
    if (!plan || (status == BERTH_OK && plan->info.ceiling_bytes >= plain->info.ceiling_bytes)) {
        berth_plan_destroy(plan);
        return status;
    }
    plan->info.alias_saving_bytes = plain->info.alias_saving_bytes;
    plan->info.fusion_saving_bytes = plain->info.fusion_saving_bytes;
    plan->info.order_saving_bytes = plain->info.order_saving_bytes;
    plan->info.uncut_bound_bytes = plain->info.lower_bound_bytes;
    p->best.plan = plan;
    berth_plan_destroy(plain);
    return BERTH_OK;
}

static enum berth_status plan_within_budget(struct planner *p)
{
    const uint64_t budget = p->options.budget_bytes;
    enum berth_status status = plan_best(p);

    if (may_stream(p) && (status == BERTH_OK ? p->best.plan->info.ceiling_bytes > budget
                                             : status == BERTH_DOES_NOT_FIT))
        status = stream(p, status);
    if (status != BERTH_OK) {
        bth_error_prefix(p->error, "%s", p->drafting.graph->path);
        return status;
    }
    status = berth_plan_check_budget(p->best.plan, budget, p->error);
    if (status != BERTH_OK && may_stream(p))
        bth_error_append(p->error, "; the smallest budget that works is %" PRIu64,
                         p->best.plan->info.ceiling_bytes);
    return status;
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
    p.drafting = (struct bth_drafting){graph, p.options.flags, p.options.alignment,
                                       error, &p.options,      &p.target};
    const enum berth_status status = plan_within_budget(&p);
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
