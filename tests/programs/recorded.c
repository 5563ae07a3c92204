/* A plain OpenCL program for berth record to watch. Its arguments name scenes, which it plays in
 * turn. It exits with 99 if a call goes wrong. */
#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define K ((size_t)1024)
#define NOW 0, NULL, NULL
#define MUST(condition) must((condition), #condition)
#define CL(call) must((call) == CL_SUCCESS, #call)

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static _Alignas(128) cl_uint host[K];
static const size_t origin[3];
static const size_t tile[3] = {4, 4, 1};
static const cl_image_format rgba = {CL_RGBA, CL_UNSIGNED_INT8};

static void must(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        _exit(99);
    }
}

static cl_mem buffer(size_t size)
{
    return clCreateBuffer(context, 0, size, NULL, NULL);
}

static void fill(cl_mem memory)
{
    CL(clEnqueueFillBuffer(queue, memory, &(cl_uint){7}, sizeof(cl_uint), 0, K, NOW));
}

static void release(const cl_mem *memories, size_t count)
{
    CL(clFinish(queue));
    for (size_t i = 0; i < count; i++)
        CL(clReleaseMemObject(memories[i]));
}

static void launch(cl_kernel kernel)
{
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, NOW));
}

static void set(cl_kernel kernel, cl_uint index, cl_mem memory)
{
    CL(clSetKernelArg(kernel, index, sizeof(cl_mem), &memory));
}

static void open_context(void)
{
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    MUST(queue != NULL);
}

static void kernels(void)
{
    const char *source = "kernel void inc(global uint *a, global uint *b) { *b = *a + 1; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    const cl_mem m[] = {buffer(K), buffer(2 * K), buffer(4 * K), buffer(8 * K), buffer(16 * K)};
    cl_kernel kernel = NULL;

    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    CL(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    CL(clRetainKernel(kernel));
    CL(clReleaseKernel(kernel));
    set(kernel, 0, m[0]);
    set(kernel, 1, m[4]); /* replaced before any launch */
    set(kernel, 1, m[1]);
    fill(m[0]);
    launch(kernel);
    set(kernel, 0, m[1]);
    set(kernel, 1, m[2]);
    cl_kernel clone = clCloneKernel(kernel, NULL);
    CL(clReleaseKernel(kernel));
    launch(clone);
    kernel = clCreateKernel(program, "inc", NULL);
    set(kernel, 0, m[2]);
    set(kernel, 1, m[3]);
    CL(clEnqueueTask(queue, kernel, NOW));
    CL(clEnqueueReadBuffer(queue, m[3], CL_TRUE, 0, sizeof *host, host, NOW));
    printf("%u\n", host[0]);
    CL(clReleaseKernel(kernel));
    CL(clReleaseKernel(clone));
    CL(clReleaseProgram(program));
    release(m, 5);
}

static void buffers(void)
{
    const cl_mem m[] = {
        clCreateBufferWithProperties(context, NULL, 0, K, NULL, NULL),
        buffer(2 * K),
        buffer(3 * K),
        buffer(4 * K),
        clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, 5 * K, NULL, NULL),
    };

    CL(clEnqueueWriteBuffer(queue, m[0], CL_TRUE, 0, 100, host, NOW));
    CL(clEnqueueCopyBuffer(queue, m[0], m[1], 0, 0, 100, NOW));
    CL(clEnqueueWriteBufferRect(queue, m[2], CL_TRUE, origin, origin, tile, 0, 0, 0, 0, host, NOW));
    CL(clEnqueueCopyBufferRect(queue, m[2], m[3], origin, origin, tile, 0, 0, 0, 0, NOW));
    CL(clEnqueueReadBufferRect(queue, m[3], CL_TRUE, origin, origin, tile, 0, 0, 0, 0, host, NOW));
    void *mapped = clEnqueueMapBuffer(queue, m[4], CL_TRUE, CL_MAP_WRITE, 0, K, NOW, NULL);
    CL(clEnqueueUnmapMemObject(queue, m[4], mapped, NOW));
    CL(clEnqueueMigrateMemObjects(queue, 1, &m[1], 0, NOW));
    /* What the driver refuses is no use, and no buffer. */
    MUST(clEnqueueReadBuffer(queue, m[0], CL_TRUE, K, K, host, NOW) == CL_INVALID_VALUE);
    cl_int code = CL_SUCCESS;
    MUST(!clCreateBuffer(context, 0, 0, NULL, &code) && code == CL_INVALID_BUFFER_SIZE);
    release(m, 5);
}

static void images(void)
{
    const cl_image_desc square = {CL_MEM_OBJECT_IMAGE2D, 16, 16};
    const cl_mem m[] = {
        clCreateImage(context, 0, &rgba, &square, NULL, NULL),
        clCreateImageWithProperties(context, NULL, 0, &rgba, &square, NULL, NULL),
        buffer(K),
        clCreateImage2D(context, CL_MEM_READ_WRITE, &rgba, 32, 16, 0, NULL, NULL),
        clCreateImage3D(context, CL_MEM_READ_WRITE, &rgba, 16, 16, 4, 0, 0, NULL, NULL),
    };
    size_t pitch = 0;

    CL(clEnqueueWriteImage(queue, m[0], CL_TRUE, origin, tile, 0, 0, host, NOW));
    CL(clEnqueueCopyImage(queue, m[0], m[1], origin, origin, tile, NOW));
    CL(clEnqueueCopyImageToBuffer(queue, m[1], m[2], origin, tile, 0, NOW));
    CL(clEnqueueCopyBufferToImage(queue, m[2], m[3], 0, origin, tile, NOW));
    CL(clEnqueueReadImage(queue, m[3], CL_TRUE, origin, tile, 0, 0, host, NOW));
    CL(clEnqueueFillImage(queue, m[4], host, origin, tile, NOW));
    void *mapped = clEnqueueMapImage(queue, m[4], CL_TRUE, CL_MAP_READ, origin, tile, &pitch,
                                     &pitch, NOW, NULL);
    CL(clEnqueueUnmapMemObject(queue, m[4], mapped, NOW));
    release(m, 5);
}

/* The parent outlives its last reference, until its views go. */
static void views(void)
{
    cl_mem parent = buffer(8 * K);
    const cl_image_desc row = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 64, .buffer = parent};
    cl_mem image = clCreateImage(context, 0, &rgba, &row, NULL, NULL);
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){4 * K, K}, NULL);

    release(&parent, 1);
    cl_mem other = buffer(2 * K);
    fill(part);
    release(&part, 1);
    CL(clEnqueueReadImage(queue, image, CL_TRUE, origin, (size_t[]){4, 1, 1}, 0, 0, host, NOW));
    release(&image, 1);
    release((cl_mem[]){buffer(4 * K), other}, 2);
}

static void host_memory(void)
{
    const cl_mem m[] = {clCreateBuffer(context, CL_MEM_USE_HOST_PTR, K, host, NULL),
                        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 2 * K, host, NULL),
                        buffer(3 * K)};
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4 * K, 0);

    MUST(clEnqueueMapBuffer(queue, m[2], CL_TRUE, CL_MAP_READ, 0, K, NOW, NULL) != NULL);
    fill(m[0]);
    clSVMFree(context, shared);
    fill(m[1]);
    release(m, 2);
}

static void leak(void)
{
    static cl_mem kept;

    kept = buffer(3 * K);
    fill(kept);
    CL(clRetainMemObject(kept));
    release(&kept, 1);
}

static void unused_buffer(void)
{
    release(&(cl_mem){buffer(K)}, 1);
}

static void *churn(void *unused)
{
    cl_context own = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue line = clCreateCommandQueue(own, device, 0, NULL);

    for (int i = 0; i < 500; i++) {
        cl_mem memory = clCreateBuffer(own, 0, K, NULL, NULL);

        CL(clEnqueueFillBuffer(line, memory, &i, sizeof i, 0, K, NOW));
        CL(clReleaseMemObject(memory));
    }
    CL(clFinish(line));
    CL(clReleaseCommandQueue(line));
    CL(clReleaseContext(own));
    return unused;
}

static void threads(void)
{
    pthread_t all[4];

    for (size_t i = 0; i < 4; i++)
        MUST(pthread_create(&all[i], NULL, churn, NULL) == 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
}

/* The child's release is of its own copy. */
static void forks(void)
{
    cl_mem inherited = buffer(K);
    int status = 0;
    const pid_t child = fork();

    if (child == 0) {
        CL(clReleaseMemObject(inherited));
        CL(clReleaseMemObject(buffer(2 * K)));
        _exit(0);
    }
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

static void command_buffers(void)
{
    MUST(clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR") != NULL);
}

static void layers(void)
{
    puts(getenv("OPENCL_LAYERS"));
}

static void crash(void)
{
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

static void quit(void)
{
    _exit(42);
}

/* It tells that it has got this far, and waits for a signal. */
static void hang(void)
{
    signal(SIGTERM, SIG_DFL);
    puts("waiting");
    fflush(stdout);
    sleep(60);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"kernels", kernels}, {"buffers", buffers},      {"images", images},
        {"views", views},     {"host", host_memory},     {"leak", leak},
        {"threads", threads}, {"fork", forks},           {"command-buffers", command_buffers},
        {"layers", layers},   {"crash", crash},          {"quit", quit},
        {"hang", hang},       {"unused", unused_buffer}, {NULL, NULL},
    };

    open_context();
    for (int i = 1; i < argc; i++) {
        size_t scene = 0;

        while (scenes[scene].name && strcmp(scenes[scene].name, argv[i]) != 0)
            scene++;
        MUST(scenes[scene].play != NULL);
        scenes[scene].play();
    }
    return 0;
}
