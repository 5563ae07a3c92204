/* A device with its context and queue, made by berth or borrowed. */
#ifndef BTH_DEVICE_CONTEXT_H
#define BTH_DEVICE_CONTEXT_H

#include "runtime/device/device.h"
#include "runtime/device/trace.h"

#include <berth/runtime.h>

/* Immutable once it is open. Set `cl`, and zero the rest. */
struct bth_context {
    const struct bth_driver *cl;
    struct bth_device device;
    cl_context context;
    cl_command_queue queue;
    bool out_of_order;
    /* In order, for berth's own commands on memory that nobody is using. */
    cl_command_queue service;
    const char *disk_cache; /* the root for bth_disk_cache_folder */
    enum berth_program_cache program_cache;
    uint64_t program_cache_bytes;
    struct berth_trace *trace; /* or NULL */
    struct bth_region region;
};

/* The caller closes it, also after a failure. */
enum berth_status bth_context_open(struct bth_context *context,
                                   const struct berth_runtime_options *options,
                                   struct berth_error *error);
void bth_context_close(struct bth_context *context);

/* An in-order queue. `name` is a literal, for the trace. */
enum berth_status bth_context_make_queue(const struct bth_context *context, const char *name,
                                         cl_command_queue *out_queue, struct berth_error *error);

/* Takes the code of an enqueue, and returns it. `event` is where the enqueue put its event. */
static inline cl_int bth_traced(cl_int code, const struct bth_context *context,
                                cl_command_queue queue, const cl_event *event, struct bth_note note)
{
    if (context->trace && code == CL_SUCCESS)
        bth_trace_command(context->trace, queue, *event, &note);
    return code;
}

/* Makes the queue's next command wait for all before it, where the queue does not by itself. */
cl_int bth_context_order(const struct bth_context *context);

/* Fails unless it is a queue of this context. */
enum berth_status bth_context_check_queue(const struct bth_context *context, cl_command_queue queue,
                                          bool *out_in_order, struct berth_error *error);

/* Checks a caller's queue, or replaces NULL by the context's, and makes its next commands wait for
 * all before them. */
enum berth_status bth_context_join_queue(const struct bth_context *context, cl_command_queue *queue,
                                         struct berth_error *error);

/* Copy between the host and a range, in the queue's order, and wait. */
enum berth_status bth_context_write(const struct bth_context *context, struct berth_range range,
                                    const void *data, const char *name, struct berth_error *error);
enum berth_status bth_context_read(const struct bth_context *context, struct berth_range range,
                                   void *data, const char *name, struct berth_error *error);

/* A caller's range, as the driver describes it. */
struct bth_borrowed {
    struct berth_range range;
    struct berth_range whole; /* the same bytes in the parent, if the buffer is a sub-buffer */
    cl_mem_flags flags;
};

/* Fails unless the range has `size` bytes in a buffer of this context. */
enum berth_status bth_context_borrow(const struct bth_context *context,
                                     const struct berth_range *range, uint64_t size,
                                     uint64_t alignment, struct bth_borrowed *out_borrowed,
                                     struct berth_error *error);

#endif
