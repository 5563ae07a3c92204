#include "runtime/device/programs.h"

#include <stdlib.h>
#include <string.h>

void bth_programs_init(struct bth_programs *programs, const struct bth_context *context)
{
    *programs = (struct bth_programs){.context = context};
    pthread_mutex_init(&programs->lock, NULL);
}

void bth_programs_free(struct bth_programs *programs)
{
    for (size_t i = 0; i < programs->count; i++)
        programs->context->cl->ReleaseProgram(programs->items[i]);
    bth_names_free(&programs->sources);
    bth_region_free(&programs->region);
    pthread_mutex_destroy(&programs->lock);
}

static enum berth_status report_log(const struct bth_context *c, cl_program program,
                                    struct berth_error *error)
{
    size_t size = 0;

    c->cl->GetProgramBuildInfo(program, c->device.about.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (!log)
        return BTH_NO_MEMORY(error);
    c->cl->GetProgramBuildInfo(program, c->device.about.id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    for (size = strlen(log); size > 0 && log[size - 1] == '\n';)
        log[--size] = '\0';
    bth_error_set(error, BERTH_BAD_INPUT, "the kernel does not compile:\n%s", log);
    free(log);
    return BERTH_BAD_INPUT;
}

/* The caller holds the lock. Warnings are off because some drivers print them. */
static enum berth_status find_or_build(struct bth_programs *programs, const char *source,
                                       cl_program *out_program, struct berth_error *error)
{
    const struct bth_context *c = programs->context;
    const char *options = c->device.exact_division
                              ? "-w -cl-kernel-arg-info -cl-fp32-correctly-rounded-divide-sqrt"
                              : "-w -cl-kernel-arg-info";
    const size_t known = bth_names_find(&programs->sources, source);
    cl_int code = CL_SUCCESS;

    if (known != BERTH_NONE) {
        *out_program = programs->items[known];
        return BERTH_OK;
    }
    void *items =
        bth_region_grow(&programs->region, programs->items, programs->count, sizeof(cl_program));
    if (!items)
        return BTH_NO_MEMORY(error);
    programs->items = items;
    cl_program program = c->cl->CreateProgramWithSource(c->context, 1, &source, NULL, &code);
    BTH_CL(code, "create a program", error);
    code = c->cl->BuildProgram(program, 1, &c->device.about.id, options, NULL, NULL);
    enum berth_status status = code == CL_BUILD_PROGRAM_FAILURE
                                   ? report_log(c, program, error)
                                   : bth_driver_status(code, "build a program", error);
    if (status == BERTH_OK)
        status = bth_names_put(&programs->sources, source, programs->count, error);
    if (status == BERTH_OK)
        *out_program = programs->items[programs->count++] = program;
    else
        c->cl->ReleaseProgram(program);
    return status;
}

enum berth_status bth_programs_kernel(struct bth_programs *programs, const char *source,
                                      const char *name, cl_kernel *out_kernel,
                                      struct berth_error *error)
{
    cl_program program = NULL;
    cl_int code = CL_SUCCESS;

    pthread_mutex_lock(&programs->lock);
    const enum berth_status status = find_or_build(programs, source, &program, error);
    pthread_mutex_unlock(&programs->lock);
    BTH_TRY(status);
    *out_kernel = programs->context->cl->CreateKernel(program, name, &code);
    if (code == CL_INVALID_KERNEL_NAME)
        return BTH_BAD(error, "it has no kernel \"%s\"", name);
    return bth_driver_status(code, "create a kernel", error);
}
