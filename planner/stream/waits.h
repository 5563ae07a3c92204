/* The events between a plan's two queues. */
#ifndef BTH_STREAM_WAITS_H
#define BTH_STREAM_WAITS_H

#include "planner/plan/plan.h"

/* Makes each step wait for the latest one of the other queue that it could race with. The plan has
 * its layout. */
enum berth_status bth_plan_waits(struct berth_plan *plan, struct berth_error *error);

#endif
