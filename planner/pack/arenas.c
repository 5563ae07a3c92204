/* What fits one arena goes to the solver. Otherwise the skyline fills an arena such that its height
 * and the bound of what is left are least together, and the rest is packed in the same way. */
#include "planner/pack/arenas.h"

#include "base/checked.h"
#include "base/clock.h"
#include "base/random.h"
#include "planner/pack/climb.h"
#include "planner/pack/solve.h"

#define FREE_PASSES 12
#define PLAN_WORK 200000000 /* a plan packs several drafts, and should take less than a second */
#define PLAN_WORK_PER_BUFFER 50000

struct filling {
    const struct berth_lifetime *buffers;
    const struct berth_lifetime **rest;
    size_t rest_count;
    uint64_t largest;
    struct bth_limits limits; /* what is left of them */
    struct bth_arenas *result;
    struct bth_region *region;
    struct berth_error *error;
};

/* A share that leaves as much for each of the others. */
static struct bth_limits share_of(const struct bth_limits *limits, uint64_t shares)
{
    struct bth_limits share = *limits;
    const double now = bth_clock_seconds();

    share.work /= shares;
    if (share.deadline > now)
        share.deadline = now + (share.deadline - now) / (double)shares;
    return share;
}

/* A cap below the limit helps where the limit would only let in a few items at a high price. */
static uint64_t choose_cap(struct bth_climber *climber, size_t pass, uint64_t best_cap,
                           uint64_t least, uint64_t largest)
{
    if (pass % 3 == 0)
        return largest;
    if (pass >= FREE_PASSES && pass % 3 == 1)
        return best_cap;
    return least + (pass % 2 ? bth_random_next(&climber->seed) % (largest - least + 1) : 0);
}

static enum berth_status fill_partly(struct filling *f, const struct bth_problem *problem,
                                     struct bth_region *scratch, struct bth_solution *out_solution)
{
    const struct bth_limits limits = share_of(&f->limits, problem->bound / f->largest + 2);
    struct bth_effort effort = {0};
    struct bth_climber climber;
    uint64_t best_cap = f->largest;
    uint64_t least = 0;
    size_t pass = 0;

    BTH_TRY(bth_climber_create(problem, 0, scratch, &climber, f->error));
    for (uint32_t i = 0; i < problem->item_count; i++)
        least = BTH_MAX(least, problem->items[i].size);
    do {
        const uint64_t cap = choose_cap(&climber, pass, best_cap, least, f->largest);

        if (bth_climb(&climber, pass++, problem->bound, cap, &effort))
            best_cap = cap;
    } while (climber.best.cost > problem->bound && !bth_limits_reached(&limits) &&
             effort.work < limits.work);
    *out_solution =
        (struct bth_solution){climber.best.offsets, climber.best.height, .work = effort.work};
    return BERTH_OK;
}

/* Moves what it places out of the rest. */
static enum berth_status fill_next(struct filling *f, struct bth_region *scratch)
{
    struct bth_arenas *result = f->result;
    struct bth_solution solution = {.height = UINT64_MAX};
    struct bth_problem problem;

    BTH_TRY(bth_problem_create(f->rest, f->rest_count, scratch, &problem, f->error));
    if (problem.bound <= f->largest) {
        const struct bth_limits limits =
            share_of(&f->limits, problem.bound > f->largest / 2 ? 2 : 1);

        BTH_TRY(bth_solve(&problem, (struct bth_wish){f->largest, true}, &limits, scratch,
                          &solution, f->error));
        f->limits.work -= BTH_MIN(f->limits.work, solution.work);
    }
    if (result->count == 0)
        result->bound =
            BTH_MAX(solution.bound, problem.bound); /* arenas could be stacked into one */
    if (solution.height > f->largest) {
        BTH_TRY(fill_partly(f, &problem, scratch, &solution));
        f->limits.work -= BTH_MIN(f->limits.work, solution.work);
    }
    f->rest_count = 0;
    for (uint32_t i = 0; i < problem.item_count; i++) {
        const struct berth_lifetime *buffer = problem.items[i].buffer;

        result->arenas[buffer - f->buffers] = result->count;
        result->offsets[buffer - f->buffers] = solution.offsets[i];
        if (solution.offsets[i] == BTH_UNPLACED)
            f->rest[f->rest_count++] = buffer;
    }
    BTH_PUSH(result->heights, result->count, solution.height, f->region, f->error);
    return BERTH_OK;
}

enum berth_status bth_pack_arenas(const struct berth_lifetime *buffers, size_t count,
                                  uint64_t largest, const struct bth_limits *limits,
                                  struct bth_region *region, struct bth_arenas *out_arenas,
                                  struct berth_error *error)
{
    struct filling f = {buffers, NULL, count, largest, *limits, out_arenas, region, error};

    *out_arenas = (struct bth_arenas){0};
    if (bth_limits_are_fixed(limits))
        f.limits.work = BTH_MIN(limits->work, PLAN_WORK + (uint64_t)PLAN_WORK_PER_BUFFER * count);
    BTH_NEW(out_arenas->arenas, region, count, error);
    BTH_NEW(out_arenas->offsets, region, count, error);
    BTH_NEW(f.rest, region, count, error);
    for (size_t i = 0; i < count; i++)
        f.rest[i] = &buffers[i];
    while (f.rest_count > 0) {
        struct bth_region scratch = {0};
        const enum berth_status status = fill_next(&f, &scratch);

        bth_region_free(&scratch);
        BTH_TRY(status);
    }
    return BERTH_OK;
}
