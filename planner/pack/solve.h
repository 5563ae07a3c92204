/* The one solver, for berth_pack and for plans. */
#ifndef BTH_PACK_SOLVE_H
#define BTH_PACK_SOLVE_H

#include "planner/pack/effort.h"
#include "planner/pack/problem.h"

#define BTH_NO_CAPACITY UINT64_MAX

struct bth_wish {
    uint64_t capacity;
    bool minimizes; /* once it is within the capacity */
    uint64_t seed;  /* not 0 for a repair, which differs from the last and makes none itself */
};

struct bth_solution {
    uint64_t *offsets; /* by the problem's items */
    uint64_t height;
    uint64_t bound; /* above the capacity, it proves that nothing fits */
    uint64_t work;
    /* If a search raised the bound: the items [first_proof, end_proof), which need that much. */
    uint32_t first_proof;
    uint32_t end_proof;
};

#define BTH_HEIGHT_OVERFLOWS(error)                                                                \
    BTH_BAD(error, "the packing's height overflows: the limit is 2^63 - 1 bytes")

/* It always finds a packing, unless its height would overflow. The offsets live in `region`. */
enum berth_status bth_solve(const struct bth_problem *problem, struct bth_wish wish,
                            const struct bth_limits *limits, struct bth_region *region,
                            struct bth_solution *out_solution, struct berth_error *error);

/* The same, without scale.c's change of units. */
enum berth_status bth_solve_as_given(const struct bth_problem *problem, struct bth_wish wish,
                                     const struct bth_limits *limits, struct bth_region *region,
                                     struct bth_solution *out_solution, struct berth_error *error);

/* ---- explain.c ---- */

struct bth_conflict {
    const struct berth_lifetime **buffers;
    size_t count;
    bool at_once; /* they are live together, and their bytes alone are too many */
};

/* Finds a few buffers that need more than `capacity` by themselves. The solution's bound is above
 * it, though no buffer's own end is. They live in `region`. */
enum berth_status bth_explain(const struct bth_problem *problem,
                              const struct bth_solution *solution, uint64_t capacity,
                              const struct bth_limits *limits, struct bth_region *region,
                              struct bth_conflict *out_conflict, struct berth_error *error);

#endif
