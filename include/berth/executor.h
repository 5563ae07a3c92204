/* An executor runs one plan of one graph, in exactly the planned bytes. */
#ifndef BERTH_EXECUTOR_H
#define BERTH_EXECUTOR_H

#include <berth/plan.h>
#include <berth/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time. Its commands go, in order, to its runtime's queue. */
struct berth_executor;

enum berth_executor_flags {
    BERTH_EXECUTOR_RANDOM_WEIGHTS = 1 << 0, /* in place of those whose data is missing */
};

struct berth_executor_options {
    size_t struct_size;
    uint64_t flags; /* berth_executor_flags */
    uint64_t seed;  /* of the random weights */
    /* The caller's memory for the plan's first arenas; berth creates those whose buffer is NULL.
     * Each is readable and writable, at an offset that keeps the plan's alignment. A `size` of 0
     * stands for the rest of the buffer. */
    const struct berth_range *arenas;
    size_t arena_count;
};

/* Checks the plan against the graph and the device, builds the kernels, creates the arenas and
 * uploads the weights. The executor refers to neither the graph nor the plan afterwards. The
 * caller owns it. */
enum berth_status
berth_executor_create(struct berth_runtime *runtime, const struct berth_graph *graph,
                      const struct berth_plan *plan, const struct berth_executor_options *options,
                      struct berth_executor **out_executor, struct berth_error *error);

/* Does not wait: the arenas are retired, and released once the device has finished with them. */
void berth_executor_destroy(struct berth_executor *executor);

/* Gives an external input or output its buffer, for the runs from now on. The caller keeps the
 * buffer alive while it is bound. That of an output must be readable too: a run may hold other
 * values there first. */
enum berth_status berth_executor_bind(struct berth_executor *executor, const char *name,
                                      const struct berth_range *range, struct berth_error *error);

/* These copy the whole tensor, and return when the copy is done. An input keeps its value over
 * runs unless it is donated. Then each run needs it anew, and writing it ends the outputs of the
 * run before. */
enum berth_status berth_executor_write_input(struct berth_executor *executor, const char *name,
                                             const void *data, uint64_t size,
                                             struct berth_error *error);
enum berth_status berth_executor_read_output(struct berth_executor *executor, const char *name,
                                             void *data, uint64_t size, struct berth_error *error);
enum berth_status berth_executor_write_state(struct berth_executor *executor, const char *name,
                                             const void *data, uint64_t size,
                                             struct berth_error *error);
enum berth_status berth_executor_read_state(struct berth_executor *executor, const char *name,
                                            void *data, uint64_t size, struct berth_error *error);

/* Runs once, and waits. It allocates nothing. */
enum berth_status berth_executor_run(struct berth_executor *executor, struct berth_error *error);

/* Starts a run and returns. `out_event` may be NULL; otherwise the caller releases the event,
 * which completes with the run. */
enum berth_status berth_executor_enqueue(struct berth_executor *executor, cl_event *out_event,
                                         struct berth_error *error);

#ifdef __cplusplus
}
#endif
#endif
