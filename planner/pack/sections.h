/* A packing problem with time cut into sections, inside which nothing starts or ends. */
#ifndef BTH_PACK_SECTIONS_H
#define BTH_PACK_SECTIONS_H

#include "planner/pack/pack.h"

struct bth_item {
    size_t first; /* live over the sections [first, end) */
    size_t end;
    struct bth_buffer *buffer;
};

struct bth_sections {
    struct bth_item *items; /* in the order of `first` */
    size_t item_count;
    size_t count;
    int64_t *loads; /* room for count + 1 sums */
};

enum berth_status bth_sections_create(struct bth_buffer *const *buffers, size_t count,
                                      struct bth_region *region, struct bth_sections *out_sections,
                                      struct berth_error *error);

#define BTH_UNPLACED UINT64_MAX

/* The most bytes that are live at once. With `offsets`, only unplaced items count. */
uint64_t bth_sections_peak(const struct bth_sections *sections, const uint64_t *offsets);

#endif
