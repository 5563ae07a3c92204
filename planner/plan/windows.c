#include "planner/plan/windows.h"

#include <stdlib.h>

struct sweep {
    const struct berth_plan *plan;
    struct bth_window_use *own; /* of each tensor in the arena, by head and then by step */
    size_t count;
    struct bth_windows *result;
    bool overflow;
    struct bth_region *region;
    struct berth_error *error;
};

static bool is_in_arena(const struct berth_plan_tensor *head)
{
    return head->kind != BERTH_TENSOR_WEIGHT && head->kind != BERTH_TENSOR_STATE &&
           head->kind != BERTH_TENSOR_SPILLED && head->external == BERTH_NONE;
}

static void list_tensor(struct sweep *s, size_t index)
{
    const struct berth_plan_tensor *tensors = s->plan->tensors;
    const struct berth_plan_tensor *tensor = &tensors[index];
    const uint64_t alignment = s->plan->info.alignment;
    const size_t upper = BTH_MIN(tensor->upper, bth_plan_horizon(s->plan));
    size_t head = tensor->alias_of == BERTH_NONE ? index : s->result->heads[tensor->alias_of];

    if (head != BERTH_NONE && !bth_plan_holds(&tensors[head], tensor))
        head = index;
    if (head != BERTH_NONE && (tensor->size == 0 || !is_in_arena(&tensors[head])))
        head = BERTH_NONE;
    s->result->heads[index] = head;
    if (head == BERTH_NONE || tensor->lower >= upper)
        return;
    const uint64_t from = tensor->offset - tensors[head].offset;
    s->own[s->count++] = (struct bth_window_use){
        head,
        tensor->lower,
        upper,
        from - from % alignment,
        bth_size_round(from + bth_plan_span(tensor), alignment, &s->overflow),
        tensor->size < bth_plan_span(tensor)};
}

static int by_head_and_step(const void *left, const void *right)
{
    const struct bth_window_use *a = left;
    const struct bth_window_use *b = right;

    return a->head != b->head ? BTH_COMPARE(a->head, b->head) : BTH_COMPARE(a->lower, b->lower);
}

static enum berth_status add_window(struct sweep *s, struct bth_window_use window)
{
    struct bth_windows *all = s->result;
    struct bth_window_use *last = all->count > 0 ? &all->items[all->count - 1] : NULL;

    if (last && last->head == window.head && last->upper == window.lower &&
        last->from == window.from && last->to == window.to && last->has_holes == window.has_holes)
        last->upper = window.upper;
    else
        BTH_PUSH(all->items, all->count, window, s->region, s->error);
    return BERTH_OK;
}

/* The live tensors are kept at the front of the family's list. */
static enum berth_status sweep_family(struct sweep *s, struct bth_window_use *own, size_t count)
{
    size_t live = 0;
    size_t step = 0;

    for (size_t next = 0; next < count || live > 0;) {
        step = live > 0 ? step : own[next].lower;
        while (next < count && own[next].lower == step)
            own[live++] = own[next++];
        struct bth_window_use window = {own->head, step, next < count ? own[next].lower : SIZE_MAX,
                                        UINT64_MAX};
        uint64_t solid = 0;
        for (size_t i = 0; i < live; i++) {
            solid += own[i].has_holes ? 0 : own[i].to - own[i].from;
            window.upper = BTH_MIN(window.upper, own[i].upper);
            window.from = BTH_MIN(window.from, own[i].from);
            window.to = BTH_MAX(window.to, own[i].to);
        }
        if (s->plan->info.flags & BERTH_PLAN_AS_BOUND) {
            window.from = 0;
            window.to = bth_size_round(s->plan->tensors[window.head].size, s->plan->info.alignment,
                                       &s->overflow);
        }
        window.has_holes = solid < window.to - window.from;
        BTH_TRY(add_window(s, window));
        step = window.upper;
        for (size_t i = live; i-- > 0;)
            if (own[i].upper == step)
                own[i] = own[--live];
    }
    return BERTH_OK;
}

static void find_peak(struct bth_windows *windows, size_t horizon)
{
    uint64_t *live = windows->live_bytes;

    for (size_t i = 0; i < windows->count; i++) {
        const struct bth_window_use *window = &windows->items[i];

        live[window->lower] += window->to - window->from;
        live[window->upper] -= window->to - window->from;
    }
    for (size_t step = 0; step < horizon; step++) {
        live[step] += step > 0 ? live[step - 1] : 0;
        if (live[step] > windows->peak_bytes) {
            windows->peak_bytes = live[step];
            windows->peak_step = step;
        }
    }
}

enum berth_status bth_find_windows(const struct berth_plan *plan, struct bth_region *region,
                                   struct bth_windows *out_windows, struct berth_error *error)
{
    struct sweep s = {plan, .result = out_windows, .region = region, .error = error};
    uint64_t total = 0;

    *out_windows = (struct bth_windows){0};
    BTH_NEW(out_windows->items, region, 0, error);
    BTH_NEW(out_windows->heads, region, plan->info.tensor_count, error);
    BTH_NEW(out_windows->live_bytes, region, bth_plan_horizon(plan) + 1, error);
    BTH_NEW(s.own, region, plan->info.tensor_count, error);
    for (size_t i = 0; i < plan->info.tensor_count; i++) {
        const struct berth_plan_tensor *tensor = &plan->tensors[i];

        list_tensor(&s, i);
        if (out_windows->heads[i] == i)
            total = bth_size_add(
                total, bth_size_round(bth_plan_span(tensor), plan->info.alignment, &s.overflow),
                &s.overflow);
        if (s.overflow)
            return BTH_SUM_OVERFLOWS(tensor, error);
    }
    qsort(s.own, s.count, sizeof *s.own, by_head_and_step);
    for (size_t first = 0, end = 0; first < s.count; first = end) {
        while (end < s.count && s.own[end].head == s.own[first].head)
            end++;
        BTH_TRY(sweep_family(&s, &s.own[first], end - first));
    }
    find_peak(out_windows, bth_plan_horizon(plan));
    return BERTH_OK;
}

/* One family's windows as a buffer for the packer. `gaps` has room for two for each window. */
static struct berth_lifetime buffer_of(const struct bth_window_use *windows, size_t count,
                                       uint64_t size, struct berth_gap *gaps)
{
    struct berth_lifetime buffer = {.lower = (int64_t)windows->lower,
                                    .upper = (int64_t)windows->lower,
                                    .size = size,
                                    .gaps = gaps};

    for (const struct bth_window_use *w = windows; w < windows + count; w++) {
        if (buffer.upper < (int64_t)w->lower)
            gaps[buffer.gap_count++] = (struct berth_gap){buffer.upper, (int64_t)w->lower};
        buffer.upper = (int64_t)w->upper;
        if (w->to - w->from < size)
            gaps[buffer.gap_count++] =
                (struct berth_gap){(int64_t)w->lower, buffer.upper, w->from, w->to};
    }
    return buffer;
}

enum berth_status bth_find_families(const struct berth_plan *plan, struct bth_region *region,
                                    struct bth_families *out_families, struct berth_error *error)
{
    struct bth_families all = {0};
    struct berth_gap *gaps = NULL;
    struct bth_windows windows;
    bool overflow = false; /* bth_find_windows has refused that */

    BTH_TRY(bth_find_windows(plan, region, &windows, error));
    BTH_NEW(all.heads, region, windows.count, error);
    BTH_NEW(all.buffers, region, windows.count, error);
    BTH_NEW(gaps, region, 2 * windows.count, error);
    for (size_t first = 0, end = 0; first < windows.count; first = end, all.count++) {
        const size_t head = windows.items[first].head;
        const uint64_t size =
            bth_size_round(bth_plan_span(&plan->tensors[head]), plan->info.alignment, &overflow);

        while (end < windows.count && windows.items[end].head == head)
            end++;
        all.heads[all.count] = head;
        all.buffers[all.count] =
            buffer_of(&windows.items[first], end - first, size, &gaps[2 * first]);
        all.buffers[all.count].alignment = plan->info.alignment;
    }
    *out_families = all;
    return BERTH_OK;
}
