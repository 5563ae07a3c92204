/* Runs the passes. */
#include "planner/passes/passes.h"

#include "base/options.h"
#include "planner/passes/fuse.h"
#include "planner/plan/plan.h"

#include <math.h>
#include <string.h>

#define SINGLE_TRIES 6

struct planner {
    struct berth_plan_options options;
    struct berth_target target;
    struct bth_schedule schedule;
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

static enum berth_status describe(const struct planner *p, const struct bth_aliases *aliases,
                                  struct berth_plan *plan)
{
    const struct berth_graph *graph = p->schedule.graph;
    struct berth_plan_info *info = &plan->info;
    struct berth_dim *dims = NULL;
    const char **notes = NULL;

    plan->target = p->target;
    info->alignment = p->options.alignment;
    info->flags = p->options.flags;
    BTH_KEEP(info->graph_hash, bth_region_printf(&plan->region, "%s", bth_graph_hash(graph).text),
             p->error);
    BTH_NEW(dims, &plan->region, graph->dim_count, p->error);
    for (; info->dim_count < graph->dim_count; info->dim_count++) {
        const struct berth_dim *dim = &graph->dims[info->dim_count];

        dims[info->dim_count].value = dim->value;
        BTH_KEEP(dims[info->dim_count].name, bth_region_printf(&plan->region, "%s", dim->name),
                 p->error);
    }
    BTH_NEW(notes, &plan->region, aliases->note_count, p->error);
    for (; info->note_count < aliases->note_count; info->note_count++)
        BTH_KEEP(notes[info->note_count],
                 bth_region_printf(&plan->region, "%s", aliases->notes[info->note_count]),
                 p->error);
    info->dims = dims;
    info->notes = notes;
    return BERTH_OK;
}

/* The caller destroys the plan, also after a failure. It is one of `shares` plans that share the
 * search. With more than one, results overwrite larger operands, and the packer sees only the
 * larger. */
static enum berth_status plan_with(struct planner *p, const struct bth_aliases *aliases,
                                   uint32_t shares, struct berth_plan **out_plan)
{
    const struct berth_plan_options *o = &p->options;
    struct bth_limits limits = {.threads = o->threads, o->cancel, o->on_progress, o->context};
    size_t *storage_of = NULL;

    BTH_TRY(bth_limits_set(&limits, o->time_limit_seconds / shares, p->error));
    limits.work /= shares;
    BTH_TRY(bth_plan_new(p->schedule.graph->path, out_plan, p->error));
    struct berth_plan *plan = *out_plan;
    BTH_TRY(describe(p, aliases, plan));
    BTH_TRY(bth_list_tensors(&p->schedule, aliases, plan, &p->region, &storage_of, p->error));
    BTH_TRY(bth_lay_out(plan, storage_of, &limits, &p->region, p->error));
    BTH_TRY(bth_plan_measure(plan, p->error));
    plan->info.lower_bound_bytes = plan->peak_bytes;
    plan->info.optimal = plan->info.arena_bytes == plan->peak_bytes ||
                         (shares == 1 && plan->info.arena_bytes == plan->packing_bound);
    return BERTH_OK;
}

/* What a result wastes of the larger operand that it overwrites, in bytes times steps. */
static double waste(const struct planner *p, const struct bth_aliases *aliases, size_t index)
{
    const struct bth_tensor *tensor = p->schedule.graph->tensors[index];
    const struct bth_tensor *of = aliases->tensors[index].of;
    const struct bth_use *use = &p->schedule.uses[index];

    if (!of || of->size <= tensor->size)
        return 0;
    return (double)(of->size - tensor->size) *
           (double)(BTH_MIN(use->last, p->schedule.step_count) - use->first + 1);
}

/* The most wasteful result that is not yet `tried`, or BERTH_NONE. */
static size_t most_wasteful(const struct planner *p, const struct bth_aliases *aliases,
                            const bool *tried)
{
    size_t worst = BERTH_NONE;
    double most = 0;

    for (size_t i = 0; i < p->schedule.graph->tensor_count; i++) {
        if (!tried[i] && waste(p, aliases, i) > most) {
            most = waste(p, aliases, i);
            worst = i;
        }
    }
    return worst;
}

/* Plans again, with the results in `apart` kept off larger operands. The smaller plan is kept. */
static enum berth_status try_apart(struct planner *p, const bool *apart, uint32_t shares,
                                   struct berth_plan **plans, bool *out_kept)
{
    struct bth_aliases aliases;

    BTH_TRY(bth_find_aliases(&p->schedule, (struct bth_sharing){true, apart}, &p->region, &aliases,
                             p->error));
    BTH_TRY(plan_with(p, &aliases, shares, &plans[1]));
    *out_kept = plans[1]->info.arena_bytes < plans[0]->info.arena_bytes;
    berth_plan_destroy(plans[!*out_kept]);
    plans[0] = plans[*out_kept];
    plans[1] = NULL;
    return BERTH_OK;
}

/* A small result that overwrites a large operand keeps all of its place for as long as it lives.
 * That may cost more than it saves, so the plan is tried without the most wasteful of them, one
 * by one, and then without any. */
static enum berth_status plan_best(struct planner *p, const struct berth_graph *graph,
                                   struct berth_plan **plans)
{
    const uint64_t flags = p->options.flags;
    const bool aliased = !(flags & (BERTH_PLAN_NO_REUSE | BERTH_PLAN_NO_ALIAS));
    struct bth_aliases aliases;
    bool *apart = NULL;
    bool *tried = NULL;
    bool kept = false;

    BTH_NEW(apart, &p->region, graph->tensor_count, p->error);
    BTH_NEW(tried, &p->region, graph->tensor_count, p->error);
    struct bth_steps steps;
    const bool donate = flags & BERTH_PLAN_DONATE_INPUTS;
    BTH_TRY(bth_choose_steps(graph, &p->region, &steps, p->error));
    BTH_TRY(bth_schedule(graph, steps, donate, &p->region, &p->schedule, p->error));
    if (!(flags & (BERTH_PLAN_NO_FUSE | BERTH_PLAN_NO_REUSE))) {
        BTH_TRY(bth_fuse(&p->schedule, &p->region, &steps, p->error));
        BTH_TRY(bth_schedule(graph, steps, donate, &p->region, &p->schedule, p->error));
    }
    BTH_TRY(bth_find_aliases(&p->schedule, (struct bth_sharing){aliased, apart}, &p->region,
                             &aliases, p->error));
    size_t next = most_wasteful(p, &aliases, tried);
    const uint32_t shares = next == BERTH_NONE ? 1 : SINGLE_TRIES + 2;
    BTH_TRY(plan_with(p, &aliases, shares, &plans[0]));
    if (next == BERTH_NONE)
        return BERTH_OK;
    for (size_t i = 0; i < SINGLE_TRIES && next != BERTH_NONE && !plans[0]->info.optimal; i++) {
        apart[next] = tried[next] = true;
        BTH_TRY(try_apart(p, apart, shares, plans, &kept));
        apart[next] = kept;
        next = most_wasteful(p, &aliases, tried);
    }
    memset(apart, true, graph->tensor_count);
    return plans[0]->info.optimal ? BERTH_OK : try_apart(p, apart, shares, plans, &kept);
}

enum berth_status berth_plan_create(const struct berth_graph *graph,
                                    const struct berth_plan_options *options,
                                    struct berth_plan **out_plan, struct berth_error *error)
{
    struct planner p = {.error = error};
    struct berth_plan *plans[2] = {NULL, NULL};

    BTH_REQUIRE(out_plan, error);
    *out_plan = NULL;
    BTH_REQUIRE(graph, error);
    BTH_TRY(read_options(&p, options));
    enum berth_status status = plan_best(&p, graph, plans);
    bth_region_free(&p.region);
    berth_plan_destroy(plans[1]);
    if (status != BERTH_OK)
        bth_error_prefix(error, "%s", graph->path);
    else if (p.options.budget_bytes > 0)
        status = berth_plan_check_budget(plans[0], p.options.budget_bytes, error);
    if (status == BERTH_OK)
        *out_plan = plans[0];
    else
        berth_plan_destroy(plans[0]);
    return status;
}
