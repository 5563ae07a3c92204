/* The searches count in signed bytes, and a first packing may be several times too high. So a
 * problem that comes near 2^63 is solved in units of its grain. */
#include "planner/pack/solve.h"

#include "base/checked.h"

#define HUGE_BYTES (UINT64_C(1) << 48)

static bool is_huge(const struct bth_problem *p)
{
    bool huge = p->bound >= HUGE_BYTES;

    for (uint32_t i = 0; i < p->item_count; i++)
        huge |= p->items[i].alignment >= HUGE_BYTES;
    return huge;
}

/* An alignment is a multiple of the grain, or divides it. */
static enum berth_status divide(const struct berth_lifetime *buffer, uint64_t grain,
                                struct bth_region *region, struct berth_lifetime *out_buffer,
                                struct berth_error *error)
{
    struct berth_gap *gaps = NULL;

    BTH_KEEP(gaps, bth_region_copy(region, buffer->gaps, buffer->gap_count, sizeof *gaps), error);
    for (size_t i = 0; i < buffer->gap_count; i++) {
        gaps[i].window_lower /= grain;
        gaps[i].window_upper /= grain;
    }
    *out_buffer = *buffer;
    out_buffer->size /= grain;
    out_buffer->offset /= grain;
    out_buffer->alignment = BTH_MAX(buffer->alignment / grain, 1);
    out_buffer->gaps = gaps;
    return BERTH_OK;
}

/* Its items keep their order, since it has the same sections. */
static enum berth_status divide_all(const struct bth_problem *p, struct bth_region *region,
                                    struct bth_problem *out_problem, struct berth_error *error)
{
    struct berth_lifetime *copies = NULL;
    const struct berth_lifetime **buffers = NULL;

    BTH_NEW(copies, region, p->item_count, error);
    BTH_NEW(buffers, region, p->item_count, error);
    for (uint32_t i = 0; i < p->item_count; i++) {
        BTH_TRY(divide(p->items[i].buffer, p->grain, region, &copies[i], error));
        buffers[i] = &copies[i];
    }
    BTH_TRY(bth_problem_create(buffers, p->item_count, region, out_problem, error));
    out_problem->bound = BTH_MAX(out_problem->bound, p->bound / p->grain);
    return BERTH_OK;
}

/* `units` is below 2^63, and so is the grain. */
static uint64_t bytes_of(uint64_t units, uint64_t grain, bool *overflow)
{
    return (uint64_t)bth_mul((int64_t)units, (int64_t)grain, overflow);
}

struct relay {
    const struct bth_limits *limits;
    uint64_t grain;
};

static void relay_progress(const struct berth_progress *progress, void *context)
{
    const struct relay *relay = context;
    struct berth_progress in_bytes = *progress;
    bool overflow = false;

    in_bytes.height = bytes_of(progress->height, relay->grain, &overflow);
    in_bytes.lower_bound = bytes_of(progress->lower_bound, relay->grain, &overflow);
    if (!overflow)
        relay->limits->on_progress(&in_bytes, relay->limits->context);
}

enum berth_status bth_solve(const struct bth_problem *problem, struct bth_wish wish,
                            const struct bth_limits *limits, struct bth_region *region,
                            struct bth_solution *out_solution, struct berth_error *error)
{
    const uint64_t grain = problem->grain;
    struct relay relay = {limits, grain};
    struct bth_limits relayed = *limits;
    struct bth_problem divided;
    bool overflow = false;

    if (grain == 1 || !is_huge(problem))
        return bth_solve_as_given(problem, wish, limits, region, out_solution, error);
    BTH_TRY(divide_all(problem, region, &divided, error));
    relayed.on_progress = limits->on_progress ? relay_progress : NULL;
    relayed.context = &relay;
    wish.capacity /= grain;
    BTH_TRY(bth_solve_as_given(&divided, wish, &relayed, region, out_solution, error));
    out_solution->height = bytes_of(out_solution->height, grain, &overflow);
    if (overflow)
        return BTH_HEIGHT_OVERFLOWS(error);
    out_solution->bound *= grain;
    for (uint32_t i = 0; i < problem->item_count; i++)
        out_solution->offsets[i] *= grain;
    return BERTH_OK;
}
