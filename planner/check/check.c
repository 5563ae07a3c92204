/* The order of the checks, and those that look at one tensor or one total at a time. */
#include "planner/check/check.h"

struct bth_site bth_checked_site(const struct bth_checker *checker, size_t tensor)
{
    const struct berth_plan_tensor *tensors = checker->plan->tensors;
    struct bth_site site = bth_plan_site(&tensors[tensor]);

    site.at -= (int64_t)tensors[checker->families[tensor]].offset;
    if (checker->originals && checker->originals[tensor])
        site.type = &checker->originals[tensor]->type;
    return site;
}

/* All that lies in one of the caller's buffers is one family, named by the buffer. */
static enum berth_status find_families(struct bth_checker *c)
{
    const struct berth_plan_tensor *tensors = c->plan->tensors;

    BTH_NEW(c->families, &c->region, c->plan->info.tensor_count, c->error);
    for (size_t i = 0; i < c->plan->info.tensor_count; i++) {
        const size_t of = tensors[i].alias_of;

        if (tensors[i].external != BERTH_NONE)
            c->families[i] = tensors[i].external;
        else
            c->families[i] =
                of != BERTH_NONE && bth_plan_holds(&tensors[c->families[of]], &tensors[i])
                    ? c->families[of]
                    : i;
    }
    return BERTH_OK;
}

static enum berth_status check_lifetimes(const struct bth_checker *c)
{
    for (size_t i = 0; i < c->plan->info.tensor_count; i++) {
        const struct berth_plan_tensor *tensor = &c->plan->tensors[i];

        if (tensor->lower >= tensor->upper || tensor->upper > bth_plan_horizon(c->plan))
            return BTH_INVALID(
                c,
                "\"%s\" has the lifetime [%zu, %zu), which is empty or passes the plan's %zu steps",
                tensor->name, tensor->lower, tensor->upper, c->plan->info.step_count);
    }
    return BERTH_OK;
}

static enum berth_status check_external(const struct bth_checker *c,
                                        const struct berth_plan_tensor *tensor)
{
    const struct berth_plan_tensor *buffer = &c->plan->tensors[tensor->external];

    if (buffer->external != tensor->external ||
        (buffer->kind != BERTH_TENSOR_INPUT && !buffer->is_output))
        return BTH_INVALID(c, "\"%s\" lies in \"%s\", which is no external input or output",
                           tensor->name, buffer->name);
    if (tensor->arena != BERTH_NONE || buffer->offset > 0 || !bth_plan_holds(buffer, tensor) ||
        tensor->kind == BERTH_TENSOR_WEIGHT || tensor->kind == BERTH_TENSOR_STATE)
        return BTH_INVALID(c, "\"%s\" cannot lie in the caller's buffer for \"%s\"", tensor->name,
                           buffer->name);
    return BERTH_OK;
}

/* A caller may lend the activations' arenas to other work between runs. */
static enum berth_owner owner_for(const struct berth_plan_tensor *head)
{
    return head->kind == BERTH_TENSOR_WEIGHT  ? BERTH_OWNER_WEIGHTS
           : head->kind == BERTH_TENSOR_STATE ? BERTH_OWNER_STATE
                                              : BERTH_OWNER_ACTIVATIONS;
}

static enum berth_status check_place(const struct bth_checker *c, size_t index)
{
    const struct berth_plan *plan = c->plan;
    const struct berth_plan_tensor *tensor = &plan->tensors[index];

    if (tensor->size > 0 && tensor->alias_of != BERTH_NONE &&
        c->families[index] != c->families[tensor->alias_of] && tensor->external != index)
        return BTH_INVALID(c, "\"%s\" is an alias of \"%s\", but lies elsewhere", tensor->name,
                           plan->tensors[tensor->alias_of].name);
    if (tensor->external != BERTH_NONE)
        return check_external(c, tensor);
    if (tensor->kind == BERTH_TENSOR_SPILLED &&
        (tensor->arena != BERTH_NONE || tensor->alias_of != BERTH_NONE))
        return BTH_INVALID(c, "\"%s\" is spilled, so it has no place on the device", tensor->name);
    if ((tensor->size == 0 || tensor->kind == BERTH_TENSOR_SPILLED) && tensor->arena == BERTH_NONE)
        return BERTH_OK;
    if (tensor->arena >= plan->info.arena_count)
        return BTH_INVALID(c, "\"%s\" is in none of the plan's %zu arenas", tensor->name,
                           plan->info.arena_count);
    const struct berth_plan_arena *arena = &plan->arenas[tensor->arena];
    const uint64_t end = tensor->offset + bth_plan_span(tensor);
    if (end > arena->size)
        return BTH_INVALID(c,
                           "\"%s\" ends at byte %" PRIu64 ", outside arena %zu, which has %" PRIu64,
                           tensor->name, end, tensor->arena, arena->size);
    if (c->families[index] == index && tensor->offset % plan->info.alignment != 0)
        return BTH_INVALID(
            c, "\"%s\" is at offset %" PRIu64 ", which breaks the plan's alignment of %" PRIu64,
            tensor->name, tensor->offset, plan->info.alignment);
    if (arena->owner != owner_for(&plan->tensors[c->families[index]]))
        return BTH_INVALID(c, "\"%s\" is in arena %zu, which is for %s", tensor->name,
                           tensor->arena, berth_owner_name(arena->owner));
    return BERTH_OK;
}

/* The loader made sure that no sum of arenas overflows. */
static enum berth_status check_totals(const struct bth_checker *c)
{
    const struct berth_plan_info *info = &c->plan->info;
    uint64_t by_owner[BERTH_OWNER_STAGING + 1] = {0};
    const struct {
        const char *key;
        enum berth_owner owner;
        uint64_t stated;
    } parts[] = {{"arena_bytes", BERTH_OWNER_ACTIVATIONS, info->arena_bytes},
                 {"weight_bytes", BERTH_OWNER_WEIGHTS, info->weight_bytes},
                 {"state_bytes", BERTH_OWNER_STATE, info->state_bytes}};
    uint64_t rounding = info->rounding_bytes;

    for (size_t i = 0; i < info->arena_count; i++) {
        if (c->plan->arenas[i].size == 0)
            return BTH_INVALID(c, "arena %zu is empty", i);
        if (info->target->max_buffer_bytes &&
            c->plan->arenas[i].size > info->target->max_buffer_bytes)
            return BTH_INVALID(c, "arena %zu is above the largest buffer of the plan's own target",
                               i);
        by_owner[c->plan->arenas[i].owner] += c->plan->arenas[i].size;
        by_owner[BERTH_OWNER_ALL] += c->plan->arenas[i].size;
    }
    if (by_owner[BERTH_OWNER_ALL] != info->ceiling_bytes)
        return BTH_INVALID(c, "ceiling_bytes is %" PRIu64 ", but the arenas have %" PRIu64,
                           info->ceiling_bytes, by_owner[BERTH_OWNER_ALL]);
    for (size_t i = 0; i < BTH_COUNT(parts); i++) {
        const uint64_t held = by_owner[parts[i].owner];

        if (held < parts[i].stated || held - parts[i].stated > rounding)
            return BTH_INVALID(c, "%s is %" PRIu64 ", but its arenas have %" PRIu64, parts[i].key,
                               parts[i].stated, held);
        rounding -= held - parts[i].stated;
    }
    if (rounding > 0 || (info->rounding_bytes > 0 && info->target->round_to_bytes == 0))
        return BTH_INVALID(c,
                           "rounding_bytes is %" PRIu64 ", more than the target adds to the arenas",
                           info->rounding_bytes);
    if (info->lower_bound_bytes > BTH_MIN(info->arena_bytes, c->plan->peak_bytes))
        return BTH_INVALID(
            c,
            "lower_bound_bytes is %" PRIu64 ", but no more than %" PRIu64 " bytes are live at once",
            info->lower_bound_bytes, BTH_MIN(info->arena_bytes, c->plan->peak_bytes));
    return BERTH_OK;
}

/* Overlaps go early: a tensor that was moved by hand may break several rules, and that is the
 * one that says the most. */
static enum berth_status check(struct bth_checker *c, const struct berth_graph *graph)
{
    if (graph)
        BTH_TRY(bth_check_graph(c, graph));
    BTH_TRY(check_lifetimes(c));
    BTH_TRY(find_families(c));
    BTH_TRY(bth_check_overlaps(c));
    for (size_t i = 0; i < c->plan->info.tensor_count; i++)
        BTH_TRY(check_place(c, i));
    BTH_TRY(bth_check_layouts(c));
    BTH_TRY(bth_check_values(c));
    BTH_TRY(bth_check_races(c));
    BTH_TRY(check_totals(c));
    return bth_check_figures(c, graph);
}

enum berth_status berth_plan_check(const struct berth_plan *plan, const struct berth_graph *graph,
                                   struct berth_error *error)
{
    struct bth_checker checker = {.plan = plan, .error = error};

    BTH_REQUIRE(plan, error);
    const enum berth_status status = check(&checker, graph);
    bth_region_free(&checker.region);
    bth_cuts_free(&checker.cuts);
    if (status != BERTH_OK)
        bth_error_prefix(error, "%s", plan->path);
    return status;
}
