/* Saving plans and packings, in the files that the options ask for. */
#include "cli/commands.h"

#include <ctype.h>
#include <string.h>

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
