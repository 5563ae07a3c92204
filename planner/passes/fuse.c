#include "planner/passes/fuse.h"

enum berth_status bth_fuse(const struct bth_schedule *schedule, struct bth_region *region,
                           struct bth_steps *out_steps, struct berth_error *error)
{
    (void)region;
    (void)error;
    *out_steps = (struct bth_steps){schedule->steps, schedule->step_count};
    return BERTH_OK;
}
