/* Options are spelled out whole: with getopt's abbreviations, a new option could break a script. */
#include "cli/options.h"

#include "cli/report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_REPEAT 10000000

enum kind {
    SWITCH,
    PLAN_FLAG,
    TEXT,
    SIZE,
    LIMIT,
    REAL,
    COUNT,
    DIM,
    INPUT
};

struct option {
    const char *name;
    const char *value; /* as the help calls it; NULL if it takes none */
    unsigned commands;
    enum kind kind;
    size_t field; /* its offset in struct options; for a PLAN_FLAG, the flag */
    const char *help;
};

#define AT(field) offsetof(struct options, field)
#define PLANNING (FOR_PLAN | FOR_RUN)
#define FOR_ALL (~0U)

/* clang-format off */
static const struct option table[] = {
    {"--dim", "NAME=VALUE", PLANNING | FOR_CHECK, DIM, 0, "set one of the graph's dims"},
    {"--budget", "SIZE", PLANNING, LIMIT, AT(budget), "fail if the ceiling is above SIZE"},
    {"--budget", "SIZE", FOR_REPLAY, LIMIT, AT(budget), "never hold more than SIZE"},
    {"--capacity", "SIZE", FOR_CHECK, LIMIT, AT(budget), "fail if the ceiling is above SIZE"},
    {"--device", "DEVICE", PLANNING | FOR_DEVICES | FOR_REPLAY, TEXT, AT(device), "gpu, cpu, an index, or a part of a name"},
    {"--target", "FILE", PLANNING, TEXT, AT(target), "plan for a profile from \"berth devices --json\""},
    {"--align", "BYTES", PLANNING, SIZE, AT(planning.alignment), "in place of the target's alignment"},
    {"--max-buffer", "SIZE", PLANNING, SIZE, AT(planning.max_buffer_bytes), "keep every buffer within SIZE"},
    {"--donate-inputs", NULL, PLANNING, PLAN_FLAG, BERTH_PLAN_DONATE_INPUTS, "let a run overwrite its inputs"},
    {"--no-reuse", NULL, PLANNING, PLAN_FLAG, BERTH_PLAN_NO_REUSE, "give each tensor a buffer of its own"},
    {"--no-alias", NULL, PLANNING, PLAN_FLAG, BERTH_PLAN_NO_ALIAS, "no views, and no work in place"},
    {"--no-reorder", NULL, PLANNING, PLAN_FLAG, BERTH_PLAN_NO_REORDER, "keep the graph's order (as every plan does)"},
    {"--no-fuse", NULL, PLANNING, PLAN_FLAG, BERTH_PLAN_NO_FUSE, "one operator a step (as in every plan)"},
    {"--no-stream", NULL, PLANNING, PLAN_FLAG, BERTH_PLAN_NO_STREAM, "keep tensors on the device (as every plan does)"},
    {"--time-limit", "SECONDS", PLANNING, REAL, AT(planning.time_limit_seconds), "search this long, not for a fixed amount of work"},
    {"-o", "FILE", PLANNING, TEXT, AT(plan_out), "save the plan"},
    {"--plan", "FILE", FOR_RUN, TEXT, AT(plan_in), "run a saved plan"},
    {"--input", "NAME=FILE", FOR_RUN, INPUT, 0, "an input's data, as .npy or .pb"},
    {"--output-dir", "DIR", FOR_RUN, TEXT, AT(output_dir), "write each output as DIR/NAME.npy"},
    {"--output-format", "npy|pb", FOR_RUN, TEXT, AT(output_format), "the format of those files"},
    {"--test-data", "DIR", FOR_RUN, TEXT, AT(test_data), "read input_N.pb, and compare with output_N.pb"},
    {"--rtol", "R", FOR_RUN, REAL, AT(rtol), "that comparison's relative tolerance (1e-3)"},
    {"--atol", "A", FOR_RUN, REAL, AT(atol), "its absolute tolerance (1e-4)"},
    {"--random-weights", NULL, FOR_RUN, SWITCH, AT(random_weights), "make up the weights whose data is missing"},
    {"--seed", "N", FOR_RUN, COUNT, AT(seed), "of random inputs and weights (0)"},
    {"--repeat", "N", FOR_RUN, COUNT, AT(repeat), "run N times, and give the median time"},
    {"--json", NULL, FOR_ALL, SWITCH, AT(json), "print JSON"},
    {"--help", NULL, FOR_ALL, SWITCH, AT(help), "print this"},
    {NULL},
};
/* clang-format on */

static enum berth_status parse_integer(const char *text, int64_t *out_value,
                                       struct berth_error *error)
{
    char *end = NULL;

    errno = 0;
    *out_value = strtoll(text, &end, 10);
    if (end == text || *end)
        return USAGE(error, "\"%s\" is not an integer", text);
    if (errno)
        return USAGE(error, "%s overflows", text);
    return *out_value < 0 ? USAGE(error, "%s is negative", text) : BERTH_OK;
}

static enum berth_status parse_real(const char *text, double *out_value, struct berth_error *error)
{
    char *end = NULL;

    *out_value = strtod(text, &end);
    if (end == text || *end || !isfinite(*out_value) || *out_value < 0)
        return USAGE(error, "\"%s\" is not a number of 0 or more", text);
    return BERTH_OK;
}

static enum berth_status parse_pair(const struct option *option, char *text,
                                    struct options *options, struct berth_error *error)
{
    char *equals = option->kind == DIM ? strrchr(text, '=') : strchr(text, '=');

    if (!equals || equals == text || !equals[1])
        return USAGE(error, "expected %s, not \"%s\"", option->value, text);
    *equals = '\0';
    if (option->kind == DIM) {
        options->dims[options->dim_count].name = text;
        return parse_integer(equals + 1, &options->dims[options->dim_count++].value, error);
    }
    for (size_t i = 0; i < options->input_count; i++)
        if (strcmp(options->inputs[i].name, text) == 0)
            return USAGE(error, "\"%s\" is given twice", text);
    options->inputs[options->input_count++] = (struct named_file){text, equals + 1};
    return BERTH_OK;
}

static enum berth_status set_value(const struct option *option, char *text, struct options *options,
                                   struct berth_error *error)
{
    void *field = (char *)options + option->field;

    switch (option->kind) {
    case TEXT:
        *(const char **)field = text;
        return text[0] ? BERTH_OK : USAGE(error, "its value is empty");
    case SIZE:
        TRY(berth_size_parse(text, field, error));
        return *(uint64_t *)field > 0 ? BERTH_OK : USAGE(error, "it must be at least 1");
    case LIMIT:
        ((struct limit *)field)->given = true;
        return berth_size_parse(text, &((struct limit *)field)->bytes, error);
    case REAL:
        return parse_real(text, field, error);
    case COUNT:
        return parse_integer(text, field, error);
    default:
        return parse_pair(option, text, options, error);
    }
}

/* `next` is the argument after this one, or NULL. Sets *out_took_next if that was its value. */
static enum berth_status parse_option(enum command_bit command, char *argument, char *next,
                                      bool *out_took_next, struct options *options,
                                      struct berth_error *error)
{
    const size_t length = strcspn(argument, "=");
    const struct option *option = table;

    while (option->name && !(option->commands & command && strlen(option->name) == length &&
                             strncmp(option->name, argument, length) == 0))
        option++;
    if (!option->name)
        return USAGE(error, "unknown option \"%.*s\"; --help lists them", (int)length, argument);
    if (!option->value) {
        if (option->kind == PLAN_FLAG)
            options->planning.flags |= option->field;
        else
            *(bool *)((char *)options + option->field) = true;
        return argument[length] ? USAGE(error, "%s takes no value", option->name) : BERTH_OK;
    }
    *out_took_next = !argument[length];
    if (*out_took_next && !next)
        return USAGE(error, "%s needs %s", option->name, option->value);
    return in_context(
        set_value(option, *out_took_next ? next : argument + length + 1, options, error),
        option->name, error);
}

enum berth_status options_parse(enum command_bit command, size_t count, char **arguments,
                                struct options *options, struct berth_error *error)
{
    bool only_operands = false;

    *options = (struct options){.operands = calloc(count + 1, sizeof(char *)),
                                .dims = calloc(count + 1, sizeof *options->dims),
                                .inputs = calloc(count + 1, sizeof *options->inputs),
                                .planning = {sizeof options->planning},
                                .output_format = "npy",
                                .rtol = 1e-3,
                                .atol = 1e-4,
                                .repeat = 1};
    if (!options->operands || !options->dims || !options->inputs)
        return NO_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        bool took_next = false;

        if (only_operands || arguments[i][0] != '-')
            options->operands[options->operand_count++] = arguments[i];
        else if (strcmp(arguments[i], "--") == 0)
            only_operands = true;
        else if (strcmp(arguments[i], "-h") == 0)
            options->help = true;
        else
            TRY(parse_option(command, arguments[i], i + 1 < count ? arguments[i + 1] : NULL,
                             &took_next, options, error));
        i += took_next;
    }
    if (options->repeat < 1 || options->repeat > MAX_REPEAT)
        return USAGE(error, "--repeat: it must be from 1 to %d", MAX_REPEAT);
    if (strcmp(options->output_format, "npy") != 0 && strcmp(options->output_format, "pb") != 0)
        return USAGE(error, "--output-format: expected npy or pb, not \"%s\"",
                     options->output_format);
    return BERTH_OK;
}

void options_free(struct options *options)
{
    free(options->operands);
    free(options->dims);
    free(options->inputs);
}

void options_print_help(FILE *stream, enum command_bit command)
{
    for (const struct option *option = table; option->name; option++)
        if (option->commands & command)
            fprintf(stream, "  %s %-*s%s\n", option->name, 24 - (int)strlen(option->name),
                    option->value ? option->value : "", option->help);
}
