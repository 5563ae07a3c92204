/* One greedy pass over a packing problem. */
#ifndef BTH_PACK_SKYLINE_H
#define BTH_PACK_SKYLINE_H

#include "planner/pack/sections.h"

struct bth_skyline;

/* It lives in `region`. Fails for pinned buffers that overlap. */
enum berth_status bth_skyline_create(const struct bth_sections *sections, struct bth_region *region,
                                     struct bth_skyline **out_skyline, struct berth_error *error);

/* Fills `offsets` and returns the height. An item that would end above `cap` is BTH_UNPLACED.
 * Both arrays go by the items. */
uint64_t bth_skyline_fill(struct bth_skyline *skyline, const double *priorities, uint64_t cap,
                          uint64_t *offsets);

#endif
