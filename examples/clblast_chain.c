/* An ordinary CLBlast program, to try `berth record` on. It knows nothing of berth.
 *
 *     cc clblast_chain.c $(pkg-config --cflags --libs clblast OpenCL) -o clblast_chain
 *     berth record -o chain.csv -- ./clblast_chain
 *
 * It creates six buffers. The recording shows four more, which CLBlast makes for itself.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    LENGTH = 1 << 18,
    STAGES = 4
};

static void check(int code)
{
    if (code != 0) {
        fprintf(stderr, "OpenCL or CLBlast reports %d\n", code);
        exit(EXIT_FAILURE);
    }
}

static cl_mem filled(cl_context context, cl_command_queue queue, size_t length, float value)
{
    cl_int code = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, length * sizeof value, NULL, &code);

    check(code);
    check(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, length * sizeof value, 0,
                              NULL, NULL));
    return buffer;
}

int main(void)
{
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    cl_int code = CL_SUCCESS;
    cl_mem vectors[STAGES + 1];
    float products[STAGES];

    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &code);
    check(code);

    cl_mem results = filled(context, queue, STAGES, 0);
    vectors[0] = filled(context, queue, LENGTH, 1);
    for (size_t i = 0; i < STAGES; i++) {
        vectors[i + 1] = filled(context, queue, LENGTH, (float)i + 2);
        check(
            CLBlastSdot(LENGTH, results, i, vectors[i], 0, 1, vectors[i + 1], 0, 1, &queue, NULL));
    }
    check(
        clEnqueueReadBuffer(queue, results, CL_TRUE, 0, sizeof products, products, 0, NULL, NULL));
    for (size_t i = 0; i < STAGES; i++)
        printf("%zu x %zu = %g\n", i + 1, i + 2, (double)products[i] / LENGTH);

    /* It forgets `results`, which the recording lists as a leak. */
    for (size_t i = 0; i <= STAGES; i++)
        check(clReleaseMemObject(vectors[i]));
    CLBlastClearCache();
    check(clReleaseCommandQueue(queue));
    check(clReleaseContext(context));
    return EXIT_SUCCESS;
}
