/* A file is a checksum and then the driver's binary. The checksum is seeded by the key, so a file
 * under another's name is refused like a damaged one: drivers may crash on either. */
#include "runtime/device/binaries.h"

#include "base/checked.h"
#include "base/disk_cache.h"
#include "base/file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ENDING ".program"
#define DEFAULT_BYTES (UINT64_C(256) << 20)
#define LARGEST_FILE (UINT64_C(64) << 20)

static bool variable_is(const char *name, const char *value)
{
    const char *given = secure_getenv(name);

    return given && strcmp(given, value) == 0;
}

static enum berth_program_cache mode_of(const struct bth_context *context)
{
    if (context->program_cache != BERTH_PROGRAM_CACHE_AUTO)
        return context->program_cache;
    if (variable_is("BERTH_PROGRAM_CACHE", "always"))
        return BERTH_PROGRAM_CACHE_ALWAYS;
    return variable_is("BERTH_PROGRAM_CACHE", "never") ? BERTH_PROGRAM_CACHE_NEVER
                                                       : BERTH_PROGRAM_CACHE_AUTO;
}

/* PoCL compiles a program a second time when it is asked for the binary, and keeps on disk what it
 * has compiled unless it is told not to. */
static bool is_left_to_driver(const struct bth_device *device)
{
    return strcmp(device->about.platform, "Portable Computing Language") == 0 &&
           !variable_is("POCL_KERNEL_CACHE", "0");
}

/* A runtime that builds nothing makes no folder. */
static void open_folder(struct bth_binaries *binaries)
{
    const struct bth_context *context = binaries->context;

    if (binaries->opened)
        return;
    binaries->opened = true;
    const enum berth_program_cache mode = mode_of(context);
    if (mode != BERTH_PROGRAM_CACHE_NEVER)
        binaries->folder =
            bth_disk_cache_folder(context->disk_cache, "programs", &binaries->region);
    binaries->stores = mode == BERTH_PROGRAM_CACHE_ALWAYS || !is_left_to_driver(&context->device);
}

void bth_binaries_free(struct bth_binaries *binaries)
{
    bth_region_free(&binaries->region);
}

static void add_to_key(XXH128_hash_t *key, const char *text)
{
    const XXH128_hash_t both[] = {*key, XXH3_128bits(text, strlen(text))};

    *key = XXH3_128bits(both, sizeof both);
}

XXH128_hash_t bth_binary_key(const struct bth_binaries *binaries, const char *options,
                             const char *const *texts, size_t count)
{
    const struct bth_device *device = &binaries->context->device;
    const char *const facts[] = {device->about.platform, device->about.version, device->target.name,
                                 device->driver_version, options};
    XXH128_hash_t key = {0};

    for (size_t i = 0; i < BTH_COUNT(facts); i++)
        add_to_key(&key, facts[i]);
    for (size_t i = 0; i < count; i++)
        add_to_key(&key, texts[i]);
    return key;
}

/* False if there is no folder. */
static bool name_file(struct bth_binaries *binaries, XXH128_hash_t key, char *path)
{
    open_folder(binaries);
    return binaries->folder && snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ENDING,
                                        binaries->folder, key.high64, key.low64) < PATH_MAX;
}

static uint64_t checksum(XXH128_hash_t key, const unsigned char *binary, size_t size)
{
    return XXH3_64bits_withSeed(binary, size, key.low64);
}

/* The caller frees it. NULL unless the file is whole. */
static unsigned char *read_binary(const char *path, XXH128_hash_t key, size_t *out_size)
{
    struct bth_open_file file;
    unsigned char *binary = NULL;
    uint64_t sum = 0;

    if (bth_file_open(path, &file, NULL) != BERTH_OK)
        return NULL;
    if (file.size > sizeof sum && file.size <= LARGEST_FILE) {
        *out_size = (size_t)file.size - sizeof sum;
        binary = malloc(*out_size);
    }
    const bool whole = binary && bth_file_read_at(&file, 0, &sum, sizeof sum, NULL) == BERTH_OK &&
                       bth_file_read_at(&file, sizeof sum, binary, *out_size, NULL) == BERTH_OK &&
                       sum == checksum(key, binary, *out_size);
    bth_file_close(&file);
    if (whole)
        return binary;
    free(binary);
    return NULL;
}

cl_program bth_binary_load(struct bth_binaries *binaries, XXH128_hash_t key, const char *options)
{
    const struct bth_context *c = binaries->context;
    char path[PATH_MAX];
    size_t size = 0;
    unsigned char *binary = name_file(binaries, key, path) ? read_binary(path, key, &size) : NULL;
    const unsigned char *given = binary;
    cl_int code = CL_SUCCESS;

    if (!binary)
        return NULL;
    cl_program program = c->cl->CreateProgramWithBinary(c->context, 1, &c->device.about.id, &size,
                                                        &given, NULL, &code);
    free(binary);
    if (code != CL_SUCCESS)
        return NULL;
    if (c->cl->BuildProgram(program, 1, &c->device.about.id, options, NULL, NULL) != CL_SUCCESS) {
        c->cl->ReleaseProgram(program);
        return NULL;
    }
    bth_disk_cache_touch(path);
    return program;
}

/* A program has a slot for each device of its context, and is built for one. The bytes are in
 * `region`, and there are none after a failure. */
static struct bth_bytes ask_for_binary(const struct bth_context *c, cl_program program,
                                       struct bth_region *region)
{
    const struct bth_bytes none = {0};
    cl_uint count = 0;

    if (c->cl->GetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL))
        return none;
    cl_device_id *devices = bth_region_alloc(region, count, sizeof(cl_device_id));
    size_t *sizes = bth_region_alloc(region, count, sizeof *sizes);
    unsigned char **slots = bth_region_alloc(region, count, sizeof *slots);
    if (!devices || !sizes || !slots ||
        c->cl->GetProgramInfo(program, CL_PROGRAM_DEVICES, count * sizeof(cl_device_id), devices,
                              NULL) ||
        c->cl->GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL))
        return none;
    struct bth_bytes own = none;
    for (cl_uint i = 0; i < count; i++) {
        slots[i] = bth_region_alloc(region, sizes[i], 1);
        if (!slots[i])
            return none;
        if (devices[i] == c->device.about.id)
            own = (struct bth_bytes){slots[i], sizes[i]};
    }
    return c->cl->GetProgramInfo(program, CL_PROGRAM_BINARIES, count * sizeof *slots, slots, NULL)
               ? none
               : own;
}

bool bth_binary_store(struct bth_binaries *binaries, XXH128_hash_t key, cl_program program)
{
    struct bth_region region = {0};
    char path[PATH_MAX];

    /* Asking may be slow, so it is spared where nothing could be written. */
    if (!name_file(binaries, key, path) || !binaries->stores || access(binaries->folder, W_OK) != 0)
        return false;
    const struct bth_bytes binary = ask_for_binary(binaries->context, program, &region);
    const uint64_t sum = checksum(key, binary.data, binary.size);
    const struct bth_bytes parts[] = {{&sum, sizeof sum}, binary};
    /* What is there was refused. It may be a link or a pipe, which a write would go through. */
    unlink(path);
    const bool written =
        binary.size > 0 && bth_file_write(path, parts, BTH_COUNT(parts), NULL) == BERTH_OK;
    bth_region_free(&region);
    return written;
}

void bth_binaries_trim(const struct bth_binaries *binaries)
{
    const uint64_t bytes = binaries->context->program_cache_bytes;

    bth_disk_cache_trim(binaries->folder, ENDING, bytes ? bytes : DEFAULT_BYTES);
}
