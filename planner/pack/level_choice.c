/* The search branches in the section that is most likely to fail: with few candidates, little
 * slack, and many failures in the past. There it prefers an item that lives long, and whose edges
 * meet walls or level out with them. */
#include "planner/pack/level_state.h"

#include "base/checked.h"
#include "base/random.h"

#include <math.h>

#define FADING 0.65

void bth_level_restyle(struct bth_level_search *search)
{
    const struct bth_problem *p = search->problem;
    uint64_t *seed = &search->seed;
    const bool strict = bth_random_unit(seed) < 0.7;
    const double noise = 0.3 * bth_random_unit(seed) * bth_random_unit(seed);
    const double size_share =
        strict || bth_random_unit(seed) < 0.5 ? 1e-3 : 2 * bth_random_unit(seed);

    search->style.snugness = 0.5 + 5 * bth_random_unit(seed);
    search->style.tightness = strict ? 10 : 50;
    search->style.counts_waste = !strict && bth_random_unit(seed) < 0.5;
    search->style.heavy_first = !strict && bth_random_unit(seed) < 0.5;
    bth_draw_priorities(search->contacts, size_share, noise, seed, search->priorities);
    for (uint32_t s = 0; s < p->section_count; s++)
        search->columns[s].failures =
            FADING * search->columns[s].failures + (1 - FADING) * (1 + bth_random_unit(seed));
}

static uint32_t choose_section(struct bth_level_search *search, const struct bth_cluster *group,
                               uint32_t count, int64_t level)
{
    const struct bth_problem *p = search->problem;
    const double tightness = search->style.tightness / (double)search->capacity;
    uint32_t chosen = group->first;
    double most = -1;

    for (uint32_t s = group->first; s < group->end; s++)
        search->columns[s].candidates = 0;
    for (uint32_t k = group->count - count; k < group->count; k++) {
        const struct bth_item *item = &p->items[group->items[k]];

        for (uint32_t s = item->first; s < item->end; s++)
            search->columns[s].candidates++;
        search->effort->work += item->end - item->first;
    }
    for (uint32_t s = group->first; s < group->end; s++) {
        const struct bth_column *column = &search->columns[s];

        if (column->candidates == 0)
            continue;
        const int64_t slack = column->ceiling - level - column->load;
        const double ways = column->candidates + (search->style.counts_waste && slack > 0);
        const double urgency =
            column->failures / (ways * ways * ways * (1 + tightness * (double)slack));
        if (urgency > most) {
            most = urgency;
            chosen = s;
        }
    }
    return chosen;
}

/* 1 for a wall beside the item, and 3 if the item's top is level with it. */
static int edge_worth(const struct bth_level_search *search, const struct bth_cluster *group,
                      uint32_t beside, int64_t top)
{
    if (beside < group->first || beside >= group->end)
        return 1;
    if (search->columns[beside].candidates > 0)
        return 0;
    for (uint32_t k = group->count; k-- > 0 && search->standings[group->items[k]].floor <= top;) {
        const struct bth_item *item = &search->problem->items[group->items[k]];

        if (beside - item->first < item->end - item->first)
            return search->standings[group->items[k]].floor == top ? 3 : 1;
    }
    return 1;
}

static double worth(const struct bth_level_search *search, const struct bth_cluster *group,
                    uint32_t index, int64_t level)
{
    const struct bth_item *item = &search->problem->items[index];
    const int64_t top = level + search->bytes[item->first_piece];
    int64_t load = 0;

    for (uint32_t s = item->first; search->style.heavy_first && s < item->end; s++)
        load = BTH_MAX(load, search->columns[s].load);
    return search->priorities[index] + 1e3 * (double)load / (double)search->capacity +
           search->style.snugness * (edge_worth(search, group, item->first - 1, top) +
                                     edge_worth(search, group, item->end, top));
}

uint32_t bth_level_choose(struct bth_level_search *search, const struct bth_cluster *group,
                          uint32_t count, int64_t level)
{
    const uint32_t section = choose_section(search, group, count, level);
    uint32_t chosen = 0;
    double most = -INFINITY;

    for (uint32_t k = group->count - count; k < group->count; k++) {
        const uint32_t index = group->items[k];
        const struct bth_item *item = &search->problem->items[index];

        if (item->pin != BTH_UNPLACED)
            return index;
        const double value = item->first <= section && section < item->end
                                 ? worth(search, group, index, level)
                                 : (double)-INFINITY;
        if (value > most) {
            most = value;
            chosen = index;
        }
    }
    return chosen;
}
