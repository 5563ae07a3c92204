/* Plans smaller dims by the bound's decisions: its steps, in its order, with its fusions and
 * aliases. The graph's own best plan could need more than the bound has. */
#include "planner/plan/within.h"

#include "planner/graph/group.h"
#include "planner/passes/fuse.h"
#include "planner/passes/passes.h"

#include <berth/bound.h>

struct follower {
    const struct berth_graph *graph;
    const struct berth_plan *bound;
    bool *done; /* by node */
    struct bth_region region;
    struct berth_error *error;
};

/* The node that makes the named tensor, if it can run now. */
static const struct bth_node *take_node(const struct follower *f, const char *name)
{
    const size_t found = bth_names_find(&f->graph->names, name);
    const struct bth_node *node = found == BERTH_NONE ? NULL : f->graph->tensors[found]->producer;

    if (!node || node->folded)
        return NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct bth_node *maker = node->inputs[i] ? node->inputs[i]->producer : NULL;

        if (maker && !maker->folded && !f->done[maker->index])
            return NULL;
    }
    f->done[node->index] = true;
    return node;
}

/* *out_node is NULL if the graph has no such step. */
static enum berth_status take_step(struct follower *f, const struct berth_plan_step *step,
                                   const struct bth_node **out_node)
{
    const struct bth_node **members = NULL;

    *out_node = NULL;
    if (step->fused_count == 0 && step->output_count > 0)
        *out_node = take_node(f, f->bound->tensors[step->outputs[0]].name);
    if (step->fused_count == 0)
        return BERTH_OK;
    BTH_NEW(members, &f->region, step->fused_count, f->error);
    for (size_t i = 0; i < step->fused_count; i++) {
        members[i] = take_node(f, step->fused[i]);
        if (!members[i])
            return BERTH_OK;
    }
    const enum berth_status status =
        bth_group_make(members, step->fused_count, &f->region, out_node, f->error);
    if (status != BERTH_UNSUPPORTED)
        return status;
    *out_node = NULL;
    return BERTH_OK;
}

/* `steps` are the graph's own. They become the bound's, unless those compute something else. */
static enum berth_status follow_steps(struct follower *f, struct bth_steps *steps, bool *out_same)
{
    struct bth_steps taken = {.count = f->bound->info.step_count};

    *out_same = true;
    BTH_NEW(f->done, &f->region, f->graph->node_count, f->error);
    BTH_NEW(taken.items, &f->region, taken.count, f->error);
    for (size_t i = 0; *out_same && i < taken.count; i++) {
        BTH_TRY(take_step(f, &f->bound->steps[i], &taken.items[i]));
        *out_same = taken.items[i] != NULL;
    }
    for (size_t i = 0; *out_same && i < steps->count; i++)
        *out_same = f->done[steps->items[i]->index];
    if (*out_same)
        *steps = taken;
    return BERTH_OK;
}

static enum berth_status schedule(struct follower *f, struct bth_schedule *out_schedule)
{
    const uint64_t flags = f->bound->info.flags;
    const bool donate = flags & BERTH_PLAN_DONATE_INPUTS;
    struct bth_steps steps;
    bool same = false;

    BTH_TRY(bth_choose_steps(f->graph, &f->region, &steps, f->error));
    BTH_TRY(follow_steps(f, &steps, &same));
    BTH_TRY(bth_schedule(f->graph, steps, donate, &f->region, out_schedule, f->error));
    if (same || flags & (BERTH_PLAN_NO_FUSE | BERTH_PLAN_NO_REUSE))
        return BERTH_OK;
    BTH_TRY(bth_fuse(out_schedule, &f->region, &steps, f->error));
    return bth_schedule(f->graph, steps, donate, &f->region, out_schedule, f->error);
}

static enum berth_status find_aliases(struct follower *f, const struct bth_schedule *schedule,
                                      struct bth_aliases *out_aliases)
{
    const bool on = !(f->bound->info.flags & (BERTH_PLAN_NO_REUSE | BERTH_PLAN_NO_ALIAS));
    bool *apart = NULL;

    BTH_NEW(apart, &f->region, f->graph->tensor_count, f->error);
    for (size_t i = 0; i < f->bound->info.tensor_count; i++) {
        const size_t found = bth_names_find(&f->graph->names, f->bound->tensors[i].name);

        if (found != BERTH_NONE)
            apart[found] = f->bound->tensors[i].alias_of == BERTH_NONE;
    }
    return bth_find_aliases(schedule, (struct bth_sharing){on, apart}, &f->region, out_aliases,
                            f->error);
}

/* The arenas and their totals are the bound's. */
static enum berth_status describe(const struct follower *f, struct berth_plan *plan)
{
    const struct berth_plan_info *bound = &f->bound->info;
    struct berth_dim *dims = NULL;

    plan->target = f->bound->target;
    plan->info = (struct berth_plan_info){.ceiling_bytes = bound->ceiling_bytes,
                                          .arena_bytes = bound->arena_bytes,
                                          .weight_bytes = bound->weight_bytes,
                                          .state_bytes = bound->state_bytes,
                                          .rounding_bytes = bound->rounding_bytes,
                                          .naive_bytes = bound->naive_bytes,
                                          .alignment = bound->alignment,
                                          .flags = bound->flags,
                                          .target = &plan->target,
                                          .dim_count = f->graph->dim_count,
                                          .arena_count = bound->arena_count};
    BTH_KEEP(plan->arenas,
             bth_region_copy(&plan->region, f->bound->arenas, bound->arena_count,
                             sizeof *plan->arenas),
             f->error);
    BTH_KEEP(plan->info.graph_hash,
             bth_region_printf(&plan->region, "%s", bth_graph_hash(f->graph).text), f->error);
    BTH_NEW(dims, &plan->region, f->graph->dim_count, f->error);
    for (size_t i = 0; i < f->graph->dim_count; i++) {
        dims[i].value = f->graph->dims[i].value;
        BTH_KEEP(dims[i].name, bth_region_printf(&plan->region, "%s", f->graph->dims[i].name),
                 f->error);
    }
    plan->info.dims = dims;
    return BERTH_OK;
}

static enum berth_status follow(struct follower *f, struct berth_plan **out_plan)
{
    struct bth_schedule steps;
    struct bth_aliases aliases;
    size_t *storage_of = NULL;

    BTH_TRY(schedule(f, &steps));
    BTH_TRY(find_aliases(f, &steps, &aliases));
    BTH_TRY(bth_plan_new(f->graph->path, out_plan, f->error));
    struct berth_plan *plan = *out_plan;
    BTH_TRY(describe(f, plan));
    BTH_TRY(bth_list_tensors(&steps, &aliases, plan, &f->region, &storage_of, f->error));
    BTH_TRY(bth_place_within(plan, storage_of, f->bound, &f->region, f->error));
    BTH_TRY(bth_plan_measure(plan, f->error));
    plan->info.lower_bound_bytes = BTH_MIN(plan->peak_bytes, plan->info.arena_bytes);
    return BERTH_OK;
}

enum berth_status berth_plan_within(const struct berth_graph *graph, const struct berth_plan *bound,
                                    struct berth_plan **out_plan, struct berth_error *error)
{
    struct follower f = {graph, bound, .error = error};

    BTH_REQUIRE(out_plan, error);
    *out_plan = NULL;
    BTH_REQUIRE(graph && bound, error);
    const enum berth_status status = follow(&f, out_plan);
    bth_region_free(&f.region);
    if (status != BERTH_OK) {
        bth_error_prefix(error, "%s", graph->path);
        berth_plan_destroy(*out_plan);
        *out_plan = NULL;
    }
    return status;
}
