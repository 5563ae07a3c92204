/* The first passes mix the logarithms of an item's duration and size in fixed shares, and some pull
 * forward the items in the fullest sections. Later ones try a fresh mix now and then, and otherwise
 * change the best so far: the items that ended near the top move up in priority, and those in a
 * random stretch of time are stirred. */
#include "planner/pack/climb.h"

#include "base/checked.h"
#include "base/random.h"

#include <math.h>
#include <string.h>

#define ITEM_WORK 30

enum berth_status bth_attempt_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_attempt *out_attempt, struct berth_error *error)
{
    *out_attempt = (struct bth_attempt){.cost = UINT64_MAX};
    BTH_NEW(out_attempt->priorities, region, problem->item_count, error);
    BTH_NEW(out_attempt->offsets, region, problem->item_count, error);
    return BERTH_OK;
}

enum berth_status bth_climber_create(const struct bth_problem *problem, uint64_t seed,
                                     struct bth_region *region, struct bth_climber *out_climber,
                                     struct berth_error *error)
{
    *out_climber = (struct bth_climber){problem, .seed = seed};
    BTH_TRY(bth_skyline_create(problem, region, &out_climber->skyline, error));
    BTH_NEW(out_climber->changes, region, (size_t)problem->section_count + 1, error);
    BTH_TRY(bth_attempt_create(problem, region, &out_climber->best, error));
    return bth_attempt_create(problem, region, &out_climber->next, error);
}

static bool is_no_worse(const struct bth_attempt *a, const struct bth_attempt *b)
{
    if (a->cost != b->cost)
        return a->cost < b->cost;
    return a->unplaced != b->unplaced ? a->unplaced < b->unplaced : a->excess <= b->excess;
}

void bth_attempt_adopt(const struct bth_problem *problem, struct bth_attempt *to,
                       const struct bth_attempt *from)
{
    if (is_no_worse(to, from))
        return;
    *to = (struct bth_attempt){
        memcpy(to->priorities, from->priorities, problem->item_count * sizeof *to->priorities),
        memcpy(to->offsets, from->offsets, problem->item_count * sizeof *to->offsets),
        from->height,
        from->cost,
        from->excess,
        from->unplaced};
}

static void mix_priorities(struct bth_climber *c, size_t pass)
{
    static const double pulls[BTH_FIXED_MIXES] = {30, 0, 300, 0, 0, 10, 0, 100, 0, 0, 30, 0};
    const bool fixed = pass < BTH_FIXED_MIXES;
    const double unit = bth_random_unit(&c->seed);
    const double share = fixed ? (double)(pass * pass) / 32 + 1e-4 : 2 * unit * unit;
    const double pull = fixed ? pulls[pass] : pass % 8 ? 0 : pow(1000, bth_random_unit(&c->seed));

    const double weight = pull / (double)c->problem->loads[c->problem->peak];
    for (uint32_t i = 0; i < c->problem->item_count; i++) {
        const struct bth_item *item = &c->problem->items[i];
        const uint64_t duration =
            pass % 2 == pass / 4 % 2 ? (uint64_t)item->buffer->upper - (uint64_t)item->buffer->lower
                                     : item->end - item->first;

        c->next.priorities[i] =
            (float)(log((double)duration) + share * log((double)item->size) -
                    weight * (double)(c->problem->loads[c->problem->peak] - item->heaviest) +
                    (fixed ? 0 : 0.1 * bth_random_unit(&c->seed)));
    }
}

static void adjust_priorities(struct bth_climber *c, uint64_t goal)
{
    const double sections = c->problem->section_count;
    const double boost = 2 * bth_random_unit(&c->seed);
    const double from = sections * bth_random_unit(&c->seed);
    const double width = bth_random_unit(&c->seed);
    const double to = from + 1 + sections * width * width / 4;
    const uint64_t high = goal + (BTH_MAX(c->best.cost, goal) - goal) / 2;

    for (uint32_t i = 0; i < c->problem->item_count; i++) {
        const struct bth_item *item = &c->problem->items[i];
        const uint64_t offset = c->best.offsets[i];
        const double chance = bth_random_unit(&c->seed);
        double change = 0;

        if ((offset == BTH_UNPLACED || offset + item->size > high) && chance < 0.5)
            change = boost * 2 * chance;
        else if (item->first < to && item->end > from && chance < 0.1)
            change = 4 * (chance - 0.05);
        c->next.priorities[i] = c->best.priorities[i] + (float)change;
    }
}

static uint64_t unplaced_bound(const struct bth_climber *c)
{
    const struct bth_problem *p = c->problem;
    int64_t load = 0;
    int64_t peak = 0;

    memset(c->changes, 0, ((size_t)p->section_count + 1) * sizeof *c->changes);
    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++) {
        if (c->next.offsets[piece->item] == BTH_UNPLACED) {
            c->changes[piece->first] += (int64_t)(piece->high - piece->low);
            c->changes[piece->end] -= (int64_t)(piece->high - piece->low);
        }
    }
    for (uint32_t s = 0; s < p->section_count; s++) {
        load += c->changes[s];
        peak = BTH_MAX(peak, load);
    }
    return (uint64_t)peak;
}

bool bth_climb(struct bth_climber *climber, size_t pass, uint64_t goal, uint64_t cap,
               struct bth_effort *effort)
{
    const struct bth_problem *p = climber->problem;
    struct bth_attempt *next = &climber->next;

    if (pass < BTH_FIXED_MIXES || pass % 4 == 0 || climber->best.cost == UINT64_MAX)
        mix_priorities(climber, pass);
    else
        adjust_priorities(climber, goal);
    next->height = bth_skyline_fill(climber->skyline, next->priorities, cap, effort, next->offsets);
    if (!bth_effort_spend(effort, (uint64_t)ITEM_WORK * p->item_count))
        return false;
    next->unplaced = 0;
    next->excess = 0;
    for (uint32_t i = 0; i < p->item_count; i++) {
        if (next->offsets[i] == BTH_UNPLACED)
            next->unplaced++;
        else if (next->offsets[i] + p->items[i].size > goal)
            next->excess += (double)(next->offsets[i] + p->items[i].size - goal);
    }
    next->cost = next->height + (next->unplaced ? unplaced_bound(climber) : 0);
    if (!is_no_worse(next, &climber->best))
        return false;
    const struct bth_attempt loser = climber->best;
    climber->best = *next;
    *next = loser;
    return true;
}
