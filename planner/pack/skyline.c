/* The skyline is the top edge of what has been placed. Again and again:
 *
 *  1. Take its lowest valley.
 *  2. Put there the item of highest priority that lies wholly inside it.
 *  3. If there is none, raise the valley to its lower neighbour, which wastes that space.
 *
 * A pinned item is laid when the skyline reaches its offset, and an item that would run into it
 * waits until then. The result is always valid, but nothing bounds its height.
 */
#include "planner/pack/skyline.h"

#include "base/checked.h"

#include <stdlib.h>

/* A level stretch of the skyline, kept at its first section. */
struct segment {
    size_t end; /* 0: no segment starts here */
    size_t previous;
    uint64_t height;
};

struct valley {
    uint64_t height;
    size_t first;
};

/* A node of the tournament over the items that are still to be placed. */
struct match {
    size_t best; /* BERTH_NONE: there are none */
    size_t least_end;
};

struct pin {
    const struct bth_item *item;
    size_t waiting; /* the head of a list of items, through `next_waiting` */
};

struct bth_skyline {
    const struct bth_item *items;
    size_t item_count;
    size_t section_count;
    size_t *first_item; /* by section: the first item that starts there or later */
    struct segment *segments;
    struct valley *heap; /* entries that no longer match a segment are skipped */
    size_t heap_count;
    struct match *tree;
    size_t leaf_count;
    struct pin *pins; /* by offset */
    size_t pin_count;
    size_t pins_laid;
    size_t *next_waiting;
    const double *priorities;
};

static bool is_lower(struct valley a, struct valley b)
{
    return a.height != b.height ? a.height < b.height : a.first < b.first;
}

static void push(struct bth_skyline *s, size_t first)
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

static size_t lowest_valley(struct bth_skyline *s)
{
    while (s->segments[s->heap[0].first].end == 0 ||
           s->segments[s->heap[0].first].height != s->heap[0].height)
        pop(s);
    return s->heap[0].first;
}

static void set_segment(struct bth_skyline *s, size_t first, size_t end, uint64_t height)
{
    s->segments[first].end = end;
    s->segments[first].height = height;
    s->segments[end].previous = first;
}

/* Lifts [first, end), which lies inside the segment `valley`, and joins it to level neighbours. */
static void lift(struct bth_skyline *s, size_t valley, size_t first, size_t end, uint64_t height)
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

static void replay(struct bth_skyline *s, size_t node)
{
    const struct match a = s->tree[2 * node];
    const struct match b = s->tree[2 * node + 1];
    const bool second = a.best == BERTH_NONE ||
                        (b.best != BERTH_NONE && s->priorities[b.best] > s->priorities[a.best]);

    s->tree[node] = (struct match){second ? b.best : a.best, BTH_MIN(a.least_end, b.least_end)};
}

static struct match entry_for(const struct bth_skyline *s, size_t item, bool open)
{
    return open ? (struct match){item, s->items[item].end} : (struct match){BERTH_NONE, BERTH_NONE};
}

static void set_open(struct bth_skyline *s, size_t item, bool open)
{
    s->tree[s->leaf_count + item] = entry_for(s, item, open);
    for (size_t node = (s->leaf_count + item) / 2; node > 0; node /= 2)
        replay(s, node);
}

/* The open item of highest priority inside the sections [first, end), or BERTH_NONE. */
static size_t best_inside(const struct bth_skyline *s, size_t first, size_t end)
{
    size_t stack[3 * 64];
    size_t depth = 0;
    size_t best = BERTH_NONE;

    for (size_t left = s->leaf_count + s->first_item[first],
                right = s->leaf_count + s->first_item[end];
         left < right; left /= 2, right /= 2) {
        if (left % 2)
            stack[depth++] = left++;
        if (right % 2)
            stack[depth++] = --right;
    }
    while (depth > 0) {
        const size_t node = stack[--depth];
        const struct match match = s->tree[node];

        if (match.least_end > end ||
            (best != BERTH_NONE && s->priorities[match.best] <= s->priorities[best]))
            continue;
        if (s->items[match.best].end <= end) {
            best = match.best;
        } else {
            stack[depth++] = 2 * node + 1;
            stack[depth++] = 2 * node;
        }
    }
    return best;
}

static bool meet(const struct bth_item *a, const struct bth_item *b)
{
    return a->first < b->end && b->first < a->end;
}

static uint64_t next_pin_offset(const struct bth_skyline *s)
{
    return s->pins_laid < s->pin_count ? s->pins[s->pins_laid].item->buffer->offset : UINT64_MAX;
}

/* The first pin from `from` on that the item runs into if its top is at `top`, or NULL. */
static struct pin *pin_in_way(const struct bth_skyline *s, size_t from, const struct bth_item *item,
                              uint64_t top)
{
    for (size_t i = from; i < s->pin_count && s->pins[i].item->buffer->offset < top; i++)
        if (meet(s->pins[i].item, item))
            return &s->pins[i];
    return NULL;
}

/* Nothing has been raised past the pin, so it lies inside one of the lowest valleys. */
static const struct bth_item *lay_pin(struct bth_skyline *s)
{
    const struct pin *pin = &s->pins[s->pins_laid++];
    const struct bth_item *item = pin->item;
    size_t valley = 0;

    while (s->segments[valley].end <= item->first)
        valley = s->segments[valley].end;
    lift(s, valley, item->first, item->end, item->buffer->offset + item->buffer->size);
    for (size_t i = pin->waiting; i != BERTH_NONE; i = s->next_waiting[i])
        set_open(s, i, true);
    return item;
}

static void abandon(struct bth_skyline *s, size_t valley)
{
    const struct segment *segment = &s->segments[valley];
    uint64_t height = next_pin_offset(s);

    if (valley > 0)
        height = BTH_MIN(height, s->segments[segment->previous].height);
    if (segment->end < s->section_count)
        height = BTH_MIN(height, s->segments[segment->end].height);
    lift(s, valley, valley, segment->end, height);
}

static void reset(struct bth_skyline *s)
{
    for (size_t i = 0; i < s->leaf_count; i++)
        s->tree[s->leaf_count + i] =
            entry_for(s, i, i < s->item_count && !s->items[i].buffer->pinned);
    for (size_t node = s->leaf_count - 1; node > 0; node--)
        replay(s, node);
    for (size_t i = 0; i < s->section_count; i++)
        s->segments[i].end = 0;
    for (size_t i = 0; i < s->pin_count; i++)
        s->pins[i].waiting = BERTH_NONE;
    s->pins_laid = s->heap_count = 0;
    set_segment(s, 0, s->section_count, 0);
    push(s, 0);
}

uint64_t bth_skyline_fill(struct bth_skyline *skyline, const double *priorities, uint64_t cap,
                          uint64_t *offsets)
{
    struct bth_skyline *s = skyline;
    uint64_t height = 0;

    s->priorities = priorities;
    reset(s);
    while (s->tree[1].best != BERTH_NONE || s->pins_laid < s->pin_count) {
        const size_t valley = lowest_valley(s);
        const uint64_t level = s->segments[valley].height;

        if (level == next_pin_offset(s)) {
            const struct bth_item *pin = lay_pin(s);

            offsets[pin - s->items] = level;
            height = BTH_MAX(height, level + pin->buffer->size);
            continue;
        }
        const size_t best = best_inside(s, valley, s->segments[valley].end);
        if (best == BERTH_NONE) {
            abandon(s, valley);
            continue;
        }
        const struct bth_item *item = &s->items[best];
        const uint64_t top = level + item->buffer->size;
        struct pin *pin = pin_in_way(s, s->pins_laid, item, top);
        set_open(s, best, false);
        offsets[best] = BTH_UNPLACED;
        if (pin) {
            s->next_waiting[best] = pin->waiting;
            pin->waiting = best;
        } else if (top <= cap) {
            offsets[best] = level;
            height = BTH_MAX(height, top);
            lift(s, valley, item->first, item->end, top);
        }
    }
    return height;
}

static int by_offset(const void *left, const void *right)
{
    const struct bth_item *a = ((const struct pin *)left)->item;
    const struct bth_item *b = ((const struct pin *)right)->item;

    return a->buffer->offset != b->buffer->offset
               ? BTH_COMPARE(a->buffer->offset, b->buffer->offset)
               : BTH_COMPARE(a, b);
}

static enum berth_status collect_pins(struct bth_skyline *s, struct bth_region *region,
                                      struct berth_error *error)
{
    BTH_NEW(s->pins, region, s->item_count, error);
    for (size_t i = 0; i < s->item_count; i++)
        if (s->items[i].buffer->pinned)
            s->pins[s->pin_count++].item = &s->items[i];
    qsort(s->pins, s->pin_count, sizeof *s->pins, by_offset);
    for (size_t i = 0; i < s->pin_count; i++) {
        const struct bth_buffer *buffer = s->pins[i].item->buffer;
        const struct pin *other =
            pin_in_way(s, i + 1, s->pins[i].item, buffer->offset + buffer->size);

        if (other)
            return BTH_FAIL(error, BERTH_DOES_NOT_FIT,
                            "the buffers pinned at %" PRIu64 " and %" PRIu64 " overlap",
                            buffer->offset, other->item->buffer->offset);
    }
    return BERTH_OK;
}

enum berth_status bth_skyline_create(const struct bth_sections *sections, struct bth_region *region,
                                     struct bth_skyline **out_skyline, struct berth_error *error)
{
    struct bth_skyline *s = NULL;

    BTH_NEW(s, region, 1, error);
    *s = (struct bth_skyline){.items = sections->items,
                              .item_count = sections->item_count,
                              .section_count = sections->count,
                              .leaf_count = 1};
    while (s->leaf_count < s->item_count)
        s->leaf_count *= 2;
    BTH_NEW(s->tree, region, 2 * s->leaf_count, error);
    BTH_NEW(s->segments, region, s->section_count + 1, error);
    BTH_NEW(s->first_item, region, s->section_count + 1, error);
    BTH_NEW(s->next_waiting, region, s->item_count, error);
    /* Placing an item adds at most two entries. Raising a valley adds one, and spoils the least. */
    BTH_NEW(s->heap, region, 2 * s->item_count + 2, error);
    for (size_t section = 0, item = 0; section <= s->section_count; section++) {
        while (item < s->item_count && s->items[item].first < section)
            item++;
        s->first_item[section] = item;
    }
    *out_skyline = s;
    return collect_pins(s, region, error);
}
