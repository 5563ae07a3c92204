#include "tests/support/memory.h"

#include "base/random.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define MAX_PRETENCES 4

static struct {
    _Atomic(cl_command_queue) queue;
    _Atomic cl_int status;
} pretences[MAX_PRETENCES];

static cl_int ask_event(cl_event event, cl_event_info key, size_t size, void *value,
                        size_t *out_size)
{
    const cl_int code = clGetEventInfo(event, key, size, value, out_size);
    cl_command_queue queue = NULL;

    if (key != CL_EVENT_COMMAND_EXECUTION_STATUS)
        return code;
    clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue, NULL);
    for (size_t i = 0; i < MAX_PRETENCES; i++) {
        const cl_int status = pretences[i].status;

        if (status != CL_COMPLETE && pretences[i].queue == queue)
            *(cl_int *)value = status;
    }
    return code;
}

void pretend(cl_command_queue queue, cl_int status)
{
    size_t i = 0;

    while (i < MAX_PRETENCES - 1 && pretences[i].queue && pretences[i].queue != queue)
        i++;
    ck_assert(driver.GetEventInfo == ask_event);
    pretences[i].queue = queue;
    pretences[i].status = status;
}

void allow_pretence(void)
{
    driver.GetEventInfo = ask_event;
}

struct berth_runtime *runtime_under(uint64_t ceiling_bytes)
{
    allow_pretence();
    return runtime_with((struct berth_runtime_options){.ceiling_bytes = ceiling_bytes});
}

static void release_queue(void *queue)
{
    clFinish(queue);
    clReleaseCommandQueue(queue);
}

cl_command_queue queue_of(const struct berth_runtime *runtime,
                          cl_command_queue_properties properties)
{
    return defer(clCreateCommandQueue(berth_runtime_context(runtime),
                                      berth_runtime_device(runtime)->id, properties, NULL),
                 release_queue);
}

static void release_event(void *event)
{
    clReleaseEvent(event);
}

cl_event marker_on(cl_command_queue queue)
{
    cl_event event = NULL;

    ck_assert_int_eq(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event), CL_SUCCESS);
    return defer(event, release_event);
}

static void release_kernel(void *kernel)
{
    clReleaseKernel(kernel);
}

cl_kernel kernel_of(const struct berth_runtime *runtime, const char *source)
{
    cl_program program =
        clCreateProgramWithSource(berth_runtime_context(runtime), 1, &source, NULL, NULL);

    ck_assert_int_eq(clBuildProgram(program, 0, NULL, "", NULL, NULL), CL_SUCCESS);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    clReleaseProgram(program);
    return defer(kernel, release_kernel);
}

void *random_bytes(uint64_t size, uint64_t seed)
{
    unsigned char *bytes = zeros(size);

    for (uint64_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)bth_random_next(&seed);
    return bytes;
}

struct berth_buffer take(struct berth_runtime *runtime, uint64_t size, cl_command_queue queue)
{
    struct berth_buffer buffer;

    OK(berth_pool_take(runtime, size, queue, &buffer, &fault));
    return buffer;
}

struct berth_buffer create(struct berth_runtime *runtime,
                           const struct berth_buffer_options *options)
{
    struct berth_buffer buffer;

    OK(berth_buffer_create(runtime, options, &buffer, &fault));
    return buffer;
}

void release(struct berth_runtime *runtime, struct berth_buffer buffer,
             const struct berth_work *after)
{
    OK(berth_buffer_release(runtime, &buffer, after, &fault));
}

void expect_contents(const struct berth_runtime *runtime, struct berth_range range,
                     const void *bytes)
{
    void *found = zeros(range.size);

    ck_assert_int_eq(clEnqueueReadBuffer(berth_runtime_queue(runtime), range.buffer, CL_TRUE,
                                         range.offset, range.size, found, 0, NULL, NULL),
                     CL_SUCCESS);
    ck_assert_msg(memcmp(found, bytes, range.size) == 0, "the contents differ");
}

bool overlap(struct berth_range a, struct berth_range b)
{
    return a.buffer == b.buffer && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

struct berth_ledger_snapshot account_of(const struct berth_runtime *runtime, enum berth_owner owner)
{
    struct berth_ledger_snapshot snapshot = {sizeof snapshot};

    OK(berth_ledger_read(berth_runtime_ledger(runtime), owner, &snapshot, &fault));
    return snapshot;
}

void await_no_retired_bytes(const struct berth_runtime *runtime)
{
    while (ledger_of(runtime).retired_bytes > 0)
        usleep(1000);
}

static int fills_to_fail;

static cl_int fail_fill(cl_command_queue queue, cl_mem buffer, const void *pattern,
                        size_t pattern_size, size_t offset, size_t size, cl_uint waits,
                        const cl_event *list, cl_event *event)
{
    return fills_to_fail-- > 0 ? CL_MEM_OBJECT_ALLOCATION_FAILURE
                               : clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset,
                                                     size, waits, list, event);
}

void fail_fills(int count)
{
    driver.EnqueueFillBuffer = fail_fill;
    fills_to_fail = count;
}

struct berth_residents_snapshot residents_of(struct berth_runtime *runtime)
{
    struct berth_residents_snapshot snapshot = {sizeof snapshot};

    OK(berth_residents_read(runtime, &snapshot, &fault));
    return snapshot;
}
