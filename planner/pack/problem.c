#include "planner/pack/problem.h"

#include "base/checked.h"
#include "base/gcd.h"

#include <stdlib.h>

#define MAX_PIECES (UINT32_C(1) << 30)

/* A piece in steps. */
struct stretch {
    int64_t lower;
    int64_t upper;
    uint64_t low;
    uint64_t high;
};

struct event {
    int64_t step;
    uint32_t piece;
    uint32_t starts;
};

/* Even indices are the stretches around the gaps, and odd ones the gaps. False if it is empty. */
static bool stretch_of(const struct berth_lifetime *b, size_t index, struct stretch *out_stretch)
{
    const size_t gap = index / 2;

    if (index % 2)
        *out_stretch = (struct stretch){b->gaps[gap].lower, b->gaps[gap].upper,
                                        b->gaps[gap].window_lower, b->gaps[gap].window_upper};
    else
        *out_stretch =
            (struct stretch){gap > 0 ? b->gaps[gap - 1].upper : b->lower,
                             gap < b->gap_count ? b->gaps[gap].lower : b->upper, 0, b->size};
    return out_stretch->lower < out_stretch->upper && out_stretch->low < out_stretch->high;
}

/* What ends at a step comes before what starts there. */
static int by_step(const void *left, const void *right)
{
    const struct event *a = left;
    const struct event *b = right;

    if (a->step != b->step)
        return BTH_COMPARE(a->step, b->step);
    return a->starts != b->starts ? BTH_COMPARE(a->starts, b->starts)
                                  : BTH_COMPARE(a->piece, b->piece);
}

/* Equal buffers differ only by their place in the list, so its order hardly changes the result. */
static int by_first(const void *left, const void *right)
{
    const struct bth_item *a = left;
    const struct bth_item *b = right;

    if (a->first != b->first)
        return BTH_COMPARE(a->first, b->first);
    if (a->end != b->end)
        return BTH_COMPARE(b->end, a->end);
    return a->size != b->size ? BTH_COMPARE(b->size, a->size)
                              : BTH_COMPARE(a->first_piece, b->first_piece);
}

static void add_buffer(struct bth_problem *p, const struct berth_lifetime *b, struct event *events)
{
    struct bth_item item = {.first_piece = p->piece_count,
                            .size = b->size,
                            .alignment = b->alignment,
                            .pin = b->has_offset ? b->offset : BTH_UNPLACED,
                            .buffer = b};
    struct stretch stretch;

    p->bound = BTH_MAX(p->bound, b->offset + b->size);
    p->grain = bth_gcd(b->offset, bth_gcd(b->size, p->grain));
    for (size_t i = 0; i <= 2 * b->gap_count; i++) {
        if (!stretch_of(b, i, &stretch))
            continue;
        events[2 * (size_t)p->piece_count] = (struct event){stretch.lower, p->piece_count, true};
        events[2 * (size_t)p->piece_count + 1] =
            (struct event){stretch.upper, p->piece_count, false};
        p->pieces[p->piece_count++] = (struct bth_piece){.low = stretch.low, .high = stretch.high};
        p->grain = bth_gcd(stretch.low, bth_gcd(stretch.high, p->grain));
        p->has_raised_windows |= stretch.low > 0;
        item.piece_count++;
    }
    p->has_gaps |= item.piece_count > 1 && !b->has_offset;
    if (item.piece_count > 0) {
        p->items[p->item_count++] = item;
        p->padding = bth_gcd(b->alignment, p->padding);
    }
}

/* A section is a run of starts and the run of ends after it. */
static void cut_sections(struct bth_problem *p, struct event *events)
{
    const size_t count = 2 * (size_t)p->piece_count;

    qsort(events, count, sizeof *events, by_step);
    for (size_t i = 0; i < count; i++) {
        if (events[i].starts) {
            p->section_count += i == 0 || !events[i - 1].starts;
            p->pieces[events[i].piece].first = p->section_count - 1;
        } else {
            p->pieces[events[i].piece].end = p->section_count;
        }
    }
    for (struct bth_item *item = p->items; item < p->items + p->item_count; item++) {
        item->first = p->pieces[item->first_piece].first;
        item->end = p->pieces[item->first_piece + item->piece_count - 1].end;
    }
    qsort(p->items, p->item_count, sizeof *p->items, by_first);
    for (uint32_t i = 0; i < p->item_count; i++)
        for (uint32_t j = 0; j < p->items[i].piece_count; j++)
            p->pieces[p->items[i].first_piece + j].item = i;
}

/* An alignment that divides the grain changes nothing, and any other must be a multiple of it. */
static void find_grain(struct bth_problem *p)
{
    for (uint64_t before = 0; p->grain != before;) {
        before = p->grain;
        for (uint32_t i = 0; i < p->item_count; i++)
            if (p->grain % p->items[i].alignment != 0)
                p->grain = bth_gcd(p->grain, p->items[i].alignment);
    }
    p->grain = BTH_MAX(p->grain, 1);
    p->padding = p->has_raised_windows ? 1 : BTH_MAX(p->padding, 1);
}

/* The topmost piece of a section needs no padding. False if a load overflows. `ending` is room for
 * a number for each section. */
static bool find_bound(struct bth_problem *p, uint64_t *ending)
{
    uint64_t spared = 0;
    uint64_t load = 0;
    bool overflow = false;

    for (uint32_t s = 0; s < p->section_count; s++)
        p->loads[s] = ending[s] = 0;
    p->peak = 0;
    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++) {
        p->loads[piece->first] =
            bth_size_add(p->loads[piece->first], bth_padded_bytes(p, piece), &overflow);
        ending[piece->end - 1] += bth_padded_bytes(p, piece);
    }
    for (uint32_t s = 0; s < p->section_count; s++) {
        load = p->loads[s] = bth_size_add(load, p->loads[s], &overflow);
        p->peak = load > p->loads[p->peak] ? s : p->peak;
        load -= ending[s];
    }
    if (overflow)
        return false;
    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++)
        if (piece->first <= p->peak && p->peak < piece->end)
            spared = BTH_MAX(spared, bth_padded_bytes(p, piece) - (piece->high - piece->low));
    p->bound = BTH_MAX(p->bound, p->loads[p->peak] - spared);
    return true;
}

static enum berth_status find_heaviest(const struct bth_problem *p, struct berth_error *error)
{
    const size_t leaves = p->section_count;
    uint64_t *tree = NULL;

    BTH_KEEP(tree, calloc(2 * leaves + 1, sizeof *tree), error);
    for (size_t node = 2 * leaves; node-- > 1;)
        tree[node] =
            node >= leaves ? p->loads[node - leaves] : BTH_MAX(tree[2 * node], tree[2 * node + 1]);
    for (struct bth_item *item = p->items; item < p->items + p->item_count; item++)
        for (size_t left = leaves + item->first, right = leaves + item->end; left < right;
             left = (left + 1) / 2, right /= 2)
            item->heaviest = BTH_MAX(item->heaviest, BTH_MAX(tree[left], tree[right - 1]));
    free(tree);
    return BERTH_OK;
}

enum berth_status bth_problem_create(const struct berth_lifetime *const *buffers, size_t count,
                                     struct bth_region *region, struct bth_problem *out_problem,
                                     struct berth_error *error)
{
    struct bth_problem *p = out_problem;
    struct event *events = NULL;
    uint64_t *ending = NULL;
    size_t most_pieces = 0;

    *p = (struct bth_problem){0};
    for (size_t i = 0; i < count; i++)
        most_pieces += 2 * buffers[i]->gap_count + 1;
    if (most_pieces > MAX_PIECES)
        return BTH_FAIL(error, BERTH_UNSUPPORTED,
                        "more than 2^30 buffers and gaps are unsupported");
    BTH_NEW(p->items, region, count, error);
    BTH_NEW(p->pieces, region, most_pieces, error);
    BTH_KEEP(events, calloc(2 * most_pieces + 1, sizeof *events), error);
    for (size_t i = 0; i < count; i++)
        add_buffer(p, buffers[i], events);
    cut_sections(p, events);
    free(events);
    BTH_NEW(p->first_item, region, (size_t)p->section_count + 1, error);
    for (uint32_t section = 0, item = 0; section <= p->section_count; section++) {
        while (item < p->item_count && p->items[item].first < section)
            item++;
        p->first_item[section] = item;
    }
    find_grain(p);
    BTH_NEW(p->loads, region, (size_t)p->section_count + 1, error);
    BTH_NEW(ending, region, p->section_count, error);
    bool fits = find_bound(p, ending);
    if (!fits && p->padding > 1) { /* the topmost piece's padding may be all that overflows */
        p->padding = 1;
        fits = find_bound(p, ending);
    }
    if (!fits)
        return BTH_BAD(error, "the bytes that are live together overflow: the limit is 2^63 - 1");
    return find_heaviest(p, error);
}

uint64_t bth_problem_height(const struct bth_problem *problem, const uint64_t *offsets)
{
    uint64_t height = 0;

    for (uint32_t i = 0; i < problem->item_count; i++)
        height = BTH_MAX(height, offsets[i] + problem->items[i].size);
    return height;
}
