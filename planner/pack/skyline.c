/* The skyline is the top edge of what has been placed. Again and again:
 *
 *  1. Take its lowest valley.
 *  2. Put there the item of highest priority that lies wholly inside it.
 *  3. If there is none, raise the valley to its lower neighbour, which wastes that space.
 *
 * A pinned piece is laid when the skyline reaches its offset, and an item that would run into it
 * waits until then. That is slow with many pins, so a pass that must hurry puts the rest above them
 * all. The result is always valid, but nothing bounds its height.
 */
#include "planner/pack/skyline.h"

#include "base/checked.h"

#include <math.h>
#include <stdlib.h>

#define NONE UINT32_MAX
#define STEP_WORK 100 /* of placing an item or raising a valley, beside the tree */
#define NODE_WORK 4
#define LOOK_EVERY 50000000 /* at whether to give up on the room between pins */
#define PIN_WORK 400000000  /* of one pass, in a search with fixed work */
#define PIN_WORK_PER_ITEM 1000

/* A level stretch of the skyline, kept at its first section. */
struct segment {
    uint32_t end; /* 0: no segment starts here */
    uint32_t previous;
    uint64_t height;
};

struct valley {
    uint64_t height;
    uint32_t first;
};

/* A node of the tournament over the items that are still to be placed. */
struct match {
    float priority; /* of the best; -INFINITY if there are none */
    uint32_t best;
    uint32_t best_end;
    uint32_t least_end;
};

struct pin {
    uint64_t bottom;
    uint64_t top;
    uint32_t first;
    uint32_t end;
    uint32_t waiting; /* the head of a list of items, through `next_waiting` */
};

struct bth_skyline {
    const struct bth_item *items;
    uint32_t item_count;
    uint32_t section_count;
    uint32_t *first_item; /* by section: the first item that starts there or later */
    struct segment *segments;
    struct valley *heap; /* entries that no longer match a segment are skipped */
    size_t heap_count;
    struct match *tree;
    size_t leaf_count;
    struct pin *pins; /* by bottom, and then by first */
    size_t pin_count;
    size_t pins_laid;
    uint32_t last_laid; /* a segment at or before the last pin that was laid */
    uint32_t *next_waiting;
    const float *priorities;
    uint64_t work;
};

static bool is_lower(struct valley a, struct valley b)
{
    return a.height != b.height ? a.height < b.height : a.first < b.first;
}

static void push(struct bth_skyline *s, uint32_t first)
{
    const struct valley valley = {s->segments[first].height, first};
    size_t at = s->heap_count++;

    for (; at > 0 && is_lower(valley, s->heap[(at - 1) / 2]); at = (at - 1) / 2)
        s->heap[at] = s->heap[(at - 1) / 2];
    s->heap[at] = valley;
}

static void pop(struct bth_skyline *s)
{
    const struct valley last = s->heap[--s->heap_count];
    size_t at = 0;

    for (size_t child = 1; child < s->heap_count; at = child, child = 2 * at + 1) {
        child += child + 1 < s->heap_count && is_lower(s->heap[child + 1], s->heap[child]);
        if (!is_lower(s->heap[child], last))
            break;
        s->heap[at] = s->heap[child];
    }
    s->heap[at] = last;
}

static uint32_t lowest_valley(struct bth_skyline *s)
{
    while (s->segments[s->heap[0].first].end == 0 ||
           s->segments[s->heap[0].first].height != s->heap[0].height)
        pop(s);
    return s->heap[0].first;
}

static void set_segment(struct bth_skyline *s, uint32_t first, uint32_t end, uint64_t height)
{
    s->segments[first].end = end;
    s->segments[first].height = height;
    s->segments[end].previous = first;
}

/* Lifts [first, end), which lies inside the segment `valley`, and joins it to level neighbours. */
static void lift(struct bth_skyline *s, uint32_t valley, uint32_t first, uint32_t end,
                 uint64_t height)
{
    const struct segment old = s->segments[valley];

    if (end < old.end) {
        set_segment(s, end, old.end, old.height);
        push(s, end);
    } else if (end < s->section_count && s->segments[end].height == height) {
        end = s->segments[end].end;
        s->segments[old.end].end = 0;
    }
    if (first > valley) {
        set_segment(s, valley, first, old.height);
    } else if (first > 0 && s->segments[old.previous].height == height) {
        s->segments[first].end = 0;
        set_segment(s, old.previous, end, height);
        return;
    }
    set_segment(s, first, end, height);
    push(s, first);
}

static void flatten(struct bth_skyline *s, uint64_t height)
{
    for (size_t i = 0; i < s->section_count; i++)
        s->segments[i].end = 0;
    s->heap_count = 0;
    set_segment(s, 0, s->section_count, height);
    push(s, 0);
}

static void replay(struct bth_skyline *s, size_t node)
{
    const struct match *pair = &s->tree[2 * node];

    s->tree[node] = pair[pair[1].priority > pair[0].priority];
    s->tree[node].least_end = BTH_MIN(pair[0].least_end, pair[1].least_end);
}

static struct match entry_for(const struct bth_skyline *s, uint32_t item, bool open)
{
    return open ? (struct match){s->priorities[item], item, s->items[item].end, s->items[item].end}
                : (struct match){-INFINITY, NONE, NONE, NONE};
}

static void set_open(struct bth_skyline *s, uint32_t item, bool open)
{
    s->tree[s->leaf_count + item] = entry_for(s, item, open);
    for (size_t node = (s->leaf_count + item) / 2; node > 0; node /= 2) {
        const struct match before = s->tree[node];

        replay(s, node);
        s->work += NODE_WORK;
        if (s->tree[node].best == before.best && s->tree[node].least_end == before.least_end)
            return;
    }
}

/* The open item of highest priority inside the sections [first, end), or NONE. */
static uint32_t best_inside(struct bth_skyline *s, uint32_t first, uint32_t end)
{
    size_t stack[3 * 32];
    size_t depth = 0;
    struct match best = {-INFINITY, NONE};

    for (size_t left = s->leaf_count + s->first_item[first],
                right = s->leaf_count + s->first_item[end];
         left < right; left /= 2, right /= 2) {
        if (left % 2)
            stack[depth++] = left++;
        if (right % 2)
            stack[depth++] = --right;
    }
    for (; depth > 0; s->work += NODE_WORK) {
        const size_t node = stack[--depth];
        const struct match *match = &s->tree[node];

        if (match->least_end > end || match->priority <= best.priority)
            continue;
        if (match->best_end <= end) {
            best = *match;
        } else {
            stack[depth++] = 2 * node + 1;
            stack[depth++] = 2 * node;
        }
    }
    return best.best;
}

static uint64_t next_pin_bottom(const struct bth_skyline *s)
{
    return s->pins_laid < s->pin_count ? s->pins[s->pins_laid].bottom : UINT64_MAX;
}

/* The lowest pin that the item runs into if its top is at `top`, or NULL. */
static struct pin *pin_in_way(struct bth_skyline *s, const struct bth_item *item, uint64_t top)
{
    for (size_t i = s->pins_laid; i < s->pin_count && s->pins[i].bottom < top; i++, s->work++)
        if (s->pins[i].first < item->end && item->first < s->pins[i].end)
            return &s->pins[i];
    return NULL;
}

/* Nothing has been raised past the pin, so it lies inside a valley as low as `valley`, the first.
 */
static void lay_pin(struct bth_skyline *s, uint32_t valley)
{
    const struct pin *pin = &s->pins[s->pins_laid++];

    if (pin > s->pins && pin[-1].bottom == pin->bottom && s->segments[s->last_laid].end)
        valley = s->last_laid;
    for (; s->segments[valley].end <= pin->first; s->work++)
        valley = s->segments[valley].end;
    s->last_laid = valley > 0 ? s->segments[valley].previous : 0;
    lift(s, valley, pin->first, pin->end, pin->top);
    for (uint32_t i = pin->waiting; i != NONE; i = s->next_waiting[i])
        set_open(s, i, true);
}

/* Raises the whole skyline to `height`, which is above every pin and all that is placed. */
static void cover_pins(struct bth_skyline *s, uint64_t height)
{
    for (; s->pins_laid < s->pin_count; s->pins_laid++)
        for (uint32_t i = s->pins[s->pins_laid].waiting; i != NONE; i = s->next_waiting[i])
            set_open(s, i, true);
    flatten(s, height);
}

static bool must_hurry(const struct bth_skyline *s, const struct bth_limits *limits, uint64_t work)
{
    return limits && (bth_limits_reached(limits) ||
                      (bth_limits_are_fixed(limits) &&
                       work > PIN_WORK + (uint64_t)PIN_WORK_PER_ITEM * s->item_count));
}

static void abandon(struct bth_skyline *s, uint32_t valley)
{
    const struct segment *segment = &s->segments[valley];
    uint64_t height = next_pin_bottom(s);

    if (valley > 0)
        height = BTH_MIN(height, s->segments[segment->previous].height);
    if (segment->end < s->section_count)
        height = BTH_MIN(height, s->segments[segment->end].height);
    lift(s, valley, valley, segment->end, height);
}

/* Returns the height of the pinned items. */
static uint64_t reset(struct bth_skyline *s, uint64_t *offsets)
{
    uint64_t height = 0;

    for (uint32_t i = 0; i < s->leaf_count; i++)
        s->tree[s->leaf_count + i] =
            entry_for(s, i, i < s->item_count && s->items[i].pin == BTH_UNPLACED);
    for (size_t node = s->leaf_count - 1; node > 0; node--)
        replay(s, node);
    for (uint32_t i = 0; i < s->item_count; i++)
        if ((offsets[i] = s->items[i].pin) != BTH_UNPLACED)
            height = BTH_MAX(height, offsets[i] + s->items[i].size);
    for (size_t i = 0; i < s->pin_count; i++)
        s->pins[i].waiting = NONE;
    s->pins_laid = 0;
    flatten(s, 0);
    return height;
}

/* Returns its top, or 0 if it is not placed. */
static uint64_t place(struct bth_skyline *s, uint32_t valley, uint32_t index, uint64_t cap,
                      uint64_t *offsets)
{
    const struct bth_item *item = &s->items[index];
    const uint64_t offset = bth_align(s->segments[valley].height, item->alignment);

    set_open(s, index, false);
    if (offset > cap || item->size > cap - offset)
        return 0;
    struct pin *pin = pin_in_way(s, item, offset + item->size);
    if (pin) {
        s->next_waiting[index] = pin->waiting;
        pin->waiting = index;
        return 0;
    }
    offsets[index] = offset;
    lift(s, valley, item->first, item->end, offset + item->size);
    return offset + item->size;
}

uint64_t bth_skyline_fill(struct bth_skyline *skyline, const float *priorities, uint64_t cap,
                          struct bth_effort *effort, uint64_t *offsets)
{
    struct bth_skyline *s = skyline;
    const uint64_t start = effort->work;
    uint64_t next_look = LOOK_EVERY;

    s->priorities = priorities;
    s->work = 0;
    uint64_t height = reset(s, offsets);
    while ((s->tree[1].best != NONE || s->pins_laid < s->pin_count) &&
           bth_effort_spend(effort, STEP_WORK + s->work)) {
        s->work = 0;
        if (s->pins_laid < s->pin_count && effort->work - start > next_look) {
            next_look += LOOK_EVERY;
            if (must_hurry(s, effort->limits, effort->work - start))
                cover_pins(s, height);
            continue;
        }
        const uint32_t valley = lowest_valley(s);
        if (s->segments[valley].height == next_pin_bottom(s)) {
            lay_pin(s, valley);
            continue;
        }
        const uint32_t best = best_inside(s, valley, s->segments[valley].end);
        if (best == NONE) {
            abandon(s, valley);
            continue;
        }
        const uint64_t top = place(s, valley, best, cap, offsets);
        height = BTH_MAX(height, top);
    }
    return height;
}

static int by_bottom(const void *left, const void *right)
{
    const struct pin *a = left;
    const struct pin *b = right;

    return a->bottom != b->bottom ? BTH_COMPARE(a->bottom, b->bottom)
                                  : BTH_COMPARE(a->first, b->first);
}

static enum berth_status collect_pins(struct bth_skyline *s, const struct bth_problem *p,
                                      struct bth_region *region, struct berth_error *error)
{
    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++) {
        const uint64_t offset = p->items[piece->item].pin;
        const struct pin pin = {offset + piece->low, offset + piece->high, piece->first,
                                piece->end};

        if (offset != BTH_UNPLACED)
            BTH_PUSH(s->pins, s->pin_count, pin, region, error);
    }
    if (s->pins) {
        qsort(s->pins, s->pin_count, sizeof *s->pins, by_bottom);
        BTH_NEW(s->next_waiting, region, s->item_count, error);
    }
    return BERTH_OK;
}

enum berth_status bth_skyline_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_skyline **out_skyline, struct berth_error *error)
{
    struct bth_skyline *s = NULL;

    BTH_NEW(s, region, 1, error);
    *s = (struct bth_skyline){.items = problem->items,
                              .item_count = problem->item_count,
                              .section_count = problem->section_count,
                              .leaf_count = 1};
    while (s->leaf_count < s->item_count)
        s->leaf_count *= 2;
    BTH_NEW(s->tree, region, 2 * s->leaf_count, error);
    BTH_NEW(s->segments, region, (size_t)s->section_count + 1, error);
    BTH_NEW(s->first_item, region, (size_t)s->section_count + 1, error);
    /* Placing a piece adds at most two entries. Raising a valley adds one, and spoils the least. */
    BTH_NEW(s->heap, region, 2 * (size_t)problem->piece_count + 2, error);
    for (uint32_t section = 0, item = 0; section <= s->section_count; section++) {
        while (item < s->item_count && s->items[item].first < section)
            item++;
        s->first_item[section] = item;
    }
    *out_skyline = s;
    return collect_pins(s, problem, region, error);
}
