/* A runtime: one device, its queue, and one ledger with one ceiling. */
#ifndef BERTH_RUNTIME_H
#define BERTH_RUNTIME_H

#include <berth/device.h>
#include <berth/ledger.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Thread-safe. */
struct berth_runtime;

/* berth addresses memory as a buffer and an offset, and makes no sub-buffers for it. */
struct berth_range {
    cl_mem buffer;
    uint64_t offset; /* bytes */
    uint64_t size;
};

/* Set at most one of `device`, `context` and `queue`. What berth borrows, it retains. */
struct berth_runtime_options {
    size_t struct_size;
    const char *device;     /* a selector for berth_devices_find */
    cl_context context;     /* borrowed; berth makes a queue for its first GPU, or first device */
    cl_command_queue queue; /* borrowed, with its context and device. It may be out of order. */
    uint64_t ceiling_bytes; /* on held bytes, at every instant; 0: none */
};

/* The caller owns the runtime, and destroys it after all that was made from it. */
enum berth_status berth_runtime_create(const struct berth_runtime_options *options,
                                       struct berth_runtime **out_runtime,
                                       struct berth_error *error);

/* Waits for the releases that are still deferred. */
void berth_runtime_destroy(struct berth_runtime *runtime);

/* These last as long as the runtime. */
const struct berth_device *berth_runtime_device(const struct berth_runtime *runtime);
cl_context berth_runtime_context(const struct berth_runtime *runtime);
cl_command_queue berth_runtime_queue(const struct berth_runtime *runtime);
const struct berth_ledger *berth_runtime_ledger(const struct berth_runtime *runtime);

/* Waits until every release that has been deferred so far is done. */
enum berth_status berth_runtime_wait(struct berth_runtime *runtime, struct berth_error *error);

#ifdef __cplusplus
}
#endif
#endif
