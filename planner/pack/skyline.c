/* The skyline is the top edge of what has been placed. Again and again:
 *
 *  1. Take a valley: a level stretch between higher ones.
 *  2. Put there the item of highest priority that lies wholly inside it.
 *  3. If there is none, or the valley is too shallow to be worth dividing, raise it to its lower
 *     neighbour, which wastes that space.
 *
 * Valleys do not affect each other, so it takes the leftmost, which is near the last in memory.
 *
 * A pinned piece is laid when the skyline reaches its offset, and an item that would run into it
 * waits until then. If very many wait at very many pins, a pass that must hurry puts the rest above
 * them all. The result is always valid, but nothing bounds its height.
 */
#include "planner/pack/skyline.h"

#include "base/checked.h"
#include "planner/pack/cover.h"
#include "planner/pack/pins.h"

#include <math.h>

#define NONE UINT32_MAX
#define STEP_WORK 100 /* of placing an item or raising a valley, beside the trees */
#define NODE_WORK 6
#define LOOK_EVERY 50000000 /* at whether to give up on the room between pins */
#define PIN_WORK 1000000000 /* on items that wait, in one pass of a search with fixed work */
#define PIN_WORK_PER_ITEM 2000

/* A level stretch of the skyline, kept at its first section. */
struct segment {
    uint32_t end; /* 0: no segment starts here */
    uint32_t previous;
    uint64_t height;
};

/* A node of the tournament over the items that are still to be placed. */
struct match {
    float priority; /* of the best; -INFINITY if there are none */
    uint32_t best;
    uint32_t best_end;
    uint32_t least_end;
};

struct bth_skyline {
    const struct bth_item *items;
    uint32_t item_count;
    uint32_t section_count;
    const uint32_t *first_item;
    struct segment *segments;
    struct match *tree;
    size_t leaf_count;
    struct bth_pins pins;
    uint32_t *waiting; /* by pin: the head of a list of items, through `next_waiting` */
    uint32_t *next_waiting;
    /* Of one pass: */
    uint64_t cap;
    uint64_t *offsets;
    uint64_t height;
    uint32_t waiting_count;
    uint64_t waiting_work;
    bool has_pins; /* that it still heeds */
    const struct bth_preference *preference;
    uint64_t work; /* of one step */
};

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
}

static void flatten(struct bth_skyline *s, uint64_t height)
{
    for (size_t i = 0; i < s->section_count; i++)
        s->segments[i].end = 0;
    set_segment(s, 0, s->section_count, height);
}

static void replay(struct bth_skyline *s, size_t node)
{
    const struct match *pair = &s->tree[2 * node];

    s->tree[node] = pair[pair[1].priority > pair[0].priority];
    s->tree[node].least_end = BTH_MIN(pair[0].least_end, pair[1].least_end);
}

static struct match entry_for(const struct bth_skyline *s, uint32_t item, bool open)
{
    return open ? (struct match){0, item, s->items[item].end, s->items[item].end}
                : (struct match){-INFINITY, NONE, NONE, NONE};
}

static void set_open(struct bth_skyline *s, uint32_t item, bool open)
{
    s->tree[s->leaf_count + item] = entry_for(s, item, open);
    if (open)
        s->tree[s->leaf_count + item].priority = s->preference->priorities[item];
    for (size_t node = (s->leaf_count + item) / 2; node > 0; node /= 2) {
        const struct match before = s->tree[node];

        replay(s, node);
        s->work += NODE_WORK;
        if (s->tree[node].best == before.best && s->tree[node].least_end == before.least_end)
            return;
    }
}

static uint32_t lowest_pin(struct bth_skyline *s, uint32_t first, uint32_t end)
{
    s->work += s->pins.work;
    return s->has_pins ? bth_pins_lowest(&s->pins, first, end) : BTH_NO_PIN;
}

static uint64_t bottom_of(const struct bth_skyline *s, uint32_t pin)
{
    return pin == BTH_NO_PIN ? UINT64_MAX : s->pins.all[pin].bottom;
}

/* False if the item would run into a pin on this floor. It then waits at one. */
static bool clears_pins(struct bth_skyline *s, uint32_t index, uint64_t floor)
{
    const struct bth_item *item = &s->items[index];
    const uint64_t before = s->work;
    const uint32_t lowest = lowest_pin(s, item->first, item->end);
    const uint64_t offset = bth_align(floor, item->alignment);

    if (lowest == BTH_NO_PIN ||
        bottom_of(s, lowest) - BTH_MIN(bottom_of(s, lowest), offset) >= item->size)
        return true;
    const uint32_t pin = bth_pins_last_in_way(&s->pins, item, lowest, &s->work);
    set_open(s, index, false);
    s->next_waiting[index] = s->waiting[pin];
    s->waiting[pin] = index;
    s->waiting_count++;
    s->waiting_work += 2 * (s->work - before);
    return false;
}

/* Whether the node's items, and all later ones, start too late to be `width` wide by `end`. */
static bool starts_too_late(const struct bth_skyline *s, size_t node, uint32_t end, double width)
{
    const size_t leaf = node << (__builtin_clzll(node) - __builtin_clzll(s->leaf_count));
    const double *marks = s->preference->marks;

    return marks && marks[end] - marks[s->items[leaf - s->leaf_count].first] < width;
}

/* The open item of highest priority inside the valley [first, end) that clears the pins, or NONE.
 * It visits the nodes from left to right. */
static uint32_t best_inside(struct bth_skyline *s, uint32_t first, uint32_t end)
{
    size_t stack[BTH_MOST_COVER + 32];
    size_t depth =
        bth_cover(s->leaf_count + s->first_item[first], s->leaf_count + s->first_item[end], stack);
    struct match best = {-INFINITY, NONE};
    double least_width = 0; /* of a better item */

    for (; depth > 0; s->work += NODE_WORK) {
        const size_t node = stack[--depth];
        const struct match *match = &s->tree[node];

        if (match->least_end > end || match->priority <= best.priority)
            continue;
        if (least_width > 0 && starts_too_late(s, node, end, least_width))
            break;
        if (match->best_end > end) {
            stack[depth++] = 2 * node + 1;
            stack[depth++] = 2 * node;
        } else if (s->has_pins && !clears_pins(s, match->best, s->segments[first].height)) {
            stack[depth++] = node;
        } else {
            best = *match;
            if (s->preference->marks && depth > 0)
                least_width = (double)expf(best.priority - s->preference->most_bias);
        }
    }
    return best.best;
}

static void wake(struct bth_skyline *s, uint32_t pin)
{
    for (uint32_t i = s->waiting[pin]; i != NONE; i = s->next_waiting[i], s->waiting_count--)
        set_open(s, i, true);
    s->waiting[pin] = NONE;
}

/* Nothing has been raised past the pin, so it lies inside the valley that has reached it. */
static void lay_pin(struct bth_skyline *s, uint32_t valley, uint32_t index)
{
    const struct bth_pin *pin = &s->pins.all[index];

    bth_pins_lay(&s->pins, index);
    s->work += 2 * s->pins.work;
    lift(s, valley, pin->first, pin->end, pin->top);
    wake(s, index);
}

/* Raises the whole skyline above every pin and all that is placed. */
static void cover_pins(struct bth_skyline *s)
{
    for (uint32_t pin = 0; pin < s->pins.count; pin++)
        wake(s, pin);
    s->has_pins = false;
    flatten(s, s->height);
}

static bool must_hurry(const struct bth_skyline *s, const struct bth_limits *limits)
{
    return limits && (bth_limits_reached(limits) ||
                      (bth_limits_are_fixed(limits) &&
                       s->waiting_work > PIN_WORK + (uint64_t)PIN_WORK_PER_ITEM * s->item_count));
}

static void place(struct bth_skyline *s, uint32_t valley, uint32_t index)
{
    const struct bth_item *item = &s->items[index];
    const uint64_t offset = bth_align(s->segments[valley].height, item->alignment);

    set_open(s, index, false);
    if (offset > s->cap || item->size > s->cap - offset)
        return;
    s->offsets[index] = offset;
    s->height = BTH_MAX(s->height, offset + item->size);
    lift(s, valley, item->first, item->end, offset + item->size);
}

/* The lower of the segment's neighbours. */
static uint64_t wall_of(const struct bth_skyline *s, uint32_t first)
{
    const struct segment *segment = &s->segments[first];

    return BTH_MIN(first > 0 ? s->segments[segment->previous].height : UINT64_MAX,
                   segment->end < s->section_count ? s->segments[segment->end].height : UINT64_MAX);
}

static bool is_too_shallow(const struct bth_skyline *s, uint32_t valley, uint32_t item)
{
    const struct segment *segment = &s->segments[valley];
    const double *marks = s->preference->marks;

    if (s->preference->thrift <= 0 || wall_of(s, valley) == UINT64_MAX)
        return false;
    const double width = marks[segment->end] - marks[valley];
    const double open = width - (marks[s->items[item].end] - marks[s->items[item].first]);
    return (double)(wall_of(s, valley) - segment->height) * width < s->preference->thrift * open;
}

/* Steps 2 and 3. */
static void fill(struct bth_skyline *s, uint32_t valley)
{
    const struct segment segment = s->segments[valley];
    const uint32_t pin = lowest_pin(s, valley, segment.end);

    if (bottom_of(s, pin) == segment.height) {
        lay_pin(s, valley, pin);
        return;
    }
    const uint32_t best = best_inside(s, valley, segment.end);
    if (best == NONE || is_too_shallow(s, valley, best))
        lift(s, valley, valley, segment.end, BTH_MIN(wall_of(s, valley), bottom_of(s, pin)));
    else
        place(s, valley, best);
}

static bool has_items(const struct bth_skyline *s)
{
    return s->tree[1].best != NONE || s->waiting_count > 0;
}

bool bth_skyline_rise(struct bth_skyline *skyline, const struct bth_preference *preference,
                      uint64_t level, struct bth_effort *effort)
{
    struct bth_skyline *s = skyline;
    uint64_t next_look = s->waiting_work + LOOK_EVERY;

    s->preference = preference;
    for (uint32_t i = 0; i < s->item_count; i++)
        if (s->tree[s->leaf_count + i].best != NONE)
            s->tree[s->leaf_count + i].priority = preference->priorities[i];
    for (size_t node = s->leaf_count - 1; node > 0; node--)
        replay(s, node);
    for (uint32_t at = 0; at < s->section_count && has_items(s);) {
        const struct segment segment = s->segments[at];

        if (segment.height >= level || wall_of(s, at) < segment.height) {
            at = segment.end;
            continue;
        }
        s->work = STEP_WORK;
        fill(s, at);
        at = at > 0 ? segment.previous : 0;
        if (!bth_effort_spend(effort, s->work))
            return false;
        if (s->waiting_work > next_look) {
            next_look += LOOK_EVERY;
            if (must_hurry(s, effort->limits)) {
                cover_pins(s);
                at = 0;
            }
        }
    }
    return has_items(s);
}

void bth_skyline_start(struct bth_skyline *skyline, uint64_t cap, uint64_t *offsets)
{
    struct bth_skyline *s = skyline;

    s->cap = cap;
    s->offsets = offsets;
    s->height = s->waiting_work = s->waiting_count = 0;
    s->has_pins = s->pins.count > 0;
    for (uint32_t i = 0; i < s->leaf_count; i++)
        s->tree[s->leaf_count + i] =
            entry_for(s, i, i < s->item_count && s->items[i].pin == BTH_UNPLACED);
    for (uint32_t i = 0; i < s->item_count; i++)
        if ((offsets[i] = s->items[i].pin) != BTH_UNPLACED)
            s->height = BTH_MAX(s->height, offsets[i] + s->items[i].size);
    for (uint32_t pin = 0; pin < s->pins.count; pin++)
        s->waiting[pin] = NONE;
    bth_pins_reset(&s->pins);
    flatten(s, 0);
}

uint64_t bth_skyline_height(const struct bth_skyline *skyline)
{
    return skyline->height;
}

enum berth_status bth_skyline_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_skyline **out_skyline, struct berth_error *error)
{
    struct bth_skyline *s = NULL;

    BTH_NEW(s, region, 1, error);
    *s = (struct bth_skyline){.items = problem->items,
                              .item_count = problem->item_count,
                              .section_count = problem->section_count,
                              .first_item = problem->first_item,
                              .leaf_count = 1};
    while (s->leaf_count < s->item_count)
        s->leaf_count *= 2;
    BTH_NEW(s->tree, region, 2 * s->leaf_count, error);
    BTH_NEW(s->segments, region, (size_t)s->section_count + 1, error);
    BTH_TRY(bth_pins_create(problem, region, &s->pins, error));
    BTH_NEW(s->waiting, region, s->pins.count, error);
    BTH_NEW(s->next_waiting, region, s->pins.count > 0 ? s->item_count : 0, error);
    *out_skyline = s;
    return BERTH_OK;
}
