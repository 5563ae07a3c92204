#include "planner/pack/lifetimes.h"

#include "base/checked.h"
#include "base/options.h"

#include <stdlib.h>
#include <string.h>

enum berth_status berth_lifetimes_create(const char *name, struct berth_lifetimes **out_lifetimes,
                                         struct berth_error *error)
{
    struct berth_lifetimes *lifetimes = NULL;

    BTH_REQUIRE(out_lifetimes, error);
    *out_lifetimes = NULL;
    BTH_REQUIRE(name, error);
    BTH_KEEP(lifetimes, calloc(1, sizeof *lifetimes), error);
    lifetimes->path = bth_region_string(&lifetimes->region, name);
    if (!lifetimes->path) {
        berth_lifetimes_destroy(lifetimes);
        return BTH_NO_MEMORY(error);
    }
    *out_lifetimes = lifetimes;
    return BERTH_OK;
}

void berth_lifetimes_destroy(struct berth_lifetimes *lifetimes)
{
    if (!lifetimes)
        return;
    bth_region_free(&lifetimes->region);
    free(lifetimes->items);
    free(lifetimes);
}

static int earlier_first(const void *a, const void *b)
{
    const struct berth_gap *x = a;
    const struct berth_gap *y = b;

    return x->lower != y->lower ? BTH_COMPARE(x->lower, y->lower) : BTH_COMPARE(x->upper, y->upper);
}

static enum berth_status keep_gaps(struct bth_region *region, struct berth_lifetime *buffer,
                                   struct berth_error *error)
{
    struct berth_gap *gaps = NULL;

    BTH_KEEP(gaps, bth_region_copy(region, buffer->gaps, buffer->gap_count, sizeof *gaps), error);
    qsort(gaps, buffer->gap_count, sizeof *gaps, earlier_first);
    for (const struct berth_gap *gap = gaps; gap < gaps + buffer->gap_count; gap++) {
        if (gap->lower < buffer->lower || gap->upper < gap->lower || gap->upper > buffer->upper)
            return BTH_BAD(error,
                           "its gap [%" PRId64 ", %" PRId64
                           ") is not within its lifetime, [%" PRId64 ", %" PRId64 ")",
                           gap->lower, gap->upper, buffer->lower, buffer->upper);
        if (gap > gaps && gap->lower < gap[-1].upper)
            return BTH_BAD(error, "two of its gaps overlap, at step %" PRId64, gap->lower);
        if (gap->window_lower > gap->window_upper || gap->window_upper > buffer->size)
            return BTH_BAD(
                error, "its window [%" PRIu64 ", %" PRIu64 ") is not within its %" PRIu64 " bytes",
                gap->window_lower, gap->window_upper, buffer->size);
    }
    buffer->gaps = gaps;
    return BERTH_OK;
}

static enum berth_status check_buffer(const struct berth_lifetime *b, struct berth_error *error)
{
    bool overflow = b->alignment > BTH_SIZE_MAX;

    if (b->upper < b->lower)
        return BTH_BAD(error, "it ends at step %" PRId64 " but starts at step %" PRId64, b->upper,
                       b->lower);
    bth_size_add(b->offset, b->size, &overflow);
    if (overflow)
        return BTH_BAD(error, "its end or its alignment overflows: the limit is 2^63 - 1 bytes");
    return BERTH_OK;
}

static enum berth_status make_room(struct berth_lifetimes *lifetimes, struct berth_error *error)
{
    const size_t capacity = BTH_MAX(2 * lifetimes->capacity, 64);
    struct berth_lifetime *items = NULL;

    if (lifetimes->count < lifetimes->capacity)
        return BERTH_OK;
    BTH_KEEP(items, reallocarray(lifetimes->items, capacity, sizeof *items), error);
    lifetimes->items = items;
    lifetimes->capacity = capacity;
    return BERTH_OK;
}

enum berth_status berth_lifetimes_add(struct berth_lifetimes *lifetimes,
                                      const struct berth_lifetime *buffer,
                                      struct berth_error *error)
{
    struct berth_lifetime own;

    BTH_REQUIRE(lifetimes && buffer, error);
    BTH_TRY(bth_options_read(&own, sizeof own, buffer, error));
    BTH_REQUIRE(own.gaps || own.gap_count == 0, error);
    struct bth_region *region = &lifetimes->region;
    BTH_KEEP(own.id,
             own.id ? bth_region_copy(region, own.id, strlen(own.id), 1)
                    : bth_region_printf(region, "%zu", lifetimes->count),
             error);
    if (own.hint)
        BTH_KEEP(own.hint, bth_region_copy(region, own.hint, strlen(own.hint), 1), error);
    own.alignment = BTH_MAX(own.alignment, 1);
    own.offset = own.has_offset ? own.offset : 0;
    own.gaps = own.gap_count > 0 ? own.gaps : NULL;
    enum berth_status status = check_buffer(&own, error);
    if (status == BERTH_OK && own.gaps)
        status = keep_gaps(region, &own, error);
    if (status != BERTH_OK) {
        bth_error_prefix(error, "buffer \"%s\"", own.id);
        bth_error_locate(error, lifetimes->path, (struct bth_place){own.line, own.line > 0});
        return status;
    }
    BTH_TRY(make_room(lifetimes, error));
    lifetimes->items[lifetimes->count++] = own;
    return BERTH_OK;
}

size_t berth_lifetimes_count(const struct berth_lifetimes *lifetimes)
{
    return lifetimes->count;
}

const struct berth_lifetime *berth_lifetimes_get(const struct berth_lifetimes *lifetimes,
                                                 size_t index)
{
    return index < lifetimes->count ? &lifetimes->items[index] : NULL;
}

const char *berth_lifetimes_ignored_column(const struct berth_lifetimes *lifetimes, size_t index)
{
    return index < lifetimes->ignored_count ? lifetimes->ignored[index] : NULL;
}
