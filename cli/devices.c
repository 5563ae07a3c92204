/* berth devices */
#include "cli/commands.h"

#include <berth/device.h>

#include <stdlib.h>

enum berth_status device_target(const char *selector, struct berth_target *out_target,
                                struct berth_error *error)
{
    struct berth_devices *devices = NULL;
    size_t index = 0;

    TRY(berth_devices_create(&devices, error));
    const enum berth_status status = berth_devices_find(devices, selector, &index, error);
    if (status == BERTH_OK)
        *out_target = *berth_devices_get(devices, index)->target;
    berth_devices_destroy(devices);
    return status;
}

/* NULL when memory runs out. */
static json_t *profile_of(const struct berth_device *device)
{
    char *text = NULL;
    json_t *json = berth_target_to_json(device->target, &text, NULL) == BERTH_OK
                       ? json_loads(text, 0, NULL)
                       : NULL;

    free(text);
    return json;
}

static enum berth_status print_profiles(const struct berth_devices *devices,
                                        struct berth_error *error)
{
    json_t *list = json_array();

    for (size_t i = 0; i < berth_devices_count(devices); i++) {
        if (json_array_append_new(list, profile_of(berth_devices_get(devices, i))) != 0) {
            json_decref(list);
            return NO_MEMORY(error);
        }
    }
    return print_json(list, error);
}

static void print_device(const struct berth_device *device, size_t index, bool is_default)
{
    const struct berth_target *target = device->target;

    say(stdout, "%zu: %s (%s%s)\n", index, target->name, berth_device_kind_name(target->kind),
        is_default ? ", the default" : "");
    say(stdout, "   %s; %s\n", device->platform, device->version);
    say(stdout,
        "   %" PRIu32 " compute unit%s, %s of memory, buffers up to %s, alignment %" PRIu64 "\n",
        device->compute_units, PLURAL(device->compute_units),
        berth_size_format(target->memory_bytes).text,
        berth_size_format(target->max_buffer_bytes).text, target->alignment);
}

static enum berth_status print_devices(const struct berth_devices *devices,
                                       const struct options *options, struct berth_error *error)
{
    size_t chosen = 0;
    size_t usual = 0;

    TRY(berth_devices_find(devices, NULL, &usual, error));
    TRY(berth_devices_find(devices, options->device, &chosen, error));
    if (options->json)
        return options->device ? print_json(profile_of(berth_devices_get(devices, chosen)), error)
                               : print_profiles(devices, error);
    for (size_t i = 0; i < berth_devices_count(devices); i++)
        if (!options->device || i == chosen)
            print_device(berth_devices_get(devices, i), i, i == usual);
    return BERTH_OK;
}

enum berth_status devices_command(const struct options *options, struct berth_error *error)
{
    struct berth_devices *devices = NULL;

    TRY(berth_devices_create(&devices, error));
    const enum berth_status status = print_devices(devices, options, error);
    berth_devices_destroy(devices);
    return status;
}
