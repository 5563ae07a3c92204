/* The first passes have fixed recipes: they mix the logarithms of an item's duration and size, and
 * favour the fullest sections in one of two ways. Later ones try a fresh recipe half the time, and
 * otherwise change the best so far: the items that ended near the top move up in priority, and
 * those in a random stretch of time are stirred. */
#include "planner/pack/climb.h"

#include "base/checked.h"
#include "base/random.h"
#include "planner/pack/first_fit.h"

#include <math.h>
#include <string.h>

#define ITEM_WORK 30
#define CROWDED_ITEMS 20000
#define FEW_PASSES_ITEMS 100000
#define SHARP_PASS 2
#define BAND_WORK 20 /* for each item too */

struct recipe {
    double size_share;
    struct bth_weighing weighing;
    /* Without weighing: */
    double pull;       /* on the items that reach the fullest sections */
    bool counts_steps; /* for a duration, and not sections */
};

static const struct recipe recipes[BTH_FIXED_MIXES] = {
    {0, {30, 1}},
    {0, {100, 16, 0.3}},
    {0.3, {30, 1}},
    {0, {180, 16, 0.25}},
    {0.5, .pull = 30, true},
    {0, {100, 1}},
    {0.03},
    {0, .pull = 30, true},
    {1, {100, 8}},
    {2, .pull = 100, true},
    {0.1, .pull = 300},
    {4, .counts_steps = true},
};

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
    BTH_TRY(bth_balance_create(problem, region, &out_climber->balance, error));
    for (uint32_t i = 0; i < problem->item_count; i++)
        out_climber->mean_size += (double)problem->items[i].size / problem->item_count;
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
        from->is_first_fit,
        from->weighing,
        memcpy(to->priorities, from->priorities, problem->item_count * sizeof *to->priorities),
        memcpy(to->offsets, from->offsets, problem->item_count * sizeof *to->offsets),
        from->height,
        from->cost,
        from->excess,
        from->unplaced};
}

/* Among very many items, the fullest sections differ from the rest by little. Such a problem gets
 * few passes, so a recipe that tells them apart comes early. */
static struct recipe fixed_recipe(const struct bth_problem *problem, size_t pass)
{
    if (problem->item_count <= FEW_PASSES_ITEMS || pass < SHARP_PASS)
        return recipes[pass];
    return pass == SHARP_PASS ? (struct recipe){0, {400, 24, 0.4}} : recipes[pass - 1];
}

static struct recipe draw_recipe(uint64_t *seed)
{
    const double unit = bth_random_unit(seed);
    struct recipe recipe = {2 * unit * unit};

    if (bth_random_unit(seed) < 0.6) {
        recipe.size_share *= bth_random_unit(seed) < 0.3;
        recipe.weighing.sharpness = 20 * pow(12, bth_random_unit(seed));
        recipe.weighing.bands = recipe.weighing.sharpness < 40 ? 1 : 16;
        recipe.weighing.thrift = 0.4 * bth_random_unit(seed);
    } else {
        recipe.pull = bth_random_unit(seed) < 0.5 ? 0 : pow(1000, bth_random_unit(seed));
        recipe.counts_steps = bth_random_unit(seed) < 0.5;
    }
    return recipe;
}

/* For a large problem, or a wide repair: its fullest sections differ from the rest by little. */
static struct recipe draw_sharp_recipe(uint64_t *seed)
{
    const double sharpness = 150 * pow(5, bth_random_unit(seed));

    return (struct recipe){0, {sharpness, 32, 0.25 + 0.3 * bth_random_unit(seed)}};
}

static struct recipe choose_recipe(struct bth_climber *c, size_t pass)
{
    if (pass < BTH_FIXED_MIXES)
        return fixed_recipe(c->problem, pass);
    if (c->problem->item_count > CROWDED_ITEMS && bth_random_unit(&c->seed) < 0.6)
        return draw_sharp_recipe(&c->seed);
    return draw_recipe(&c->seed);
}

static void mix_priorities(struct bth_climber *c, size_t pass)
{
    const struct bth_problem *p = c->problem;
    const bool fixed = pass < BTH_FIXED_MIXES;
    const struct recipe recipe = choose_recipe(c, pass);
    const double weight = recipe.pull / (double)p->loads[p->peak];

    c->next.is_first_fit = false;
    c->next.weighing = recipe.weighing;
    for (uint32_t i = 0; i < p->item_count; i++) {
        const struct bth_item *item = &p->items[i];
        double priority = (recipe.size_share + 1e-4) * log((double)item->size);

        if (recipe.weighing.sharpness <= 0)
            priority += log((double)(recipe.counts_steps ? bth_item_steps(item)
                                                         : item->end - item->first)) -
                        weight * (double)(p->loads[p->peak] - item->heaviest) +
                        (fixed ? 0 : 0.1 * bth_random_unit(&c->seed));
        c->next.priorities[i] = (float)priority;
    }
}

/* A very large problem gets only a few passes. If thrift has won, they all vary that recipe. */
static bool stays_with_thrift(const struct bth_climber *c)
{
    return c->problem->item_count > FEW_PASSES_ITEMS && c->best.weighing.thrift > 0;
}

static void vary_weighing(struct bth_climber *c)
{
    memcpy(c->next.priorities, c->best.priorities,
           c->problem->item_count * sizeof *c->next.priorities);
    c->next.is_first_fit = false;
    c->next.weighing = c->best.weighing;
    c->next.weighing.sharpness *= 0.7 + bth_random_unit(&c->seed);
    c->next.weighing.thrift *= 0.8 + 0.6 * bth_random_unit(&c->seed);
}

/* First fit does best with the large items of the fullest sections first. */
static void mix_for_first_fit(struct bth_climber *c)
{
    const struct bth_problem *p = c->problem;
    const double duration_share = bth_random_unit(&c->seed) * bth_random_unit(&c->seed);
    const double weight = pow(30, bth_random_unit(&c->seed)) / (double)p->loads[p->peak];
    const double noise = bth_random_unit(&c->seed);

    c->next.is_first_fit = true;
    for (uint32_t i = 0; i < p->item_count; i++) {
        const struct bth_item *item = &p->items[i];

        c->next.priorities[i] =
            (float)(log((double)item->size) + duration_share * log(item->end - item->first) +
                    weight * (double)item->heaviest + noise * bth_random_unit(&c->seed));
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

    c->next.is_first_fit = c->best.is_first_fit;
    c->next.weighing = c->best.weighing;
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

static void run_skyline(struct bth_climber *c, uint64_t cap, struct bth_effort *effort)
{
    const struct bth_problem *p = c->problem;
    struct bth_attempt *next = &c->next;
    const struct bth_weighing weighing = next->weighing;
    const bool weighs = weighing.sharpness > 0;
    struct bth_preference preference = {next->priorities};
    uint64_t level = 0;
    uint32_t band = 0;

    if (weighs) {
        preference = (struct bth_preference){c->balance.priorities, c->balance.marks, -INFINITY,
                                             weighing.thrift * c->mean_size};
        for (uint32_t i = 0; i < p->item_count; i++)
            preference.most_bias = BTH_MAX(preference.most_bias, next->priorities[i]);
    }
    bth_skyline_start(c->skyline, cap, next->offsets);
    do {
        if (weighs) {
            bth_balance_weigh(&c->balance, next->offsets, level, weighing.sharpness,
                              next->priorities);
            effort->work += (uint64_t)BAND_WORK * p->piece_count;
        }
        level = ++band < weighing.bands ? level + p->loads[p->peak] / weighing.bands : UINT64_MAX;
    } while (bth_skyline_rise(c->skyline, &preference, level, effort));
    next->height = bth_skyline_height(c->skyline);
}

/* False if it did not finish, for whatever reason. */
static bool run_first_fit(struct bth_climber *c, struct bth_effort *effort)
{
    struct bth_region region = {0};
    uint64_t *offsets = NULL;
    const bool finished = bth_first_fit(c->problem, c->next.priorities, UINT64_MAX, effort, &region,
                                        &offsets, NULL) == BERTH_OK &&
                          offsets;

    if (finished) {
        memcpy(c->next.offsets, offsets, c->problem->item_count * sizeof *offsets);
        c->next.height = bth_problem_height(c->problem, offsets);
    }
    bth_region_free(&region);
    return finished;
}

bool bth_climb(struct bth_climber *climber, size_t pass, uint64_t goal, uint64_t cap,
               struct bth_effort *effort)
{
    const struct bth_problem *p = climber->problem;
    struct bth_attempt *next = &climber->next;

    if (stays_with_thrift(climber))
        vary_weighing(climber);
    else if (pass >= BTH_FIXED_MIXES && climber->best.cost < UINT64_MAX &&
             bth_random_unit(&climber->seed) < 0.5)
        adjust_priorities(climber, goal);
    else if (climber->uses_gaps)
        mix_for_first_fit(climber);
    else
        mix_priorities(climber, pass);
    if (!next->is_first_fit)
        run_skyline(climber, cap, effort);
    const bool finished = !next->is_first_fit || run_first_fit(climber, effort);
    if (!bth_effort_spend(effort, (uint64_t)ITEM_WORK * p->item_count) || !finished)
        return false;
    next->unplaced = 0;
    next->excess = 0;
    for (uint32_t i = 0; i < p->item_count; i++) {
        if (next->offsets[i] == BTH_UNPLACED)
            next->unplaced++;
        else if (next->offsets[i] + p->items[i].size > goal)
            next->excess += (double)(next->offsets[i] + p->items[i].size - goal);
    }
    next->cost =
        next->height +
        (next->unplaced ? bth_balance_count(&climber->balance, next->offsets, UINT64_MAX) : 0);
    if (!is_no_worse(next, &climber->best))
        return false;
    const struct bth_attempt loser = climber->best;
    climber->best = *next;
    *next = loser;
    return true;
}
