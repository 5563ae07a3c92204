/* What a region of a program costs in time and in berth's memory. */
#ifndef BERTH_MEASURE_H
#define BERTH_MEASURE_H

#include <berth/runtime.h>

BERTH_BEGIN_DECLARATIONS

/* One thread at a time. It counts what all threads do with its runtime. */
struct berth_measurement;

/* Waits for the runtime's queue, its pending work and these other queues, and starts the clock.
 * The queues must last until it stops. The caller destroys the measurement. */
enum berth_status berth_measurement_start(struct berth_runtime *runtime, const char *label,
                                          const cl_command_queue *queues, size_t queue_count,
                                          struct berth_measurement **out_measurement,
                                          struct berth_error *error);

/* Waits for the same, and stops the clock. */
enum berth_status berth_measurement_stop(struct berth_measurement *measurement,
                                         struct berth_error *error);

void berth_measurement_destroy(struct berth_measurement *measurement);

struct berth_measurement_result {
    double seconds;
    /* Of that time, the share in the driver's memory calls or waiting for retired bytes. Threads'
     * times add up, so it is capped at 1. */
    double memory_share;
    const struct berth_ledger_snapshot *ledger; /* as from berth_ledger_subtract */
    const char *text;                           /* one line for people, with no line end */
};

/* NULL until it has stopped. It lasts as long as the measurement. */
const struct berth_measurement_result *
berth_measurement_result(const struct berth_measurement *measurement);

BERTH_END_DECLARATIONS
#endif
