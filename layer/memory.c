/* Hooks for the calls that create, retain and release memory. */
#include "layer/layer.h"

#include "base/checked.h"
#include "base/clock.h"

#define MAX_DEVICES 64

/* Its holders are the program's references, and its views. */
struct memory {
    struct handle handle;
    const void *parent; /* of a view */
    struct bth_memory_slot *slot;
};

struct creation {
    const char *call;
    enum bth_slot_kind kind;
    double start;
    cl_context context;
    cl_mem_flags flags;
    const void *parent; /* what it is a view of, if the layer knows that */
};

static struct handles memories;

struct bth_memory_slot *slot_of(const void *memory)
{
    const struct memory *found = handles_find(&memories, memory);

    return found ? found->slot : NULL;
}

void forget_memory(void)
{
    handles_clear(&memories);
}

static void add_time_since(double start)
{
    journal->driver_nanoseconds += (uint64_t)((bth_clock_seconds() - start) * 1e9);
}

static uint32_t alignment_of(cl_context context)
{
    cl_device_id devices[MAX_DEVICES];
    size_t size = 0;
    cl_uint most = 0;

    if (next->clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, &size) !=
        CL_SUCCESS)
        return 1;
    for (size_t i = 0; i < size / sizeof(cl_device_id); i++) {
        cl_uint bits = 0;

        next->clGetDeviceInfo(devices[i], CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits, NULL);
        most = BTH_MAX(most, bits / 8);
    }
    return most;
}

/* Some drivers give an image no size. */
static uint64_t size_of(cl_mem memory, enum bth_slot_kind kind)
{
    static const cl_image_info factors[] = {CL_IMAGE_ELEMENT_SIZE, CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT,
                                            CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE};
    size_t size = 0;
    int64_t product = 1;
    bool overflow = false;

    next->clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (size > 0 || kind != BTH_SLOT_IMAGE)
        return size;
    for (size_t i = 0; i < sizeof factors / sizeof *factors; i++) {
        size_t factor = 0;

        next->clGetImageInfo(memory, factors[i], sizeof factor, &factor, NULL);
        product = bth_mul(product, (int64_t)BTH_MAX(factor, 1), &overflow);
    }
    return (uint64_t)product;
}

/* False if it is no view. */
static bool add_view(const void *key, const void *parent)
{
    journal_lock();
    struct memory *under = parent != key ? handles_find(&memories, parent) : NULL;
    struct memory *view = under ? handles_add(&memories, key, sizeof *view) : NULL;
    if (view) {
        *view = (struct memory){view->handle, parent, under->slot};
        under->handle.holders++;
        journal->views++;
    }
    journal_unlock();
    return under != NULL;
}

/* Contents from the host are a first use. The host may touch SVM at any time, as if mapped. */
static struct bth_memory_slot *add_memory(const void *key, uint64_t size, const struct creation *c)
{
    const uint32_t alignment = alignment_of(c->context);

    journal_lock();
    struct memory *memory = handles_add(&memories, key, sizeof *memory);
    struct bth_memory_slot *slot = memory ? journal_add(c->kind, size, alignment) : NULL;
    if (slot) {
        memory->slot = slot;
        slot->host_pointer = (c->flags & CL_MEM_USE_HOST_PTR) != 0;
        slot->mappings = c->kind == BTH_SLOT_SVM;
        if (slot->mappings || c->flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR))
            journal_use(slot, journal_step(), c->call);
        journal->uploaded_bytes += c->flags & CL_MEM_COPY_HOST_PTR ? size : 0;
    }
    journal_unlock();
    return slot;
}

static void CL_CALLBACK on_freed(cl_mem memory, void *slot)
{
    (void)memory;
    journal_freed(slot);
}

static cl_mem created(cl_mem memory, const struct creation *c)
{
    add_time_since(c->start);
    journal->refusals += memory == NULL;
    if (!memory || add_view(memory, c->parent) || !c->context)
        return memory;
    struct bth_memory_slot *slot = add_memory(memory, size_of(memory, c->kind), c);
    /* With no word from the driver, it counts as freed once it is released. */
    if (slot && next->clSetMemObjectDestructorCallback(memory, on_freed, slot) != CL_SUCCESS)
        journal_freed(slot);
    return memory;
}

/* A buffer over SVM is a view of it. */
static struct creation begin(const char *call, enum bth_slot_kind kind, cl_context context,
                             cl_mem_flags flags, const void *host)
{
    return (struct creation){call,    kind,  bth_clock_seconds(),
                             context, flags, flags & CL_MEM_USE_HOST_PTR ? host : NULL};
}

static struct creation begin_image(cl_context context, cl_mem_flags flags,
                                   const cl_image_desc *desc)
{
    struct creation c = begin("clCreateImage", BTH_SLOT_IMAGE, context, flags, NULL);

    c.parent = desc ? desc->buffer : NULL;
    return c;
}

static cl_mem CL_API_CALL create_buffer(cl_context context, cl_mem_flags flags, size_t size,
                                        void *host, cl_int *code)
{
    const struct creation c = begin("clCreateBuffer", BTH_SLOT_BUFFER, context, flags, host);

    return created(next->clCreateBuffer(context, flags, size, host, code), &c);
}

static cl_mem CL_API_CALL create_buffer_with(cl_context context, const cl_mem_properties *with,
                                             cl_mem_flags flags, size_t size, void *host,
                                             cl_int *code)
{
    const struct creation c = begin("clCreateBuffer", BTH_SLOT_BUFFER, context, flags, host);

    return created(next->clCreateBufferWithProperties(context, with, flags, size, host, code), &c);
}

static cl_mem CL_API_CALL create_sub_buffer(cl_mem parent, cl_mem_flags flags,
                                            cl_buffer_create_type type, const void *region,
                                            cl_int *code)
{
    const struct creation c = {.start = bth_clock_seconds(), .parent = parent};

    return created(next->clCreateSubBuffer(parent, flags, type, region, code), &c);
}

static cl_mem CL_API_CALL create_image(cl_context context, cl_mem_flags flags,
                                       const cl_image_format *format, const cl_image_desc *desc,
                                       void *host, cl_int *code)
{
    const struct creation c = begin_image(context, flags, desc);

    return created(next->clCreateImage(context, flags, format, desc, host, code), &c);
}

static cl_mem CL_API_CALL create_image_with(cl_context context, const cl_mem_properties *with,
                                            cl_mem_flags flags, const cl_image_format *format,
                                            const cl_image_desc *desc, void *host, cl_int *code)
{
    const struct creation c = begin_image(context, flags, desc);

    return created(
        next->clCreateImageWithProperties(context, with, flags, format, desc, host, code), &c);
}

static cl_mem CL_API_CALL create_image_2d(cl_context context, cl_mem_flags flags,
                                          const cl_image_format *format, size_t width,
                                          size_t height, size_t row_pitch, void *host, cl_int *code)
{
    const struct creation c = begin_image(context, flags, NULL);

    return created(
        next->clCreateImage2D(context, flags, format, width, height, row_pitch, host, code), &c);
}

static cl_mem CL_API_CALL create_image_3d(cl_context context, cl_mem_flags flags,
                                          const cl_image_format *format, size_t width,
                                          size_t height, size_t depth, size_t row_pitch,
                                          size_t slice_pitch, void *host, cl_int *code)
{
    const struct creation c = begin_image(context, flags, NULL);

    return created(next->clCreateImage3D(context, flags, format, width, height, depth, row_pitch,
                                         slice_pitch, host, code),
                   &c);
}

static cl_mem CL_API_CALL create_pipe(cl_context context, cl_mem_flags flags, cl_uint packet_size,
                                      cl_uint packets, const cl_pipe_properties *with, cl_int *code)
{
    const struct creation c = begin("clCreatePipe", BTH_SLOT_PIPE, context, flags, NULL);

    return created(next->clCreatePipe(context, flags, packet_size, packets, with, code), &c);
}

static void *CL_API_CALL allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size,
                                      unsigned int alignment)
{
    const struct creation c = begin("clSVMAlloc", BTH_SLOT_SVM, context, 0, NULL);
    void *pointer = next->clSVMAlloc(context, flags, size, alignment);

    add_time_since(c.start);
    journal->refusals += pointer == NULL;
    struct bth_memory_slot *slot = pointer ? add_memory(pointer, size, &c) : NULL;
    if (slot)
        journal_freed(slot);
    return pointer;
}

static cl_int CL_API_CALL retain(cl_mem memory)
{
    const cl_int code = next->clRetainMemObject(memory);

    if (code == CL_SUCCESS)
        handles_retain(&memories, memory);
    return code;
}

/* It comes before the driver's call, after which another thread may get the same handle. */
static void let_go(const void *key)
{
    journal_lock();
    for (struct memory *memory = handles_find(&memories, key);
         memory && --memory->handle.holders == 0; memory = handles_find(&memories, key)) {
        key = memory->parent;
        if (!key && memory->slot)
            memory->slot->released = journal_now();
        handles_remove(&memories, &memory->handle);
    }
    journal_unlock();
}

static cl_int CL_API_CALL release(cl_mem memory)
{
    let_go(memory);
    const double start = bth_clock_seconds();
    const cl_int code = next->clReleaseMemObject(memory);
    add_time_since(start);
    return code;
}

static void CL_API_CALL free_svm(cl_context context, void *pointer)
{
    let_go(pointer);
    const double start = bth_clock_seconds();
    next->clSVMFree(context, pointer);
    add_time_since(start);
}

/* With a callback, the program does the freeing. */
static cl_int CL_API_CALL enqueue_free_svm(cl_command_queue queue, cl_uint count, void **pointers,
                                           void(CL_CALLBACK *callback)(cl_command_queue, cl_uint,
                                                                       void **, void *),
                                           void *data, EVENT_PARAMETERS)
{
    for (cl_uint i = 0; pointers && !callback && i < count; i++)
        let_go(pointers[i]);
    return next->clEnqueueSVMFree(queue, count, pointers, callback, data, EVENTS);
}

void hook_memory(cl_icd_dispatch *hooks)
{
    hooks->clCreateBuffer = create_buffer;
    hooks->clCreateBufferWithProperties = create_buffer_with;
    hooks->clCreateSubBuffer = create_sub_buffer;
    hooks->clCreateImage = create_image;
    hooks->clCreateImageWithProperties = create_image_with;
    hooks->clCreateImage2D = create_image_2d;
    hooks->clCreateImage3D = create_image_3d;
    hooks->clCreatePipe = create_pipe;
    hooks->clSVMAlloc = allocate_svm;
    hooks->clRetainMemObject = retain;
    hooks->clReleaseMemObject = release;
    hooks->clSVMFree = free_svm;
    hooks->clEnqueueSVMFree = enqueue_free_svm;
}
