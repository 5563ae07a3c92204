#include "runtime/memory/heap.h"

#include "base/checked.h"

#define SPLITS (1U << BTH_HEAP_SPLIT_BITS)
#define NO_BIN (BTH_HEAP_LEVELS * SPLITS)

/* The first bin after `bin` that has spans. */
static unsigned next_bin(const struct bth_zone_bins *bins, unsigned bin)
{
    unsigned level = bin / SPLITS;
    uint32_t splits = bins->splits[level] & ~1U << bin % SPLITS;

    if (!splits) {
        const uint64_t levels = bins->levels & ~UINT64_C(1) << level;

        if (!levels)
            return NO_BIN;
        level = (unsigned)__builtin_ctzll(levels);
        splits = bins->splits[level];
    }
    return level * SPLITS + (unsigned)__builtin_ctz(splits);
}

/* A write for a span that may be absent goes to one where it does no harm. A branch there could not
 * be predicted. */
static inline struct bth_span *or_self(struct bth_span *span, struct bth_span *self)
{
    return span ? span : self;
}

static inline void enter(struct bth_bins *bins, struct bth_span *span)
{
    struct bth_zone_bins *zone = &bins->zones[span->zone];
    const unsigned bin = span->bin = bth_bin_of(span->size);

    span->bins = bins;
    span->next = zone->heads[bin];
    or_self(span->next, span)->link = &span->next;
    span->link = &zone->heads[bin];
    zone->heads[bin] = span;
    zone->splits[bin / SPLITS] |= 1U << bin % SPLITS;
    zone->levels |= UINT64_C(1) << bin / SPLITS;
}

static inline void leave(struct bth_span *span)
{
    struct bth_zone_bins *zone = &span->bins->zones[span->zone];
    const unsigned bin = span->bin;

    *span->link = span->next;
    or_self(span->next, span)->link = span->link;
    zone->splits[bin / SPLITS] &= ~((uint32_t)!zone->heads[bin] << bin % SPLITS);
    zone->levels &= ~((uint64_t)!zone->splits[bin / SPLITS] << bin / SPLITS);
    span->bins = NULL;
}

void bth_heap_add_spare(struct bth_heap *heap, struct bth_span *span)
{
    span->next = heap->spares;
    heap->spares = span;
    heap->spare_count++;
}

struct bth_span *bth_heap_take_spare(struct bth_heap *heap)
{
    struct bth_span *span = heap->spares;

    heap->spares = span->next;
    heap->spare_count--;
    return span;
}

struct bth_span *bth_heap_add_block(struct bth_heap *heap, struct bth_block *block,
                                    enum bth_zone zone, uint64_t size)
{
    struct bth_span *span = bth_heap_take_spare(heap);

    *span = (struct bth_span){.address = heap->end, .size = size, .zone = zone, .block = block};
    bth_list_init(&span->debts);
    heap->end += size;
    enter(&heap->idle, span);
    return span;
}

void bth_heap_remove_block(struct bth_heap *heap, struct bth_span *span)
{
    leave(span);
    bth_heap_add_spare(heap, span);
}

static struct bth_span *better(struct bth_span *a, struct bth_span *b)
{
    return !b || a->size < b->size || (a->size == b->size && a->address < b->address) ? a : b;
}

struct bth_span *bth_heap_find(const struct bth_zone_bins *bins, uint64_t size, size_t most_in_bin,
                               struct bth_span *rival)
{
    struct bth_span *best = NULL;

    /* The size's own bin may have none that is large enough. All of the next are. */
    for (unsigned bin = bth_bin_of(size); bin != NO_BIN; bin = next_bin(bins, bin)) {
        size_t left = most_in_bin;

        for (struct bth_span *span = bins->heads[bin]; span && left-- > 0; span = span->next)
            best = span->size >= size ? better(span, best) : best;
        if (best)
            return better(best, rival);
    }
    return rival;
}

/* Cuts a span that is in no bin after `size` bytes, and returns the upper part. That gets the debts
 * from `first_debt` on. */
static inline struct bth_span *cut(struct bth_heap *heap, struct bth_span *span, uint64_t size,
                                   struct bth_link *first_debt)
{
    struct bth_span *rest = bth_heap_take_spare(heap);

    *rest = (struct bth_span){span->address + size, span->size - size,  span,
                              span->above,          .zone = span->zone, .block = span->block};
    bth_list_init(&rest->debts);
    bth_list_splice(&rest->debts, &span->debts, first_debt);
    if (span->above)
        span->above->below = rest;
    span->above = rest;
    span->size = size;
    return rest;
}

static inline void absorb_above(struct bth_heap *heap, struct bth_span *span)
{
    struct bth_span *above = span->above;

    span->size += above->size;
    span->above = above->above;
    if (span->above)
        span->above->below = span;
    bth_list_splice(&span->debts, &above->debts, above->debts.next);
    bth_heap_add_spare(heap, above);
}

/* Takes a neighbour out of its bin if it can merge, and makes *bins those of the two together. */
static inline bool joins(const struct bth_heap *heap, struct bth_span *neighbour,
                         struct bth_bins **bins)
{
    if (!neighbour || !neighbour->bins)
        return false;
    if (*bins == &heap->idle)
        *bins = neighbour->bins;
    else if (neighbour->bins != *bins && neighbour->bins != &heap->idle)
        return false;
    leave(neighbour);
    return true;
}

/* Frees a span that is in no bin. `bins` count only if it has debts. */
static void merge(struct bth_heap *heap, struct bth_span *span, struct bth_bins *bins)
{
    if (bth_list_is_empty(&span->debts))
        bins = &heap->idle;
    if (joins(heap, span->below, &bins)) {
        span = span->below;
        absorb_above(heap, span);
    }
    if (joins(heap, span->above, &bins))
        absorb_above(heap, span);
    enter(bins, span);
}

static struct bth_span *clear_part(struct bth_heap *heap, struct bth_span *span, uint64_t size,
                                   size_t *left)
{
    struct bth_bins *bins = span->bins;
    struct bth_link *next = &span->debts;
    uint64_t end = span->address + span->size;

    /* From the top, where a block's unused rest lies. */
    for (; next->previous != &span->debts; next = next->previous) {
        const struct bth_debt *debt = BTH_OUTER(next->previous, struct bth_debt, link);

        if (end - (debt->address + debt->size) >= size) {
            leave(span);
            struct bth_span *rest =
                cut(heap, span, debt->address + debt->size - span->address, next);
            enter(bins, span);
            enter(bins, rest);
            return rest;
        }
        end = debt->address;
        if (--*left == 0)
            return NULL;
    }
    return end - span->address >= size ? span : NULL;
}

struct bth_span *bth_heap_find_clear(struct bth_heap *heap, const struct bth_zone_bins *bins,
                                     uint64_t size, size_t most)
{
    for (unsigned bin = bth_bin_of(size); bin != NO_BIN; bin = next_bin(bins, bin)) {
        for (struct bth_span *span = bins->heads[bin]; span; span = span->next) {
            struct bth_span *part = clear_part(heap, span, size, &most);

            if (part || most == 0)
                return part;
        }
    }
    return NULL;
}

struct bth_debt *bth_heap_forgive(struct bth_span *span, uint64_t size, uint64_t *out_bytes)
{
    if (bth_list_is_empty(&span->debts))
        return NULL;
    struct bth_debt *debt = BTH_OUTER(span->debts.next, struct bth_debt, link);
    if (debt->address >= span->address + size)
        return NULL;
    *out_bytes = BTH_MIN(debt->size, span->address + size - debt->address);
    debt->address += *out_bytes;
    debt->size -= *out_bytes;
    if (debt->size == 0)
        bth_list_remove(&debt->link);
    return debt;
}

void bth_heap_take(struct bth_heap *heap, struct bth_span *span, uint64_t size)
{
    struct bth_bins *bins = span->bins;

    leave(span);
    span->yields = false;
    if (span->size > size)
        merge(heap, cut(heap, span, size, span->debts.next), bins);
}

void bth_heap_give(struct bth_heap *heap, struct bth_span *span, struct bth_debt *debt,
                   struct bth_bins *bins)
{
    if (debt) {
        *debt = (struct bth_debt){.address = span->address, .size = span->size};
        bth_list_insert(&span->debts, &debt->link);
    }
    merge(heap, span, bins);
}

void bth_heap_pay(struct bth_heap *heap, struct bth_debt *debt)
{
    /* Only a span's last debt has the same link on both sides: the span's own. */
    struct bth_link *list = debt->link.next == debt->link.previous ? debt->link.next : NULL;

    bth_list_remove(&debt->link);
    if (!list)
        return;
    struct bth_span *span = BTH_OUTER(list, struct bth_span, debts);
    leave(span);
    merge(heap, span, &heap->idle);
}

uint64_t bth_span_largest_clear(const struct bth_span *span)
{
    uint64_t start = span->address;
    uint64_t largest = 0;

    BTH_EACH (link, &span->debts) {
        const struct bth_debt *debt = BTH_OUTER(link, struct bth_debt, link);

        largest = BTH_MAX(largest, debt->address - start);
        start = debt->address + debt->size;
    }
    return span->bins ? BTH_MAX(largest, span->address + span->size - start) : 0;
}
