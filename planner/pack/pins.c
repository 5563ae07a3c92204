#include "planner/pack/pins.h"

#include "base/checked.h"
#include "planner/pack/cover.h"

#include <stdlib.h>

#define LEVEL_WORK 5
#define SCAN_WORK 2
#define SCAN_PER_HIT 64 /* pins, which is about what an item's wait at one costs */
#define MOST_SCAN 16384

static size_t cover(const struct bth_pins *pins, uint32_t first, uint32_t end, size_t *out_nodes)
{
    return bth_cover(pins->leaf_count + first, pins->leaf_count + end, out_nodes);
}

static void refresh(struct bth_pins *pins, size_t index)
{
    struct bth_pin_node *node = &pins->nodes[index];

    node->lowest = node->own = node->next < node[1].start ? pins->lists[node->next] : BTH_NO_PIN;
    if (index < pins->leaf_count)
        node->lowest = BTH_MIN(
            node->own, BTH_MIN(pins->nodes[2 * index].lowest, pins->nodes[2 * index + 1].lowest));
}

void bth_pins_reset(struct bth_pins *pins)
{
    for (size_t index = 2 * pins->leaf_count; index-- > 1;) {
        pins->nodes[index].next = pins->nodes[index].start;
        refresh(pins, index);
    }
}

/* Every node above one of the cover is also above the first section or the last. */
uint32_t bth_pins_lowest(const struct bth_pins *pins, uint32_t first, uint32_t end)
{
    size_t nodes[BTH_MOST_COVER];
    uint32_t lowest = BTH_NO_PIN;

    for (size_t k = cover(pins, first, end, nodes); k-- > 0;)
        lowest = BTH_MIN(lowest, pins->nodes[nodes[k]].lowest);
    for (size_t left = pins->leaf_count + first, right = pins->leaf_count + end - 1; left > 0;
         left /= 2, right /= 2)
        lowest = BTH_MIN(lowest, BTH_MIN(pins->nodes[left].own, pins->nodes[right].own));
    return lowest;
}

uint32_t bth_pins_last_in_way(const struct bth_pins *pins, const struct bth_item *item,
                              uint32_t pin, uint64_t *work)
{
    const uint32_t end = pin + BTH_MIN(pins->count - pin, MOST_SCAN);
    uint32_t last = pin;
    uint32_t at = pin + 1;

    for (uint32_t stop = at + 4 * SCAN_PER_HIT;
         at < end && at < stop && pins->all[at].bottom < pins->all[last].top + item->size; at++) {
        if (pins->all[at].first < item->end && item->first < pins->all[at].end) {
            last = pins->all[at].top > pins->all[last].top ? at : last;
            stop += SCAN_PER_HIT;
        }
    }
    *work += SCAN_WORK * (uint64_t)(at - pin);
    return last;
}

void bth_pins_lay(struct bth_pins *pins, uint32_t pin)
{
    const struct bth_pin *laid = &pins->all[pin];
    size_t nodes[BTH_MOST_COVER];

    for (size_t k = cover(pins, laid->first, laid->end, nodes); k-- > 0;) {
        pins->nodes[nodes[k]].next++;
        refresh(pins, nodes[k]);
    }
    for (size_t left = pins->leaf_count + laid->first, right = pins->leaf_count + laid->end - 1;
         left > 0; left /= 2, right /= 2) {
        refresh(pins, left);
        refresh(pins, right);
    }
}

static int by_bottom(const void *left, const void *right)
{
    const struct bth_pin *a = left;
    const struct bth_pin *b = right;

    return a->bottom != b->bottom ? BTH_COMPARE(a->bottom, b->bottom)
                                  : BTH_COMPARE(a->first, b->first);
}

/* Each list is filled from its end, so that `start` arrives at its start. */
static enum berth_status fill_lists(struct bth_pins *pins, struct bth_region *region,
                                    struct berth_error *error)
{
    size_t nodes[BTH_MOST_COVER];

    BTH_NEW(pins->nodes, region, 2 * pins->leaf_count + 1, error);
    for (uint32_t i = 0; i < pins->count; i++)
        for (size_t k = cover(pins, pins->all[i].first, pins->all[i].end, nodes); k-- > 0;)
            pins->nodes[nodes[k]].start++;
    for (size_t index = 1; index <= 2 * pins->leaf_count; index++)
        pins->nodes[index].start += pins->nodes[index - 1].start;
    BTH_NEW(pins->lists, region, pins->nodes[2 * pins->leaf_count].start, error);
    for (uint32_t i = pins->count; i-- > 0;)
        for (size_t k = cover(pins, pins->all[i].first, pins->all[i].end, nodes); k-- > 0;)
            pins->lists[--pins->nodes[nodes[k]].start] = i;
    return BERTH_OK;
}

enum berth_status bth_pins_create(const struct bth_problem *problem, struct bth_region *region,
                                  struct bth_pins *out_pins, struct berth_error *error)
{
    const struct bth_problem *p = problem;
    struct bth_pins *pins = out_pins;

    *pins = (struct bth_pins){0};
    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++) {
        const uint64_t offset = p->items[piece->item].pin;
        const struct bth_pin pin = {offset + piece->low, offset + piece->high, piece->first,
                                    piece->end};

        if (offset != BTH_UNPLACED)
            BTH_PUSH(pins->all, pins->count, pin, region, error);
    }
    if (!pins->all)
        return BERTH_OK;
    qsort(pins->all, pins->count, sizeof *pins->all, by_bottom);
    for (pins->leaf_count = 1; pins->leaf_count < p->section_count; pins->leaf_count *= 2)
        pins->work += LEVEL_WORK;
    return fill_lists(pins, region, error);
}
