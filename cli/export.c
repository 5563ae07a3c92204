/* The files that a command writes: checking their paths, and saving plans and packings. */
#include "cli/commands.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct prefix {
    char text[64];
};

static const char *last_part(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* "out/ResNet-50.h" gives "ResNet_50". */
static struct prefix prefix_of(const char *path)
{
    const char *name = path ? last_part(path) : "";
    struct prefix prefix = {{0}};
    size_t length = 0;

    for (const char *c = name; *c && c != strrchr(name, '.') && length + 2 < sizeof prefix.text;
         c++) {
        if (!isalnum((unsigned char)*c) || (length == 0 && isdigit((unsigned char)*c)))
            continue;
        if (length > 0 && !isalnum((unsigned char)c[-1]))
            prefix.text[length++] = '_';
        prefix.text[length++] = *c;
    }
    return length > 0 ? prefix : (struct prefix){"plan"};
}

/* A pipe or a device may take several outputs. */
static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;

    if (!a || !b)
        return false;
    if (stat(a, &first) != 0 || stat(b, &second) != 0)
        return strcmp(a, b) == 0;
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool is_read(const struct options *options, const char *path)
{
    bool read = is_same_file(path, options->operands[0]) || is_same_file(path, options->input) ||
                is_same_file(path, options->plan_in) || is_same_file(path, options->target);

    for (size_t i = 0; i < options->input_count; i++)
        read |= is_same_file(path, options->inputs[i].path);
    return read;
}

enum berth_status check_exports(enum command_bit command, const struct options *options,
                                struct berth_error *error)
{
    /* -o may replace the lifetimes that are packed, or the plan that is run. */
    const bool rewrites = command == FOR_PACK || is_same_file(options->output, options->plan_in);
    const struct named_file files[] = {{"-o", options->output},
                                       {"--html", options->exports[BERTH_EXPORT_HTML]},
                                       {"--svg", options->exports[BERTH_EXPORT_SVG]},
                                       {"--csv", options->exports[BERTH_EXPORT_CSV]},
                                       {"--header", options->exports[BERTH_EXPORT_HEADER]},
                                       {"--trace", options->trace},
                                       {"--report", options->report}};

    if (options->prefix && !options->exports[BERTH_EXPORT_HEADER])
        return USAGE(error, "--prefix is for --header");
    for (size_t i = rewrites ? 1 : 0; i < sizeof files / sizeof *files; i++) {
        bool taken = is_read(options, files[i].path);

        for (size_t j = 0; j < i; j++)
            taken |= is_same_file(files[i].path, files[j].path);
        if (taken)
            return USAGE(error, "%s: %.2000s is also another of this command's files",
                         files[i].name, files[i].path);
    }
    return BERTH_OK;
}

static enum berth_status cannot_write(const char *path, int cause, struct berth_error *error)
{
    return FAIL(error, BERTH_IO_ERROR, "%.2000s: cannot write it: %s", path, strerror(cause));
}

enum berth_status check_output(const char *path, struct berth_error *error)
{
    char copy[PATH_MAX];
    struct stat found;

    if (!path)
        return BERTH_OK;
    if (stat(path, &found) == 0)
        return S_ISDIR(found.st_mode)    ? cannot_write(path, EISDIR, error)
               : access(path, W_OK) != 0 ? cannot_write(path, errno, error)
                                         : BERTH_OK;
    if (errno != ENOENT)
        return cannot_write(path, errno, error);
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK) == 0 ? BERTH_OK : cannot_write(path, errno, error);
}

static enum berth_status export_plan(const struct berth_plan *plan, const struct options *options,
                                     enum berth_export_format format, struct berth_error *error)
{
    const struct prefix prefix = prefix_of(options->exports[BERTH_EXPORT_HEADER]);
    const struct berth_export_options how = {sizeof how, options->title, options->budget.bytes,
                                             options->prefix ? options->prefix : prefix.text};

    return options->exports[format]
               ? berth_plan_export(plan, format, &how, options->exports[format], error)
               : BERTH_OK;
}

enum berth_status draw_plan(const struct berth_plan *plan, const struct options *options,
                            struct berth_error *error)
{
    TRY(export_plan(plan, options, BERTH_EXPORT_HTML, error));
    return export_plan(plan, options, BERTH_EXPORT_SVG, error);
}

/* The header is first, since only it can be refused. */
enum berth_status save_plan(const struct berth_plan *plan, const struct options *options,
                            struct berth_error *error)
{
    TRY(export_plan(plan, options, BERTH_EXPORT_HEADER, error));
    if (options->output)
        TRY(berth_plan_save(plan, options->output, error));
    TRY(export_plan(plan, options, BERTH_EXPORT_CSV, error));
    return draw_plan(plan, options, error);
}

enum berth_status draw_packing(const struct berth_packing *packing,
                               const struct berth_lifetimes *lifetimes,
                               const struct options *options, struct berth_error *error)
{
    const struct berth_export_options how = {sizeof how, options->title, options->budget.bytes};

    for (enum berth_export_format format = BERTH_EXPORT_HTML; format <= BERTH_EXPORT_SVG; format++)
        if (options->exports[format])
            TRY(berth_packing_export(packing, lifetimes, format, &how, options->exports[format],
                                     error));
    return BERTH_OK;
}

enum berth_status save_packing(const struct berth_packing *packing,
                               const struct berth_lifetimes *lifetimes,
                               const struct options *options, struct berth_error *error)
{
    TRY(draw_packing(packing, lifetimes, options, error));
    return options->output ? berth_packing_export(packing, lifetimes, BERTH_EXPORT_CSV, NULL,
                                                  options->output, error)
                           : BERTH_OK;
}
