/* Hooks for the commands that name their memory themselves. */
#include "layer/layer.h"

/* Where a rectangle lies in two memories. */
#define RECT_PARAMETERS                                                                            \
    const size_t *origin, const size_t *other_origin, const size_t *region, size_t row_pitch,      \
        size_t slice_pitch, size_t other_row_pitch, size_t other_slice_pitch
#define RECT                                                                                       \
    origin, other_origin, region, row_pitch, slice_pitch, other_row_pitch, other_slice_pitch

/* Enqueues `call` with the arguments that follow `queue`, and notes one or two uses. */
#define ENQUEUE(first, second, call, queue, ...)                                                   \
    used(next->call(queue, __VA_ARGS__, EVENTS), #call, queue, 2, (cl_mem[]){first, second})

void note_queue(cl_command_queue queue)
{
    static _Atomic(cl_command_queue) last;
    cl_command_queue before = atomic_exchange(&last, queue);
    cl_command_queue_properties properties = 0;

    if (!before)
        next->clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                                    NULL);
    if (before ? before != queue : properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        journal->concurrent = true;
}

static cl_int used(cl_int code, const char *call, cl_command_queue queue, size_t count,
                   const cl_mem *memories)
{
    if (code != CL_SUCCESS)
        return code;
    note_queue(queue);
    journal_lock();
    const uint64_t step = journal_step();
    for (size_t i = 0; i < count; i++)
        journal_use(slot_of(memories[i]), step, call);
    journal_unlock();
    return code;
}

/* The region is in the pixels of `image`, or in bytes if that is NULL. */
static cl_int moved(cl_int code, _Atomic uint64_t *bytes, cl_mem image, const size_t *region)
{
    size_t unit = 1;

    if (code != CL_SUCCESS)
        return code;
    if (image)
        next->clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof unit, &unit, NULL);
    atomic_fetch_add(bytes, (uint64_t)unit * region[0] * region[1] * region[2]);
    return code;
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                      size_t offset, size_t size, void *host, EVENT_PARAMETERS)
{
    return moved(
        ENQUEUE(buffer, NULL, clEnqueueReadBuffer, queue, buffer, blocking, offset, size, host),
        &journal->downloaded_bytes, NULL, (size_t[]){size, 1, 1});
}

static cl_int CL_API_CALL write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                       size_t offset, size_t size, const void *host,
                                       EVENT_PARAMETERS)
{
    return moved(
        ENQUEUE(buffer, NULL, clEnqueueWriteBuffer, queue, buffer, blocking, offset, size, host),
        &journal->uploaded_bytes, NULL, (size_t[]){size, 1, 1});
}

static cl_int CL_API_CALL read_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                    RECT_PARAMETERS, void *host, EVENT_PARAMETERS)
{
    return moved(
        ENQUEUE(buffer, NULL, clEnqueueReadBufferRect, queue, buffer, blocking, RECT, host),
        &journal->downloaded_bytes, NULL, region);
}

static cl_int CL_API_CALL write_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                     RECT_PARAMETERS, const void *host, EVENT_PARAMETERS)
{
    return moved(
        ENQUEUE(buffer, NULL, clEnqueueWriteBufferRect, queue, buffer, blocking, RECT, host),
        &journal->uploaded_bytes, NULL, region);
}

static cl_int CL_API_CALL read_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                     const size_t *origin, const size_t *region, size_t row_pitch,
                                     size_t slice_pitch, void *host, EVENT_PARAMETERS)
{
    return moved(ENQUEUE(image, NULL, clEnqueueReadImage, queue, image, blocking, origin, region,
                         row_pitch, slice_pitch, host),
                 &journal->downloaded_bytes, image, region);
}

static cl_int CL_API_CALL write_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                      const size_t *origin, const size_t *region, size_t row_pitch,
                                      size_t slice_pitch, const void *host, EVENT_PARAMETERS)
{
    return moved(ENQUEUE(image, NULL, clEnqueueWriteImage, queue, image, blocking, origin, region,
                         row_pitch, slice_pitch, host),
                 &journal->uploaded_bytes, image, region);
}

static cl_int CL_API_CALL fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                                      size_t pattern_size, size_t offset, size_t size,
                                      EVENT_PARAMETERS)
{
    return ENQUEUE(buffer, NULL, clEnqueueFillBuffer, queue, buffer, pattern, pattern_size, offset,
                   size);
}

static cl_int CL_API_CALL fill_image(cl_command_queue queue, cl_mem image, const void *color,
                                     const size_t origin[3], const size_t region[3],
                                     EVENT_PARAMETERS)
{
    return ENQUEUE(image, NULL, clEnqueueFillImage, queue, image, color, origin, region);
}

static cl_int CL_API_CALL copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to,
                                      size_t from_offset, size_t to_offset, size_t size,
                                      EVENT_PARAMETERS)
{
    return ENQUEUE(from, to, clEnqueueCopyBuffer, queue, from, to, from_offset, to_offset, size);
}

static cl_int CL_API_CALL copy_rect(cl_command_queue queue, cl_mem from, cl_mem to, RECT_PARAMETERS,
                                    EVENT_PARAMETERS)
{
    return ENQUEUE(from, to, clEnqueueCopyBufferRect, queue, from, to, RECT);
}

static cl_int CL_API_CALL copy_image(cl_command_queue queue, cl_mem from, cl_mem to,
                                     const size_t *from_origin, const size_t *to_origin,
                                     const size_t *region, EVENT_PARAMETERS)
{
    return ENQUEUE(from, to, clEnqueueCopyImage, queue, from, to, from_origin, to_origin, region);
}

static cl_int CL_API_CALL copy_from_image(cl_command_queue queue, cl_mem from, cl_mem to,
                                          const size_t *origin, const size_t *region, size_t offset,
                                          EVENT_PARAMETERS)
{
    return ENQUEUE(from, to, clEnqueueCopyImageToBuffer, queue, from, to, origin, region, offset);
}

static cl_int CL_API_CALL copy_to_image(cl_command_queue queue, cl_mem from, cl_mem to,
                                        size_t offset, const size_t *origin, const size_t *region,
                                        EVENT_PARAMETERS)
{
    return ENQUEUE(from, to, clEnqueueCopyBufferToImage, queue, from, to, offset, origin, region);
}

static void count_mapping(cl_mem memory, bool begins)
{
    journal_lock();
    struct bth_memory_slot *slot = slot_of(memory);
    if (slot && begins)
        slot->mappings++;
    else if (slot && slot->mappings > 0)
        slot->mappings--;
    journal_unlock();
}

static void *mapped(void *host, const char *call, cl_command_queue queue, cl_mem memory)
{
    if (host) {
        used(CL_SUCCESS, call, queue, 1, &memory);
        count_mapping(memory, true);
    }
    return host;
}

static void *CL_API_CALL map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                    cl_map_flags flags, size_t offset, size_t size,
                                    EVENT_PARAMETERS, cl_int *code)
{
    return mapped(
        next->clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, EVENTS, code),
        "clEnqueueMapBuffer", queue, buffer);
}

static void *CL_API_CALL map_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                   cl_map_flags flags, const size_t *origin, const size_t *region,
                                   size_t *row_pitch, size_t *slice_pitch, EVENT_PARAMETERS,
                                   cl_int *code)
{
    return mapped(next->clEnqueueMapImage(queue, image, blocking, flags, origin, region, row_pitch,
                                          slice_pitch, EVENTS, code),
                  "clEnqueueMapImage", queue, image);
}

static cl_int CL_API_CALL unmap(cl_command_queue queue, cl_mem memory, void *host, EVENT_PARAMETERS)
{
    const cl_int code = ENQUEUE(memory, NULL, clEnqueueUnmapMemObject, queue, memory, host);

    if (code == CL_SUCCESS)
        count_mapping(memory, false);
    return code;
}

static cl_int CL_API_CALL migrate(cl_command_queue queue, cl_uint count, const cl_mem *memories,
                                  cl_mem_migration_flags flags, EVENT_PARAMETERS)
{
    return used(next->clEnqueueMigrateMemObjects(queue, count, memories, flags, EVENTS),
                "clEnqueueMigrateMemObjects", queue, count, memories);
}

static cl_int CL_API_CALL run_native(cl_command_queue queue, void(CL_CALLBACK *function)(void *),
                                     void *arguments, size_t size, cl_uint count,
                                     const cl_mem *memories, const void **places, EVENT_PARAMETERS)
{
    return used(next->clEnqueueNativeKernel(queue, function, arguments, size, count, memories,
                                            places, EVENTS),
                "clEnqueueNativeKernel", queue, count, memories);
}

void hook_transfers(cl_icd_dispatch *hooks)
{
    hooks->clEnqueueReadBuffer = read_buffer;
    hooks->clEnqueueWriteBuffer = write_buffer;
    hooks->clEnqueueReadBufferRect = read_rect;
    hooks->clEnqueueWriteBufferRect = write_rect;
    hooks->clEnqueueReadImage = read_image;
    hooks->clEnqueueWriteImage = write_image;
    hooks->clEnqueueFillBuffer = fill_buffer;
    hooks->clEnqueueFillImage = fill_image;
    hooks->clEnqueueCopyBuffer = copy_buffer;
    hooks->clEnqueueCopyBufferRect = copy_rect;
    hooks->clEnqueueCopyImage = copy_image;
    hooks->clEnqueueCopyImageToBuffer = copy_from_image;
    hooks->clEnqueueCopyBufferToImage = copy_to_image;
    hooks->clEnqueueMapBuffer = map_buffer;
    hooks->clEnqueueMapImage = map_image;
    hooks->clEnqueueUnmapMemObject = unmap;
    hooks->clEnqueueMigrateMemObjects = migrate;
    hooks->clEnqueueNativeKernel = run_native;
}
