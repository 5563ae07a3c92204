/* The figures that follow from a plan's tensors and arenas. The plan may be an unchecked one. */
#include "planner/plan/plan.h"

#include "base/ledger.h"

#include <stdlib.h>

/* The steps in which a tensor is the one that counts for its bytes. A tensor that views or
 * overwrites another is never the larger, so it counts only once those before it have ended. */
struct turn {
    size_t family; /* the first tensor that it is an alias of, in the end */
    size_t family_end;
    size_t lower;
    size_t upper;
    uint64_t bytes; /* padded */
};

static bool is_in_arena(const struct berth_plan *plan, const struct berth_plan_tensor *tensor)
{
    return tensor->arena < plan->info.arena_count &&
           plan->arenas[tensor->arena].owner == BERTH_OWNER_ACTIVATIONS;
}

static void take_turns(const struct berth_plan *plan, struct turn *turns, bool *overflow)
{
    uint64_t total = 0;

    for (size_t i = 0; i < plan->info.tensor_count; i++) {
        const struct berth_plan_tensor *tensor = &plan->tensors[i];
        struct turn *turn = &turns[i];

        turn->family = tensor->alias_of == BERTH_NONE ? i : turns[tensor->alias_of].family;
        struct turn *head = &turns[turn->family];
        const size_t lower = BTH_MAX(tensor->lower, head->family_end);
        const size_t upper = BTH_MIN(tensor->upper, bth_plan_horizon(plan));
        if (!is_in_arena(plan, tensor) || lower >= upper)
            continue;
        turn->lower = lower;
        turn->upper = head->family_end = upper;
        turn->bytes = bth_size_round(tensor->size, plan->info.alignment, overflow);
        total = bth_size_add(total, turn->bytes, overflow);
    }
}

static int larger_first(const void *left, const void *right, void *tensors)
{
    const size_t a = *(const size_t *)left;
    const size_t b = *(const size_t *)right;
    const struct berth_plan_tensor *all = tensors;

    return all[a].size != all[b].size ? BTH_COMPARE(all[b].size, all[a].size) : BTH_COMPARE(a, b);
}

static enum berth_status find_peak(struct berth_plan *plan, struct bth_region *scratch,
                                   struct berth_error *error)
{
    struct berth_plan_info *info = &plan->info;
    struct turn *turns = NULL;
    uint64_t *changes = NULL;
    size_t *holders = NULL;
    size_t peak = 0;
    uint64_t live = 0;
    bool overflow = false;

    BTH_NEW(turns, scratch, info->tensor_count, error);
    BTH_NEW(changes, scratch, bth_plan_horizon(plan) + 1, error);
    take_turns(plan, turns, &overflow);
    if (overflow)
        return BTH_BAD(error, "the sum of the tensors' sizes overflows");
    for (size_t i = 0; i < info->tensor_count; i++) {
        changes[turns[i].lower] += turns[i].bytes;
        changes[turns[i].upper] -= turns[i].bytes;
    }
    for (size_t step = 0; step < bth_plan_horizon(plan); step++) {
        live += changes[step];
        peak = live > plan->peak_bytes ? step : peak;
        plan->peak_bytes = BTH_MAX(plan->peak_bytes, live);
    }
    info->peak_step = info->step_count > 0 ? peak : BERTH_NONE;
    for (size_t i = 0; i < info->tensor_count; i++)
        if (turns[i].lower <= peak && peak < turns[i].upper)
            BTH_PUSH(holders, info->peak_tensor_count, i, &plan->region, error);
    if (holders)
        qsort_r(holders, info->peak_tensor_count, sizeof *holders, larger_first, plan->tensors);
    info->peak_tensors = holders;
    return BERTH_OK;
}

enum berth_status bth_plan_measure(struct berth_plan *plan, struct berth_error *error)
{
    struct berth_plan_info *info = &plan->info;
    struct bth_region scratch = {0};
    bool overflow = false;

    for (size_t i = 0; i < info->tensor_count; i++)
        if (plan->tensors[i].external == i)
            info->external_bytes =
                bth_size_add(info->external_bytes, plan->tensors[i].size, &overflow);
    for (size_t i = 0; i < info->arena_count && !overflow; i++) {
        const struct berth_plan_arena *arena = &plan->arenas[i];

        overflow = arena->size > bth_ledger_room(plan->ledger);
        bth_ledger_post(plan->ledger,
                        (struct bth_posting){BERTH_EVENT_CREATE, arena->owner, arena->size});
        bth_ledger_post(plan->ledger,
                        (struct bth_posting){BERTH_EVENT_ALLOCATE, arena->owner, arena->size});
    }
    if (overflow)
        return BTH_BAD(error, "the sum of the buffers' sizes overflows");
    const enum berth_status status = find_peak(plan, &scratch, error);
    bth_region_free(&scratch);
    return status;
}
