/* The files that a command makes of a plan or a packing. */
#include "cli/commands.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

static const char *const flags[EXPORT_COUNT] = {[BERTH_EXPORT_HTML] = "--html",
                                                [BERTH_EXPORT_SVG] = "--svg",
                                                [BERTH_EXPORT_CSV] = "--csv",
                                                [BERTH_EXPORT_HEADER] = "--header"};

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

enum berth_status check_exports(const struct options *options, struct berth_error *error)
{
    const char *const others[] = {options->operands[0], options->input, options->plan_in,
                                  options->target, options->output};

    if (options->prefix && !options->exports[BERTH_EXPORT_HEADER])
        return USAGE(error, "--prefix is for --header");
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        const char *path = options->exports[i];
        bool taken = false;

        for (size_t j = 0; j < sizeof others / sizeof *others; j++)
            taken |= is_same_file(path, others[j]);
        for (size_t j = 0; j < i; j++)
            taken |= is_same_file(path, options->exports[j]);
        if (taken)
            return USAGE(error, "%s: %.2000s is also another of this command's files", flags[i],
                         path);
    }
    return BERTH_OK;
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

enum berth_status save_packing(const struct berth_packing *packing,
                               const struct berth_lifetimes *lifetimes,
                               const struct options *options, struct berth_error *error)
{
    const struct berth_export_options how = {sizeof how, options->title, options->budget.bytes};

    for (enum berth_export_format format = 0; format <= BERTH_EXPORT_CSV; format++) {
        const char *path = format == BERTH_EXPORT_CSV ? options->output : options->exports[format];

        if (path)
            TRY(berth_packing_export(packing, lifetimes, format, &how, path, error));
    }
    return BERTH_OK;
}
