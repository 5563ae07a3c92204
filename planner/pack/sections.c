#include "planner/pack/sections.h"

#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

struct event {
    int64_t time;
    size_t buffer;
    bool starts;
};

/* What ends at a time comes before what starts then. */
static int by_time(const void *left, const void *right)
{
    const struct event *a = left;
    const struct event *b = right;

    if (a->time != b->time)
        return BTH_COMPARE(a->time, b->time);
    return a->starts != b->starts ? BTH_COMPARE(a->starts, b->starts)
                                  : BTH_COMPARE(a->buffer, b->buffer);
}

/* A section is a run of starts and the run of ends after it: a largest set of live buffers. */
enum berth_status bth_sections_create(struct bth_buffer *const *buffers, size_t count,
                                      struct bth_region *region, struct bth_sections *out_sections,
                                      struct berth_error *error)
{
    struct bth_sections s = {0};
    struct event *events = NULL;
    size_t *item_of = NULL;

    BTH_NEW(events, region, 2 * count, error);
    BTH_NEW(item_of, region, count, error);
    BTH_NEW(s.items, region, count, error);
    for (size_t i = 0; i < count; i++) {
        events[2 * i] = (struct event){buffers[i]->lower, i, true};
        events[2 * i + 1] = (struct event){buffers[i]->upper, i, false};
    }
    qsort(events, 2 * count, sizeof *events, by_time);
    for (size_t i = 0; i < 2 * count; i++) {
        const size_t buffer = events[i].buffer;

        if (events[i].starts) {
            s.count += i == 0 || !events[i - 1].starts;
            item_of[buffer] = s.item_count;
            s.items[s.item_count++] =
                (struct bth_item){.first = s.count - 1, .buffer = buffers[buffer]};
        } else {
            s.items[item_of[buffer]].end = s.count;
        }
    }
    BTH_NEW(s.loads, region, s.count + 1, error);
    *out_sections = s;
    return BERTH_OK;
}

uint64_t bth_sections_peak(const struct bth_sections *sections, const uint64_t *offsets)
{
    int64_t *changes = sections->loads;
    int64_t load = 0;
    int64_t peak = 0;

    memset(changes, 0, (sections->count + 1) * sizeof *changes);
    for (size_t i = 0; i < sections->item_count; i++) {
        const struct bth_item *item = &sections->items[i];

        if (offsets && offsets[i] != BTH_UNPLACED)
            continue;
        changes[item->first] += (int64_t)item->buffer->size;
        changes[item->end] -= (int64_t)item->buffer->size;
    }
    for (size_t i = 0; i < sections->count; i++) {
        load += changes[i];
        peak = BTH_MAX(peak, load);
    }
    return (uint64_t)peak;
}
