/* A packing problem, with time cut into sections: the largest sets of buffers that are live
 * together. */
#ifndef BTH_PACK_PROBLEM_H
#define BTH_PACK_PROBLEM_H

#include "base/region.h"

#include <berth/lifetimes.h>

#define BTH_UNPLACED UINT64_MAX

/* A stretch of a buffer's life in which it needs the same bytes. */
struct bth_piece {
    uint32_t first; /* the sections [first, end) */
    uint32_t end;
    uint32_t item;
    uint64_t low; /* its bytes [low, high) */
    uint64_t high;
};

/* A buffer that needs bytes at some step. */
struct bth_item {
    uint32_t first; /* of all its pieces */
    uint32_t end;
    uint32_t first_piece;
    uint32_t piece_count;
    uint64_t size;
    uint64_t heaviest; /* the most load in its sections */
    uint64_t alignment;
    uint64_t pin; /* BTH_UNPLACED if it has none */
    const struct berth_lifetime *buffer;
};

struct bth_problem {
    struct bth_item *items; /* in the order of `first` */
    struct bth_piece *pieces;
    uint32_t item_count;
    uint32_t piece_count;
    uint32_t section_count;
    uint32_t *first_item; /* by section, and one more: the first that starts there or later */
    uint64_t *loads;      /* by section: its pieces' padded bytes */
    uint32_t peak;        /* the first section with the most */
    uint64_t
        padding;    /* every offset is a multiple of this, so a piece's bytes may be padded to it */
    uint64_t grain; /* some lowest packing has a height that is a multiple of this */
    uint64_t bound; /* on the height, with the buffers that are no items */
    bool has_gaps;  /* an item without a pin has several pieces */
    bool has_raised_windows; /* a piece's `low` is not 0 */
};

/* The buffers have been checked, as by berth_lifetimes_add, and pins keep their alignment. */
enum berth_status bth_problem_create(const struct berth_lifetime *const *buffers, size_t count,
                                     struct bth_region *region, struct bth_problem *out_problem,
                                     struct berth_error *error);

/* For values below 2^63, which cannot overflow. */
static inline uint64_t bth_align(uint64_t offset, uint64_t alignment)
{
    if ((alignment & (alignment - 1)) == 0)
        return (offset + alignment - 1) & -alignment;
    return offset + (alignment - offset % alignment) % alignment;
}

static inline uint64_t bth_padded_bytes(const struct bth_problem *problem,
                                        const struct bth_piece *piece)
{
    return bth_align(piece->high - piece->low, problem->padding);
}

static inline bool bth_pieces_meet(const struct bth_piece *a, const struct bth_piece *b)
{
    return a->first < b->end && b->first < a->end;
}

static inline uint64_t bth_item_steps(const struct bth_item *item)
{
    return (uint64_t)item->buffer->upper - (uint64_t)item->buffer->lower;
}

/* Whether it has no pin, and needs all its bytes in all its sections. */
static inline bool bth_item_is_plain(const struct bth_problem *problem, const struct bth_item *item)
{
    const struct bth_piece *piece = &problem->pieces[item->first_piece];

    return item->pin == BTH_UNPLACED && item->piece_count == 1 &&
           piece->high - piece->low == item->size;
}

/* `offsets` go by the items, and are all placed. */
uint64_t bth_problem_height(const struct bth_problem *problem, const uint64_t *offsets);

#endif
