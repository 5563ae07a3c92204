#include "planner/pack/balance.h"

#include "base/checked.h"

#include <math.h>
#include <string.h>

#define MOST_EXPONENT 15 /* so that no weight is lost in the sum of those before it */

enum berth_status bth_balance_create(const struct bth_problem *problem, struct bth_region *region,
                                     struct bth_balance *out_balance, struct berth_error *error)
{
    *out_balance = (struct bth_balance){problem};
    BTH_NEW(out_balance->loads, region, (size_t)problem->section_count + 1, error);
    BTH_NEW(out_balance->marks, region, (size_t)problem->section_count + 1, error);
    BTH_NEW(out_balance->priorities, region, problem->item_count, error);
    return BERTH_OK;
}

uint64_t bth_balance_count(struct bth_balance *balance, const uint64_t *offsets, uint64_t level)
{
    const struct bth_problem *p = balance->problem;
    int64_t *loads = balance->loads;
    int64_t load = 0;
    int64_t most = 0;

    memset(loads, 0, ((size_t)p->section_count + 1) * sizeof *loads);
    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++) {
        const uint64_t offset = offsets[piece->item];
        const uint64_t above =
            offset == BTH_UNPLACED ? UINT64_MAX : BTH_MAX(offset + piece->high, level) - level;
        const int64_t bytes = (int64_t)BTH_MIN(above, piece->high - piece->low);

        loads[piece->first] += bytes;
        loads[piece->end] -= bytes;
    }
    for (uint32_t at = 0; at < p->section_count; at++) {
        loads[at] = load += loads[at];
        most = BTH_MAX(most, load);
    }
    return (uint64_t)most;
}

void bth_balance_weigh(struct bth_balance *balance, const uint64_t *offsets, uint64_t level,
                       double sharpness, const float *biases)
{
    const struct bth_problem *p = balance->problem;
    const int64_t most = (int64_t)bth_balance_count(balance, offsets, level);
    const double scale = sharpness / (double)p->loads[p->peak];
    double *marks = balance->marks;

    for (uint32_t at = 0; at < p->section_count; at++) {
        const double exponent = scale * (double)(most - balance->loads[at]);

        marks[at + 1] = marks[at] + (double)expf(-(float)BTH_MIN(exponent, MOST_EXPONENT));
    }
    for (uint32_t i = 0; i < p->item_count; i++)
        if (offsets[i] == BTH_UNPLACED)
            balance->priorities[i] =
                biases[i] + logf((float)(marks[p->items[i].end] - marks[p->items[i].first]));
}
