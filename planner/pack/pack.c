/* Runs the skyline with many priorities and keeps the best result.
 *
 * The first tries mix the logarithms of an item's duration and size in fixed shares. Later ones
 * alternate between fresh mixes and changes to the best one so far, in which the items that ended
 * near the top move up. Where one arena may not hold everything, each is filled in turn so that
 * its height and the bound of what is left are least together.
 */
#include "planner/pack/pack.h"

#include "base/checked.h"
#include "base/clock.h"
#include "base/random.h"
#include "planner/pack/skyline.h"

#include <math.h>

#define FIXED_WORK 3000000 /* items placed over all tries: about a second */
#define FIXED_MIXES 12
#define TRY_COST 16 /* what a try costs besides its items, in items */

struct attempt {
    double *priorities;
    uint64_t *offsets;
    uint64_t cap;
    uint64_t height;
    uint64_t cost; /* the height, plus the bound of the unplaced items */
    size_t unplaced;
};

struct search {
    struct bth_sections sections;
    struct bth_skyline *skyline;
    uint64_t bound;
    uint64_t least_cap; /* under which the largest item, and every pinned one, still fits */
    uint64_t max_cap;
    uint64_t seed;
    struct attempt best;
    struct attempt next;
};

/* When to stop trying. */
struct allowance {
    size_t work;
    double deadline; /* 0: none; then `work` counts */
};

static void mix_priorities(struct search *s, size_t round)
{
    const bool fixed = round < FIXED_MIXES;
    const double unit = bth_random_unit(&s->seed);
    const double share = fixed ? (double)(round * round) / 32 + 1e-6 : 2 * unit * unit;

    for (size_t i = 0; i < s->sections.item_count; i++) {
        const struct bth_item *item = &s->sections.items[i];
        const double duration = round % 2 == round / 4 % 2
                                    ? (double)item->buffer->upper - (double)item->buffer->lower
                                    : (double)(item->end - item->first);

        s->next.priorities[i] = log(duration) + share * log((double)item->buffer->size) +
                                (fixed ? 0 : 0.1 * bth_random_unit(&s->seed));
    }
}

static void adjust_priorities(struct search *s)
{
    const double sections = (double)s->sections.count;
    const double boost = 2 * bth_random_unit(&s->seed);
    const double from = sections * bth_random_unit(&s->seed);
    const double width = bth_random_unit(&s->seed);
    const double to = from + 1 + sections * width * width / 4;
    const uint64_t high = s->bound + (s->best.cost - s->bound) / 2;

    for (size_t i = 0; i < s->sections.item_count; i++) {
        const struct bth_item *item = &s->sections.items[i];
        const uint64_t offset = s->best.offsets[i];
        const double chance = bth_random_unit(&s->seed);
        double change = 0;

        if ((offset == BTH_UNPLACED || offset + item->buffer->size > high) && chance < 0.5)
            change = boost * 2 * chance;
        else if ((double)item->first < to && (double)item->end > from && chance < 0.1)
            change = 4 * (chance - 0.05);
        s->next.priorities[i] = s->best.priorities[i] + change;
    }
}

/* A cap below the limit helps where the limit would only let in a few items at a high price. */
static uint64_t choose_cap(struct search *s, size_t round)
{
    if (s->best.unplaced == 0 || round % 3 == 0)
        return s->max_cap;
    if (round >= FIXED_MIXES && round % 3 == 1)
        return s->best.cap;
    return s->least_cap +
           (round % 2 ? bth_random_next(&s->seed) % (s->max_cap - s->least_cap + 1) : 0);
}

static void try_once(struct search *s, size_t round)
{
    struct attempt *next = &s->next;

    if (round < FIXED_MIXES || round % 4 == 0)
        mix_priorities(s, round);
    else
        adjust_priorities(s);
    next->cap = choose_cap(s, round);
    next->height = bth_skyline_fill(s->skyline, next->priorities, next->cap, next->offsets);
    next->unplaced = 0;
    for (size_t i = 0; i < s->sections.item_count; i++)
        next->unplaced += next->offsets[i] == BTH_UNPLACED;
    next->cost =
        next->height + (next->unplaced ? bth_sections_peak(&s->sections, next->offsets) : 0);
    if (next->cost < s->best.cost ||
        (next->cost == s->best.cost && next->unplaced <= s->best.unplaced)) {
        const struct attempt loser = s->best;

        s->best = *next;
        *next = loser;
    }
}

static enum berth_status prepare(struct search *s, struct bth_buffer *const *buffers, size_t count,
                                 struct bth_region *region, struct berth_error *error)
{
    BTH_TRY(bth_sections_create(buffers, count, region, &s->sections, error));
    BTH_TRY(bth_skyline_create(&s->sections, region, &s->skyline, error));
    BTH_NEW(s->best.priorities, region, count, error);
    BTH_NEW(s->next.priorities, region, count, error);
    BTH_NEW(s->best.offsets, region, count, error);
    BTH_NEW(s->next.offsets, region, count, error);
    for (size_t i = 0; i < count; i++)
        s->least_cap =
            BTH_MAX(s->least_cap, buffers[i]->size + (buffers[i]->pinned ? buffers[i]->offset : 0));
    if (s->least_cap > s->max_cap)
        return BTH_FAIL(error, BERTH_DOES_NOT_FIT,
                        "a buffer ends at %" PRIu64 ", above the limit of %" PRIu64, s->least_cap,
                        s->max_cap);
    s->bound = BTH_MAX(bth_sections_peak(&s->sections, NULL), s->least_cap);
    s->best.cost = UINT64_MAX;
    return BERTH_OK;
}

/* Takes from the allowance a share that leaves enough for the arenas still to come. */
static void improve(struct search *s, struct allowance *allowance)
{
    const uint64_t arenas = s->bound / s->max_cap + 1;
    const size_t reserve = allowance->work - (size_t)(allowance->work / arenas);
    const double start = bth_clock_seconds();
    const double deadline = start + (allowance->deadline - start) / (double)arenas;
    size_t round = 0;

    do {
        try_once(s, round++);
        allowance->work -= BTH_MIN(allowance->work, s->sections.item_count + TRY_COST);
    } while (s->best.cost > s->bound && (allowance->deadline > 0 ? bth_clock_seconds() < deadline
                                                                 : allowance->work > reserve));
}

/* Moves what it places out of `rest`. */
static void take_best(const struct search *s, size_t arena, struct bth_buffer **rest, size_t *count)
{
    *count = 0;
    for (size_t i = 0; i < s->sections.item_count; i++) {
        struct bth_buffer *buffer = s->sections.items[i].buffer;

        buffer->arena = arena;
        buffer->offset = s->best.offsets[i];
        if (buffer->offset == BTH_UNPLACED)
            rest[(*count)++] = buffer;
    }
}

/* Every height, and every height plus a bound, is at most this sum. */
static enum berth_status check_total(const struct bth_buffer *buffers, size_t count,
                                     struct berth_error *error)
{
    uint64_t total = 0;
    uint64_t highest_pin = 0;
    bool overflow = false;

    for (size_t i = 0; i < count; i++) {
        total = bth_size_add(total, buffers[i].size, &overflow);
        if (buffers[i].pinned)
            highest_pin = BTH_MAX(highest_pin, buffers[i].offset);
    }
    bth_size_add(total, highest_pin, &overflow);
    return overflow ? BTH_BAD(error, "the sum of the sizes overflows") : BERTH_OK;
}

enum berth_status bth_pack(struct bth_buffer *buffers, size_t count,
                           const struct bth_pack_options *options, struct bth_region *region,
                           struct bth_packing *out_packing, struct berth_error *error)
{
    const double limit = options->time_limit_seconds;
    struct allowance allowance = {FIXED_WORK, limit > 0 ? bth_clock_seconds() + limit : 0};
    struct bth_packing *packing = out_packing;
    struct bth_buffer **rest = NULL;

    *packing = (struct bth_packing){0};
    BTH_TRY(check_total(buffers, count, error));
    BTH_NEW(rest, region, count, error);
    for (size_t i = 0; i < count; i++)
        rest[i] = &buffers[i];
    while (count > 0) {
        struct search s = {.max_cap =
                               options->max_arena_bytes ? options->max_arena_bytes : BTH_SIZE_MAX};
        struct bth_region scratch = {0};
        const enum berth_status status = prepare(&s, rest, count, &scratch, error);

        if (status == BERTH_OK) {
            improve(&s, &allowance);
            take_best(&s, packing->arena_count, rest, &count);
        }
        bth_region_free(&scratch);
        BTH_TRY(status);
        if (packing->arena_count == 0)
            packing->lower_bound_bytes = s.bound;
        packing->total_bytes += s.best.height;
        BTH_PUSH(packing->heights, packing->arena_count, s.best.height, region, error);
    }
    return BERTH_OK;
}
