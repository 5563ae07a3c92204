/* A runtime's life. */
#include "runtime/memory/runtime.h"

#include "base/options.h"

#include <stdlib.h>

enum berth_status bth_runtime_create(const struct bth_driver *cl,
                                     const struct berth_runtime_options *options,
                                     struct berth_runtime **out_runtime, struct berth_error *error)
{
    struct berth_runtime_options given;

    *out_runtime = NULL;
    BTH_TRY(bth_options_read(&given, sizeof given, options, error));
    struct berth_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return BTH_NO_MEMORY(error);
    runtime->context.cl = cl;
    bth_programs_init(&runtime->programs, &runtime->context);
    enum berth_status status = bth_reaper_start(&runtime->reaper, &runtime->context, error);
    if (status == BERTH_OK)
        status = bth_ledger_create(given.ceiling_bytes, &runtime->ledger, error);
    if (status == BERTH_OK)
        status = bth_context_open(&runtime->context, &given, error);
    if (status == BERTH_OK)
        *out_runtime = runtime;
    else
        berth_runtime_destroy(runtime);
    return status;
}

enum berth_status berth_runtime_create(const struct berth_runtime_options *options,
                                       struct berth_runtime **out_runtime,
                                       struct berth_error *error)
{
    BTH_REQUIRE(out_runtime, error);
    return bth_runtime_create(&bth_system_driver, options, out_runtime, error);
}

void berth_runtime_destroy(struct berth_runtime *runtime)
{
    if (!runtime)
        return;
    bth_reaper_stop(&runtime->reaper);
    bth_programs_free(&runtime->programs);
    bth_context_close(&runtime->context);
    bth_ledger_destroy(runtime->ledger);
    free(runtime);
}

const struct berth_device *berth_runtime_device(const struct berth_runtime *runtime)
{
    return &runtime->context.device.about;
}

cl_context berth_runtime_context(const struct berth_runtime *runtime)
{
    return runtime->context.context;
}

cl_command_queue berth_runtime_queue(const struct berth_runtime *runtime)
{
    return runtime->context.queue;
}

const struct berth_ledger *berth_runtime_ledger(const struct berth_runtime *runtime)
{
    return runtime->ledger;
}

enum berth_status berth_runtime_wait(struct berth_runtime *runtime, struct berth_error *error)
{
    BTH_REQUIRE(runtime, error);
    bth_reaper_drain(&runtime->reaper);
    return BERTH_OK;
}
