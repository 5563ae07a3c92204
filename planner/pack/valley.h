/* An exact search for plain problems, which fills whichever valley is most likely to fail. */
#ifndef BTH_PACK_VALLEY_H
#define BTH_PACK_VALLEY_H

#include "planner/pack/contacts.h"
#include "planner/pack/effort.h"

struct bth_valley_search;

/* Whether no item has a pin or uses a gap, and padding alone keeps every alignment. */
bool bth_valley_suits(const struct bth_problem *problem);

/* It lives in `region`. */
enum berth_status bth_valley_create(const struct bth_contacts *contacts, uint64_t seed,
                                    struct bth_region *region,
                                    struct bth_valley_search **out_search,
                                    struct berth_error *error);

/* Like bth_level_run. If an item has padding it can miss a packing, so it denies none. */
enum bth_verdict bth_valley_run(struct bth_valley_search *search, uint64_t capacity,
                                uint64_t most_work, struct bth_effort *effort, uint64_t *offsets);

#endif
