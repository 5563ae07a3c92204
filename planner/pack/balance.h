/* Weighs time by the load that is still to be placed. Waste in the fullest sections adds to the
 * height and waste elsewhere is free, so the skyline should cover the fullest first. */
#ifndef BTH_PACK_BALANCE_H
#define BTH_PACK_BALANCE_H

#include "planner/pack/problem.h"

struct bth_balance {
    const struct bth_problem *problem;
    int64_t *loads;    /* by section */
    double *marks;     /* by section, and one more: the weight of the sections before it */
    float *priorities; /* by item */
};

/* It lives in `region`. */
enum berth_status bth_balance_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_balance *out_balance, struct berth_error *error);

/* Counts the bytes that are not placed, or lie above `level`. Returns the most in one section. */
uint64_t bth_balance_count(struct bth_balance *balance, const uint64_t *offsets, uint64_t level);

/* Counts likewise. A section's weight then falls by a factor of e for each 1 / `sharpness` of the
 * peak that it has less than the fullest. An unplaced item's priority is the logarithm of its
 * weight, plus its bias. */
void bth_balance_weigh(struct bth_balance *balance, const uint64_t *offsets, uint64_t level,
                       double sharpness, const float *biases);

#endif
