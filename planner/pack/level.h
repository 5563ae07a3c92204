/* The exact search, which builds a packing from the bottom up. */
#ifndef BTH_PACK_LEVEL_H
#define BTH_PACK_LEVEL_H

#include "planner/pack/contacts.h"
#include "planner/pack/effort.h"

struct bth_level_search;

/* It lives in `region`. */
enum berth_status bth_level_create(const struct bth_contacts *contacts, uint64_t seed,
                                   struct bth_region *region, struct bth_level_search **out_search,
                                   struct berth_error *error);

/* Makes one run, of at most `most_work`, for a packing within `capacity`. Runs differ, learn from
 * those before them, and now and then are longer. With raised windows it can miss a packing, so it
 * gives up rather than deny one. `offsets` go by the items, and are valid only if it finds one. */
enum bth_verdict bth_level_run(struct bth_level_search *search, uint64_t capacity,
                               uint64_t most_work, struct bth_effort *effort, uint64_t *offsets);

#endif
