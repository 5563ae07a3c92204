/* What the loader calls, and the life of the process. */
#include "layer/layer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* Older headers lack these. */
#ifndef CL_LAYER_PROPERTIES_LIST_END
cl_int CL_API_CALL clInitLayerWithProperties(cl_uint num_entries,
                                             const cl_icd_dispatch *target_dispatch,
                                             cl_uint *num_entries_ret,
                                             const cl_icd_dispatch **layer_dispatch_ret,
                                             const cl_ulong *properties);
cl_int CL_API_CALL clDeinitLayer(void);
#endif

const cl_icd_dispatch *next;

static cl_icd_dispatch hooks;

/* Commands that are put into a command buffer pass no layer. */
static void note_extension(const char *name, const void *function)
{
    if (!function || strcmp(name, "clEnqueueCommandBufferKHR") != 0)
        return;
    journal_lock();
    struct bth_process_slot *process = journal_process();
    if (process)
        process->command_buffers = true;
    journal_unlock();
}

static void *CL_API_CALL find_extension(const char *name)
{
    void *function = next->clGetExtensionFunctionAddress(name);

    note_extension(name, function);
    return function;
}

static void *CL_API_CALL find_platform_extension(cl_platform_id platform, const char *name)
{
    void *function = next->clGetExtensionFunctionAddressForPlatform(platform, name);

    note_extension(name, function);
    return function;
}

static void after_fork_in_child(void)
{
    forget_kernels();
    forget_memory();
    journal_leave();
    journal_unlock();
}

/* ocl-icd cuts the variable at its first colon, in place. With this layer first, that would take
 * the user's own layer from the program's children. */
static void mend_environment(void)
{
    const char *whole = getenv(BTH_LAYERS_COPY_VARIABLE);
    const char *cut = getenv(BTH_LAYERS_VARIABLE);

    if (whole && cut && strncmp(whole, cut, strlen(cut)) == 0 && whole[strlen(cut)] == ':')
        setenv(BTH_LAYERS_VARIABLE, whole, 1);
}

static void start(const cl_icd_dispatch *target, size_t entries)
{
    static cl_icd_dispatch below;

    memcpy(&below, target, entries * sizeof(void *));
    next = &below;
    if (!journal_open() || pthread_atfork(journal_lock, journal_unlock, after_fork_in_child) != 0)
        return;
    hooks.clGetExtensionFunctionAddress = find_extension;
    hooks.clGetExtensionFunctionAddressForPlatform = find_platform_extension;
    hook_memory(&hooks);
    hook_kernels(&hooks);
    hook_transfers(&hooks);
}

EXPORTED cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
                                           void *param_value, size_t *param_value_size_ret)
{
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    const size_t size = param_name == CL_LAYER_API_VERSION ? sizeof version : 0;

    if (size == 0 || (param_value && param_value_size < size))
        return CL_INVALID_VALUE;
    if (param_value)
        memcpy(param_value, &version, size);
    if (param_value_size_ret)
        *param_value_size_ret = size;
    return CL_SUCCESS;
}

/* A process may have two loaders, as when a Python wheel brings one. The first one's table serves
 * both, since it finds the driver through each call's object. */
EXPORTED cl_int CL_API_CALL clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                                        cl_uint *num_entries_ret,
                                        const cl_icd_dispatch **layer_dispatch_ret)
{
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    static cl_uint entries = sizeof hooks / sizeof(void *);

    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret)
        return CL_INVALID_VALUE;
    pthread_mutex_lock(&starting);
    if (!next) {
        entries = num_entries < entries ? num_entries : entries;
        start(target_dispatch, entries);
    }
    mend_environment();
    *num_entries_ret = entries;
    *layer_dispatch_ret = &hooks;
    pthread_mutex_unlock(&starting);
    return CL_SUCCESS;
}

/* Newer loaders, such as ocl-icd 2.3.5, refuse a layer that has only the call above. */
EXPORTED cl_int CL_API_CALL clInitLayerWithProperties(cl_uint num_entries,
                                                      const cl_icd_dispatch *target_dispatch,
                                                      cl_uint *num_entries_ret,
                                                      const cl_icd_dispatch **layer_dispatch_ret,
                                                      const cl_ulong *properties)
{
    (void)properties;
    return clInitLayer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}

/* Callbacks may yet come, so the layer stays as it is. */
EXPORTED cl_int CL_API_CALL clDeinitLayer(void)
{
    return CL_SUCCESS;
}
