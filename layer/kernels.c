/* Hooks for kernels. A launch uses the memory that the kernel's arguments hold at that moment. */
#include "layer/layer.h"

#include <stdlib.h>
#include <string.h>

struct kernel {
    struct handle handle;
    char name[sizeof((struct bth_memory_slot *)NULL)->first_use];
    cl_uint argument_count;
    struct bth_memory_slot *arguments[];
};

static struct handles kernels;

void forget_kernels(void)
{
    handles_clear(&kernels);
}

/* A long name is cut. */
static void read_name(cl_kernel kernel, char *name, size_t room)
{
    size_t size = 0;

    next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *whole = calloc(size + 1, 1);
    if (whole &&
        next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, whole, NULL) == CL_SUCCESS)
        memcpy(name, whole, strnlen(whole, room - 1));
    free(whole);
}

/* `original` is the kernel that it is a clone of, or NULL. */
static cl_kernel created(cl_kernel key, cl_kernel original)
{
    struct kernel head = {{key, 1}};

    if (!key)
        return NULL;
    read_name(key, head.name, sizeof head.name);
    next->clGetKernelInfo(key, CL_KERNEL_NUM_ARGS, sizeof(cl_uint), &head.argument_count, NULL);
    const size_t size = head.argument_count * sizeof(struct bth_memory_slot *);
    journal_lock();
    struct kernel *kernel = handles_add(&kernels, key, sizeof head + size);
    const struct kernel *source = handles_find(&kernels, original);
    if (kernel)
        *kernel = head;
    if (kernel && source && source->argument_count == head.argument_count)
        memcpy(kernel->arguments, source->arguments, size);
    journal_unlock();
    return key;
}

static cl_kernel CL_API_CALL create(cl_program program, const char *name, cl_int *code)
{
    return created(next->clCreateKernel(program, name, code), NULL);
}

static cl_kernel CL_API_CALL clone_kernel(cl_kernel original, cl_int *code)
{
    return created(next->clCloneKernel(original, code), original);
}

static cl_int CL_API_CALL create_all(cl_program program, cl_uint room, cl_kernel *all,
                                     cl_uint *out_count)
{
    cl_uint own_count = 0;
    cl_uint *count = all && !out_count ? &own_count : out_count;
    const cl_int code = next->clCreateKernelsInProgram(program, room, all, count);

    for (cl_uint i = 0; code == CL_SUCCESS && all && i < *count && i < room; i++)
        created(all[i], NULL);
    return code;
}

static cl_int CL_API_CALL retain(cl_kernel kernel)
{
    const cl_int code = next->clRetainKernel(kernel);

    if (code == CL_SUCCESS)
        handles_retain(&kernels, kernel);
    return code;
}

static cl_int CL_API_CALL release(cl_kernel key)
{
    journal_lock();
    struct handle *kernel = handles_find(&kernels, key);
    if (kernel && --kernel->holders == 0)
        handles_remove(&kernels, kernel);
    journal_unlock();
    return next->clReleaseKernel(key);
}

static cl_int note_argument(cl_int code, cl_kernel key, cl_uint index, const void *memory)
{
    journal_lock();
    struct kernel *kernel = handles_find(&kernels, key);
    if (code == CL_SUCCESS && kernel && index < kernel->argument_count)
        kernel->arguments[index] = slot_of(memory);
    journal_unlock();
    return code;
}

/* Drivers need not tell an argument's type, so any value that is a live handle counts as one. */
static cl_int CL_API_CALL set_argument(cl_kernel kernel, cl_uint index, size_t size,
                                       const void *value)
{
    const cl_int code = next->clSetKernelArg(kernel, index, size, value);
    const void *memory = NULL;

    if (code == CL_SUCCESS && value && size == sizeof memory)
        memcpy(&memory, value, size);
    return note_argument(code, kernel, index, memory);
}

static cl_int CL_API_CALL set_svm_argument(cl_kernel kernel, cl_uint index, const void *pointer)
{
    return note_argument(next->clSetKernelArgSVMPointer(kernel, index, pointer), kernel, index,
                         pointer);
}

static cl_int launched(cl_int code, cl_command_queue queue, cl_kernel key)
{
    if (code != CL_SUCCESS)
        return code;
    note_queue(queue);
    journal_lock();
    const struct kernel *kernel = handles_find(&kernels, key);
    const uint64_t step = journal_step();
    for (cl_uint i = 0; kernel && i < kernel->argument_count; i++)
        journal_use(kernel->arguments[i], step, kernel->name);
    journal_unlock();
    return code;
}

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                 const size_t *offset, const size_t *global, const size_t *local,
                                 EVENT_PARAMETERS)
{
    return launched(
        next->clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, EVENTS), queue,
        kernel);
}

static cl_int CL_API_CALL launch_task(cl_command_queue queue, cl_kernel kernel, EVENT_PARAMETERS)
{
    return launched(next->clEnqueueTask(queue, kernel, EVENTS), queue, kernel);
}

void hook_kernels(cl_icd_dispatch *hooks)
{
    hooks->clCreateKernel = create;
    hooks->clCloneKernel = clone_kernel;
    hooks->clCreateKernelsInProgram = create_all;
    hooks->clRetainKernel = retain;
    hooks->clReleaseKernel = release;
    hooks->clSetKernelArg = set_argument;
    hooks->clSetKernelArgSVMPointer = set_svm_argument;
    hooks->clEnqueueNDRangeKernel = launch;
    hooks->clEnqueueTask = launch_task;
}
