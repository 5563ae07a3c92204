/* A slower exact search, for raised windows. With those, two buffers can interlock: each lies above
 * the other at some step, and no order of the buffers builds the packing. */
#ifndef BTH_PACK_PAIRS_H
#define BTH_PACK_PAIRS_H

#include "planner/pack/contacts.h"
#include "planner/pack/effort.h"

#define BTH_MAX_PAIRED_PIECES 256

struct bth_pair_search;

/* It lives in `region`. */
enum berth_status bth_pairs_create(const struct bth_problem *problem, struct bth_region *region,
                                   struct bth_pair_search **out_search, struct berth_error *error);

/* Looks for a packing within `capacity`, each run for twice as long, up to `most_work`. */
enum bth_verdict bth_pairs_run(struct bth_pair_search *search, uint64_t capacity,
                               uint64_t most_work, struct bth_effort *effort, uint64_t *offsets);

#endif
