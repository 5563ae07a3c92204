#include "tests/support/compile_once.h"

#include <string.h>

static struct {
    uint64_t key; /* the length of its first text, or of its binary */
    cl_program program;
    bool is_built;
    cl_int code;
} programs[4];

static void release_program(void *program)
{
    clReleaseProgram(program);
}

static cl_program *slot_for(uint64_t key)
{
    size_t i = 0;

    while (programs[i].program && programs[i].key != key)
        if (++i == COUNT(programs))
            ck_abort_msg("there are too many programs");
    programs[i].key = key;
    return &programs[i].program;
}

static cl_program lend(cl_program program, cl_int *code)
{
    *code = clRetainProgram(program);
    return program;
}

static cl_program from_source(cl_context context, cl_uint count, const char **texts,
                              const size_t *lengths, cl_int *code)
{
    cl_program *slot = slot_for(strlen(texts[0]));

    if (!*slot)
        *slot =
            defer(clCreateProgramWithSource(context, count, texts, lengths, code), release_program);
    return lend(*slot, code);
}

static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                              const size_t *sizes, const unsigned char **binaries, cl_int *codes,
                              cl_int *code)
{
    cl_program *slot = slot_for(sizes[0]);

    if (!*slot)
        *slot =
            defer(clCreateProgramWithBinary(context, count, devices, sizes, binaries, codes, code),
                  release_program);
    return lend(*slot, code);
}

static cl_int build_once(cl_program program, cl_uint count, const cl_device_id *devices,
                         const char *options, void(CL_CALLBACK *callback)(cl_program, void *),
                         void *data)
{
    size_t i = 0;

    while (programs[i].program != program)
        i++;
    if (!programs[i].is_built)
        programs[i].code = clBuildProgram(program, count, devices, options, callback, data);
    programs[i].is_built = true;
    return programs[i].code;
}

void compile_once(void)
{
    driver.CreateProgramWithSource = from_source;
    driver.CreateProgramWithBinary = from_binary;
    driver.BuildProgram = build_once;
}
