/* Buffers on the real device, and a way to make its work look unfinished or failed. Real drivers
 * cannot be asked for that: a pending user event forbids releases. */
#ifndef TESTS_MEMORY_H
#define TESTS_MEMORY_H

#include "tests/support/device.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

#define ON(q) (&(struct berth_work){.queue = (q)})
#define OPTIONS(...)                                                                               \
    (&(struct berth_buffer_options){sizeof(struct berth_buffer_options), __VA_ARGS__})

/* These last until the test ends. */
struct berth_runtime *runtime_under(uint64_t ceiling_bytes);
cl_command_queue queue_of(const struct berth_runtime *runtime,
                          cl_command_queue_properties properties);
cl_event marker_on(cl_command_queue queue);
cl_kernel kernel_of(const struct berth_runtime *runtime, const char *source);
void *random_bytes(uint64_t size, uint64_t seed);

/* Before the runtime is made. runtime_under does it. */
void allow_pretence(void);

/* From now on, berth sees this status for every event of the queue. CL_COMPLETE ends that. */
void pretend(cl_command_queue queue, cl_int status);

/* The driver has no memory for berth's next fills, which are its first use of a new buffer. */
void fail_fills(int count);

struct berth_buffer take(struct berth_runtime *runtime, uint64_t size, cl_command_queue queue);
struct berth_buffer create(struct berth_runtime *runtime,
                           const struct berth_buffer_options *options);
void release(struct berth_runtime *runtime, struct berth_buffer buffer,
             const struct berth_work *after);

/* Reads it with plain OpenCL. */
void expect_contents(const struct berth_runtime *runtime, struct berth_range range,
                     const void *bytes);

bool overlap(struct berth_range a, struct berth_range b);

struct berth_ledger_snapshot account_of(const struct berth_runtime *runtime,
                                        enum berth_owner owner);

struct berth_residents_snapshot residents_of(struct berth_runtime *runtime);

/* Calls nothing that would reclaim, so only the reaper can end this. */
void await_no_retired_bytes(const struct berth_runtime *runtime);

#endif
