/* A plan under a budget: weights are streamed, operators run in pieces, activations are spilled. */
#ifndef BTH_STREAM_STREAM_H
#define BTH_STREAM_STREAM_H

#include "planner/passes/draft.h"

/* `plain` is the best draft with none of that. The caller owns the plan. If none fits, it is the
 * one for the smallest budget that works, or NULL if none works. */
enum berth_status bth_stream(const struct bth_drafting *drafting, const struct bth_draft *plain,
                             uint64_t budget_bytes, struct berth_plan **out_plan);

#endif
