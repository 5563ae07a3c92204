/* Lifetimes and packings. What these return lasts until the test ends. */
#ifndef TESTS_PACKING_H
#define TESTS_PACKING_H

#include "tests/support/support.h"

struct berth_lifetimes *keep_lifetimes(struct berth_lifetimes *lifetimes);
struct berth_lifetimes *no_lifetimes(void);
struct berth_lifetimes *lifetimes_of(const char *csv);
void add_lifetime(struct berth_lifetimes *lifetimes, struct berth_lifetime buffer);

/* Lifetimes that cross at random. With `features`, some are aligned, have gaps, or are pinned. */
struct berth_lifetimes *tangle(uint64_t seed, int64_t count, int64_t longest, bool features);

const struct berth_packing_info *packed(const struct berth_lifetimes *lifetimes,
                                        struct berth_pack_options options);

/* The same, and its offsets pass the checker after a trip through CSV. */
const struct berth_packing_info *pack_checked(const struct berth_lifetimes *lifetimes,
                                              struct berth_pack_options options);

#endif
