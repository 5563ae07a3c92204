#include "planner/pack/repair.h"

#include "base/checked.h"
#include "base/random.h"
#include "planner/pack/solve.h"

#include <math.h>
#include <string.h>

#define LEAST_REACH 512 /* items to each side of the peak */
#define MOST_REACH 65536
#define WORK_PER_ITEM 8000
#define LEAST_WORK 2000000
#define PLACES 1024 /* into which the items are divided, to find the peaks */

static uint64_t top_of(const struct bth_placement *layout, uint32_t item)
{
    return layout->offsets[item] + layout->problem->items[item].size;
}

/* Its items are exactly those that start in its sections, so repairs that share no section write no
 * offset twice. */
static void give_range(const struct bth_placement *layout, uint32_t centre, uint32_t reach,
                       struct bth_repair *repair)
{
    const struct bth_item *items = layout->problem->items;
    uint32_t first = centre - BTH_MIN(reach, centre - layout->first);
    uint32_t end = centre + BTH_MIN(reach, layout->end - centre);

    repair->first_section = items[first].first;
    repair->end_section = end < layout->end ? BTH_MAX(items[end].first, items[centre].end)
                                            : layout->problem->section_count;
    while (first > layout->first && items[first - 1].first == repair->first_section)
        first--;
    while (end < layout->end && items[end].first < repair->end_section)
        end++;
    while (items[end - 1].first >= repair->end_section)
        end--;
    repair->first_item = first;
    repair->end_item = end;
}

/* The place with the highest item that is above the line and in none of the repairs so far. */
static uint32_t next_peak(const struct bth_placement *layout, const uint32_t *peaks, size_t places,
                          uint64_t line, const struct bth_repair *repairs, size_t count)
{
    uint32_t chosen = UINT32_MAX;

    for (size_t place = 0; place < places; place++) {
        bool taken = top_of(layout, peaks[place]) <= line;

        for (size_t i = 0; !taken && i < count; i++)
            taken = repairs[i].first_item <= peaks[place] && peaks[place] < repairs[i].end_item;
        if (!taken)
            line = top_of(layout, chosen = peaks[place]);
    }
    return chosen;
}

/* Nobody knows how far the cause of a peak reaches, so every scale gets its turns. */
void bth_repairs_plan(const struct bth_placement *layout, uint64_t goal,
                      const struct bth_limits *limits, uint64_t *seed, struct bth_repair *repairs,
                      size_t count)
{
    const uint32_t items = layout->end - layout->first;
    const uint32_t stride = items / PLACES + 1;
    const double scales = BTH_MIN(items / 4, MOST_REACH) / (double)LEAST_REACH;
    uint32_t peaks[PLACES];
    size_t places = 0;

    for (uint32_t from = layout->first; from < layout->end; from += stride, places++) {
        peaks[places] = from;
        for (uint32_t i = from; i < layout->end && i < from + stride; i++)
            peaks[places] = top_of(layout, i) > top_of(layout, peaks[places]) ? i : peaks[places];
    }
    const uint32_t highest = next_peak(layout, peaks, places, 0, NULL, 0);
    const uint64_t line = goal + (top_of(layout, highest) - goal) / 2;
    const double reach = LEAST_REACH * pow(scales, bth_random_unit(seed));
    for (size_t i = 0; i < count; i++) {
        const uint32_t peak = next_peak(layout, peaks, places, line, repairs, i);
        struct bth_repair *repair = &repairs[i];

        give_range(layout, peak == UINT32_MAX ? highest : peak,
                   (uint32_t)(reach * (1 + bth_random_unit(seed))), repair);
        repair->goal = goal;
        repair->seed = bth_random_next(seed) | 1;
        repair->limits = (struct bth_limits){
            LEAST_WORK + (uint64_t)WORK_PER_ITEM * (repair->end_item - repair->first_item),
            limits->deadline, 1, limits->cancel};
    }
}

static bool is_free(const struct bth_repair *repair, const struct bth_item *item)
{
    return item->first >= repair->first_section && item->end <= repair->end_section &&
           item->pin == BTH_UNPLACED;
}

/* Those that start in its sections come first, in their order. */
static enum berth_status copy_buffers(const struct bth_placement *layout, struct bth_repair *repair,
                                      struct berth_lifetime **out_copies, size_t *out_count)
{
    const struct bth_item *items = layout->problem->items;
    size_t count = repair->end_item - repair->first_item;

    for (uint32_t i = layout->first; i < repair->first_item; i++)
        count += items[i].end > repair->first_section;
    BTH_NEW(*out_copies, &repair->region, count, NULL);
    struct berth_lifetime *own = *out_copies;
    struct berth_lifetime *earlier = own + (repair->end_item - repair->first_item);
    for (uint32_t i = layout->first; i < repair->end_item; i++) {
        if (items[i].end <= repair->first_section)
            continue;
        struct berth_lifetime *copy = i < repair->first_item ? earlier++ : own++;
        *copy = *items[i].buffer;
        copy->has_offset = !is_free(repair, &items[i]);
        copy->offset = copy->has_offset ? layout->offsets[i] : 0;
    }
    repair->work = 4 * (uint64_t)(repair->end_item - layout->first) + 400 * count;
    *out_count = count;
    return BERTH_OK;
}

static enum berth_status repack(const struct bth_placement *layout, struct bth_repair *repair)
{
    const uint32_t own = repair->end_item - repair->first_item;
    const struct berth_lifetime **buffers = NULL;
    struct berth_lifetime *copies = NULL;
    struct bth_problem problem;
    struct bth_solution solution;
    uint64_t *offsets = NULL;
    uint64_t before = 0;
    uint64_t after = 0;
    size_t count = 0;

    BTH_TRY(copy_buffers(layout, repair, &copies, &count));
    BTH_NEW(buffers, &repair->region, count, NULL);
    BTH_NEW(offsets, &repair->region, own, NULL);
    for (size_t i = 0; i < count; i++)
        buffers[i] = &copies[i];
    BTH_TRY(bth_problem_create(buffers, count, &repair->region, &problem, NULL));
    problem.bound = BTH_MAX(problem.bound, repair->goal);
    BTH_TRY(bth_solve(&problem, (struct bth_wish){BTH_NO_CAPACITY, true, repair->seed},
                      &repair->limits, &repair->region, &solution, NULL));
    repair->work += solution.work;
    for (uint32_t i = 0; i < problem.item_count; i++) {
        const struct bth_item *item = &problem.items[i];
        const size_t index = (size_t)(item->buffer - copies);

        if (index < own)
            offsets[index] = solution.offsets[i];
        if (item->pin == BTH_UNPLACED) {
            before = BTH_MAX(before, top_of(layout, repair->first_item + (uint32_t)index));
            after = BTH_MAX(after, solution.offsets[i] + item->size);
        }
    }
    repair->offsets = after <= before ? offsets : NULL;
    return BERTH_OK;
}

/* A repair whose height would overflow has merely failed. */
void bth_repair_run(const struct bth_placement *layout, struct bth_repair *repair)
{
    repair->offsets = NULL;
    repair->status = repack(layout, repair) == BERTH_NO_MEMORY ? BERTH_NO_MEMORY : BERTH_OK;
}

uint64_t bth_repairs_apply(const struct bth_placement *layout, struct bth_repair *repairs,
                           size_t count)
{
    uint64_t height = 0;

    for (struct bth_repair *repair = repairs; repair < repairs + count; repair++) {
        for (const struct bth_repair *earlier = repairs; earlier < repair; earlier++)
            if (earlier->offsets && earlier->first_section < repair->end_section &&
                repair->first_section < earlier->end_section)
                repair->offsets = NULL;
        if (repair->offsets)
            memcpy(layout->offsets + repair->first_item, repair->offsets,
                   (repair->end_item - repair->first_item) * sizeof *repair->offsets);
        bth_region_free(&repair->region);
    }
    for (uint32_t i = layout->first; i < layout->end; i++)
        height = BTH_MAX(height, top_of(layout, i));
    return height;
}
