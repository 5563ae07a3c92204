/* Why nothing fits. Mostly the largest buffers of one step say it all. Otherwise the buffers that
 * the search has refuted are left out in ever smaller runs, for as long as the rest is refuted too.
 */
#include "planner/pack/solve.h"

#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

#define TRIAL_WORK 20000000
#define SHRINKING_WORK 500000000

static int larger_first(const void *left, const void *right)
{
    const struct bth_piece *a = left;
    const struct bth_piece *b = right;

    return a->high - a->low != b->high - b->low ? BTH_COMPARE(b->high - b->low, a->high - a->low)
                                                : BTH_COMPARE(a->item, b->item);
}

/* With alignment, it may take all of them, and their padding. */
static enum berth_status name_peak(const struct bth_problem *p, uint64_t capacity,
                                   struct bth_region *region, struct bth_conflict *conflict,
                                   struct berth_error *error)
{
    struct bth_piece *live = NULL;
    size_t count = 0;
    uint64_t bytes = 0;

    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++)
        if (piece->first <= p->peak && p->peak < piece->end)
            BTH_PUSH(live, count, *piece, region, error);
    BTH_NEW(conflict->buffers, region, count, error);
    if (live)
        qsort(live, count, sizeof *live, larger_first);
    for (; conflict->count < count && bytes <= capacity; conflict->count++) {
        conflict->buffers[conflict->count] = p->items[live[conflict->count].item].buffer;
        bytes += live[conflict->count].high - live[conflict->count].low;
    }
    conflict->at_once = bytes > capacity;
    return BERTH_OK;
}

struct shrinking {
    uint64_t capacity;
    struct bth_limits limits; /* of one trial */
    uint64_t work_left;
    struct berth_error *error;
};

static enum berth_status refute(struct shrinking *s, const struct berth_lifetime **buffers,
                                size_t count, struct bth_region *region, bool *out_refuted)
{
    struct bth_problem problem;
    struct bth_solution solution;

    BTH_TRY(bth_problem_create(buffers, count, region, &problem, s->error));
    BTH_TRY(bth_solve(&problem, (struct bth_wish){s->capacity}, &s->limits, region, &solution,
                      s->error));
    *out_refuted = solution.bound > s->capacity;
    s->work_left -= BTH_MIN(s->work_left, solution.work + 300 * count);
    return BERTH_OK;
}

static enum berth_status shrink(struct shrinking *s, struct bth_conflict *conflict,
                                struct bth_region *region)
{
    const struct berth_lifetime **rest = NULL;
    const size_t size = sizeof(const struct berth_lifetime *);

    BTH_NEW(rest, region, conflict->count, s->error);
    for (size_t run = (conflict->count + 1) / 2; run > 0; run = run > 1 ? (run + 1) / 2 : 0) {
        for (size_t at = 0;
             at < conflict->count && s->work_left > 0 && !bth_limits_cancelled(&s->limits);) {
            const size_t end = BTH_MIN(at + run, conflict->count);
            const size_t count = conflict->count - (end - at);
            struct bth_region scratch = {0};
            bool refuted = false;

            memcpy(rest, conflict->buffers, at * size);
            memcpy(rest + at, conflict->buffers + end, (count - at) * size);
            const enum berth_status status = refute(s, rest, count, &scratch, &refuted);
            bth_region_free(&scratch);
            BTH_TRY(status);
            if (refuted)
                memcpy(conflict->buffers, rest, (conflict->count = count) * size);
            else
                at = end;
        }
    }
    return BERTH_OK;
}

enum berth_status bth_explain(const struct bth_problem *problem,
                              const struct bth_solution *solution, uint64_t capacity,
                              const struct bth_limits *limits, struct bth_region *region,
                              struct bth_conflict *out_conflict, struct berth_error *error)
{
    struct shrinking s = {capacity,
                          {TRIAL_WORK, limits->deadline, limits->threads, limits->cancel},
                          SHRINKING_WORK,
                          error};

    *out_conflict = (struct bth_conflict){0};
    if (problem->bound > capacity) {
        BTH_TRY(name_peak(problem, capacity, region, out_conflict, error));
    } else {
        BTH_NEW(out_conflict->buffers, region, solution->end_proof - solution->first_proof, error);
        for (uint32_t i = solution->first_proof; i < solution->end_proof; i++)
            out_conflict->buffers[out_conflict->count++] = problem->items[i].buffer;
    }
    return out_conflict->at_once ? BERTH_OK : shrink(&s, out_conflict, region);
}
