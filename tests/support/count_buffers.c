/* For LD_PRELOAD: counts a program's OpenCL buffers from outside, and writes the count as JSON to
 * buffers.json when the program ends. */
#include <CL/cl.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t held;
static size_t peak;
static size_t created;

static void find_next(const char *name, void *out_function)
{
    void *symbol = dlsym(RTLD_NEXT, name);

    memcpy(out_function, &symbol, sizeof symbol);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    __typeof__(clCreateBuffer) *next = NULL;

    find_next("clCreateBuffer", &next);
    cl_mem buffer = next(context, flags, size, host_ptr, errcode_ret);
    pthread_mutex_lock(&lock);
    created += buffer != NULL;
    held += buffer ? size : 0;
    peak = held > peak ? held : peak;
    pthread_mutex_unlock(&lock);
    return buffer;
}

cl_int clReleaseMemObject(cl_mem memobj)
{
    __typeof__(clReleaseMemObject) *next = NULL;
    __typeof__(clGetMemObjectInfo) *ask = NULL;
    size_t size = 0;

    find_next("clReleaseMemObject", &next);
    find_next("clGetMemObjectInfo", &ask);
    ask(memobj, CL_MEM_SIZE, sizeof size, &size, NULL);
    pthread_mutex_lock(&lock);
    held -= size;
    pthread_mutex_unlock(&lock);
    return next(memobj);
}

/* The shell and the linker that the program may start are preloaded too, but create nothing. */
static __attribute__((destructor)) void report(void)
{
    FILE *file = created > 0 ? fopen("buffers.json", "w") : NULL;

    if (file) {
        fprintf(file, "{\"peak\": %zu, \"held\": %zu, \"created\": %zu}\n", peak, held, created);
        fclose(file);
    }
}
