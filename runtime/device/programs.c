#include "runtime/device/programs.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

void bth_programs_init(struct bth_programs *programs, const struct bth_context *context)
{
    *programs = (struct bth_programs){.context = context, .binaries.context = context};
    pthread_mutex_init(&programs->lock, NULL);
}

void bth_programs_free(struct bth_programs *programs)
{
    bth_programs_store(programs);
    for (size_t i = 0; i < programs->count; i++)
        programs->context->cl->ReleaseProgram(programs->items[i].built);
    bth_binaries_free(&programs->binaries);
    bth_names_free(&programs->sources);
    bth_region_free(&programs->region);
    pthread_mutex_destroy(&programs->lock);
}

/* NVIDIA's compiler ignores the #line that make_key adds, so it counts one line too many. */
static void append_log(const char *log, const char *path, struct berth_error *error)
{
    static const char unnamed[] = "<kernel>:";

    for (const char *at = NULL; path && (at = strstr(log, unnamed));) {
        char *end = NULL;
        const long line = strtol(at + strlen(unnamed), &end, 10);

        bth_error_append(error, "%.*s%s:%ld", (int)(at - log), log, path, line > 0 ? line - 1 : 0);
        log = end;
    }
    bth_error_append(error, "%s", log);
}

static enum berth_status report_log(const struct bth_context *c, cl_program program,
                                    const char *path, struct berth_error *error)
{
    size_t size = 0;

    c->cl->GetProgramBuildInfo(program, c->device.about.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (!log)
        return BTH_NO_MEMORY(error);
    c->cl->GetProgramBuildInfo(program, c->device.about.id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    for (size = strlen(log); size > 0 && log[size - 1] == '\n';)
        log[--size] = '\0';
    bth_error_set(error, BERTH_BAD_INPUT, "the kernel does not compile:\n");
    append_log(log, path, error);
    if (error)
        error->driver_code = CL_BUILD_PROGRAM_FAILURE;
    free(log);
    return BERTH_BAD_INPUT;
}

/* What a program is found by. Its first `out_length` bytes begin the source: there a directive
 * makes the compiler's messages name the user's file. */
static enum berth_status make_key(struct bth_program_source source, char **out_text,
                                  size_t *out_length, struct berth_error *error)
{
    struct bth_text text = {0};

    if (source.path) {
        bth_text_printf(&text, "#line 1 \"");
        for (const char *c = source.path; *c; c++)
            bth_text_add(&text, (unsigned char)*c < ' ' || strchr("\"\\?", *c) ? "_" : c, 1);
        bth_text_printf(&text, "\"\n");
    }
    const char *own = source.text + bth_utf8_bom(source.text, strlen(source.text));
    bth_text_add(&text, own, strlen(own));
    *out_length = text.length;
    for (size_t i = 0; i < BTH_PROGRAM_PARTS && source.parts[i]; i++)
        bth_text_printf(&text, "%p", (const void *)source.parts[i]);
    return bth_text_finish(&text, out_text, error);
}

/* Warnings are off because some drivers print them. Drivers disagree on how to quote a folder, so
 * only one that needs no quotes is searched for headers. NULL when memory runs out. */
static const char *options_for(struct bth_programs *programs, const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    const bool plain = slash && path + strcspn(path, " \t\n\"'\\") > slash;
    /* Oclgrind 21.10 lacks an intrinsic that LLVM emits when it inlines. */
    const bool inlines = strcmp(programs->context->device.about.platform, "Oclgrind") != 0;

    return bth_region_printf(
        &programs->region, "-w -cl-kernel-arg-info%s%s%s%.*s",
        inlines ? "" : " -fno-inline -Dalways_inline=noinline",
        programs->context->device.exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
        plain ? " -I " : "", plain ? (int)(slash + 1 - path) : 0, plain ? path : "");
}

static enum berth_status compile(const struct bth_context *c, const char **texts, cl_uint count,
                                 const char *options, const char *path, cl_program *out_program,
                                 struct berth_error *error)
{
    cl_int code = CL_SUCCESS;

    *out_program = c->cl->CreateProgramWithSource(c->context, count, texts, NULL, &code);
    BTH_CL(code, "create a program", error);
    code = c->cl->BuildProgram(*out_program, 1, &c->device.about.id, options, NULL, NULL);
    return code == CL_BUILD_PROGRAM_FAILURE ? report_log(c, *out_program, path, error)
                                            : bth_driver_status(code, "build a program", error);
}

/* A user's program is never on disk: it may include other files, and its arguments are checked by
 * facts that only a build from source has. The caller releases it, also after a failure. */
static enum berth_status build(struct bth_programs *programs, const char *text,
                               const struct bth_program_source *source, struct bth_program *program,
                               struct berth_error *error)
{
    const char *options = options_for(programs, source->path);
    const char *texts[1 + BTH_PROGRAM_PARTS] = {text};
    cl_uint count = 1;

    if (!options)
        return BTH_NO_MEMORY(error);
    for (; count <= BTH_PROGRAM_PARTS && source->parts[count - 1]; count++)
        texts[count] = source->parts[count - 1];
    if (source->parts[0]) {
        program->key = bth_binary_key(&programs->binaries, options, texts, count);
        program->built = bth_binary_load(&programs->binaries, program->key, options);
        program->due = !program->built;
    }
    return program->built ? BERTH_OK
                          : compile(programs->context, texts, count, options, source->path,
                                    &program->built, error);
}

/* The caller holds the lock. */
static enum berth_status find_or_build(struct bth_programs *programs, const char *key,
                                       size_t length, const struct bth_program_source *source,
                                       cl_program *out_program, struct berth_error *error)
{
    const size_t known = bth_names_find(&programs->sources, key);
    struct bth_program program = {0};
    char *text = NULL;

    if (known != BERTH_NONE) {
        *out_program = programs->items[known].built;
        return BERTH_OK;
    }
    BTH_RESERVE(programs->items, programs->count, &programs->region, error);
    BTH_KEEP(text, bth_region_copy(&programs->region, key, length, 1), error);
    enum berth_status status = build(programs, text, source, &program, error);
    if (status == BERTH_OK)
        status = bth_names_put(&programs->sources, key, programs->count, error);
    if (status == BERTH_OK)
        programs->items[programs->count++] = program;
    else if (program.built)
        programs->context->cl->ReleaseProgram(program.built);
    *out_program = program.built;
    return status;
}

enum berth_status bth_programs_kernel(struct bth_programs *programs,
                                      struct bth_program_source source, const char *name,
                                      cl_kernel *out_kernel, struct berth_error *error)
{
    cl_program program = NULL;
    cl_int code = CL_SUCCESS;
    char *text = NULL;
    size_t length = 0;

    BTH_TRY(make_key(source, &text, &length, error));
    pthread_mutex_lock(&programs->lock);
    const enum berth_status status =
        find_or_build(programs, text, length, &source, &program, error);
    pthread_mutex_unlock(&programs->lock);
    free(text);
    BTH_TRY(status);
    *out_kernel = programs->context->cl->CreateKernel(program, name, &code);
    if (code == CL_INVALID_KERNEL_NAME)
        return BTH_BAD(error, "it has no kernel \"%s\"", name);
    return bth_driver_status(code, "create a kernel", error);
}

void bth_programs_store(struct bth_programs *programs)
{
    bool grew = false;

    pthread_mutex_lock(&programs->lock);
    for (size_t i = 0; i < programs->count; i++) {
        struct bth_program *program = &programs->items[i];

        grew |= program->due && bth_binary_store(&programs->binaries, program->key, program->built);
        program->due = false;
    }
    if (grew)
        bth_binaries_trim(&programs->binaries);
    pthread_mutex_unlock(&programs->lock);
}
