/* The berth command. */
#include "cli/commands.h"

#include <errno.h>
#include <string.h>

enum exit_status {
    DONE,
    ANSWER_IS_NO,
    BAD_INPUT,
    DEVICE_FAILED,
    NO_ANSWER
};

static const struct command {
    const char *name;
    enum command_bit bit;
    enum berth_status (*run)(const struct options *options, struct berth_error *error);
    const char *operands;
    size_t least;
    size_t most;
    const char *summary;
    const char *example;
} commands[] = {
    {"plan", FOR_PLAN, plan_command, " GRAPH", 1, 1, "work out how many bytes a graph needs",
     "model.onnx --dim batch=8 --budget 256MiB -o plan.json"},
    {"fit", FOR_FIT, fit_command, " GRAPH", 1, 1,
     "find the largest batch or sequence that fits a budget",
     "model.onnx --budget 2GiB --vary batch"},
    {"pack", FOR_PACK, pack_command, " LIFETIMES.csv", 0, 1,
     "give buffers with lifetimes the lowest offsets", "buffers.csv --capacity 1MiB -o packed.csv"},
    {"check", FOR_CHECK, check_command, " PLAN.json|PACKED.csv [GRAPH]", 1, 2,
     "prove that a saved plan or a packing is safe", "plan.json model.onnx"},
    {"run", FOR_RUN, run_command, " GRAPH", 1, 1,
     "run a graph on an OpenCL device, in the planned bytes",
     "model.onnx --input x=x.npy --output-dir out"},
    {"replay", FOR_REPLAY, replay_command, " LIFETIMES.csv", 1, 1,
     "run a trace of buffers through the pool, on an OpenCL device", "trace.csv --budget 2GiB"},
    {"record", FOR_RECORD, record_command, " -- PROGRAM [ARGUMENT]...", 1, SIZE_MAX,
     "run any OpenCL program, and report on its device memory",
     "-o lifetimes.csv -- python3 train.py"},
    {"devices", FOR_DEVICES, devices_command, "", 0, 0, "list the OpenCL devices",
     "--device gpu --json > target.json"},
    {NULL},
};

static void print_commands(FILE *stream)
{
    fputs("Usage: berth COMMAND [OPTION]...\n\n", stream);
    for (const struct command *command = commands; command->name; command++)
        fprintf(stream, "  %-9s%s\n", command->name, command->summary);
    fputs("\nGRAPH is a .berth or .onnx file. SIZE is like 4096, 64KiB or 1.5GB.\n"
          "\"berth COMMAND --help\" lists a command's options.\n\n"
          "Exit status: 0 done; 1 the answer is no; 2 bad usage or input; 3 the device failed;\n"
          "4 the search ended without an answer.\n",
          stream);
}

static enum berth_status obey(const struct command *command, const struct options *options,
                              struct berth_error *error)
{
    if (options->help) {
        printf("Usage: berth %s [OPTION]...%s\n%c%s.\n\n", command->name, command->operands,
               command->summary[0] - 'a' + 'A', command->summary + 1);
        options_print_help(stdout, command->bit);
        printf("\nExample: berth %s %s\n", command->name, command->example);
        return BERTH_OK;
    }
    if (options->operand_count < command->least && command->bit == FOR_RECORD)
        return USAGE(error, "the program is missing; usage: berth record [OPTION]...%s",
                     command->operands);
    if (options->operand_count < command->least)
        return USAGE(error, "a file is missing; usage: berth %s%s [OPTION]...", command->name,
                     command->operands);
    if (options->operand_count > command->most)
        return USAGE(error, "unexpected argument \"%s\"; usage: berth %s%s [OPTION]...",
                     options->operands[command->most], command->name, command->operands);
    TRY(check_exports(options, error));
    return command->run(options, error);
}

static enum berth_status dispatch(const char *name, size_t count, char **arguments,
                                  struct berth_error *error)
{
    const struct command *command = commands;
    struct options options;

    if (strcmp(name, "--version") == 0) {
        printf("berth %s\n", berth_version());
        return BERTH_OK;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_commands(stdout);
        return BERTH_OK;
    }
    while (command->name && strcmp(command->name, name) != 0)
        command++;
    if (!command->name)
        return USAGE(error, "unknown command \"%s\"; \"berth --help\" lists them", name);
    enum berth_status status = options_parse(command->bit, count, arguments, &options, error);
    if (status == BERTH_OK)
        status = obey(command, &options, error);
    options_free(&options);
    return status;
}

static enum exit_status exit_status_of(enum berth_status status)
{
    switch (status) {
    case BERTH_OK:
        return DONE;
    case BERTH_DOES_NOT_FIT:
    case BERTH_INVALID_PLAN:
    case BERTH_MISMATCH:
        return ANSWER_IS_NO;
    case BERTH_TIMED_OUT:
        return NO_ANSWER;
    case BERTH_NO_MEMORY:
    case BERTH_NO_DEVICE:
    case BERTH_DEVICE_NO_MEMORY:
    case BERTH_DEVICE_FAILED:
        return DEVICE_FAILED;
    default:
        return BAD_INPUT;
    }
}

int main(int argc, char **argv)
{
    struct berth_error error = {0};

    if (argc < 2) {
        print_commands(stderr);
        return BAD_INPUT;
    }
    enum berth_status status = dispatch(argv[1], (size_t)argc - 2, argv + 2, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == BERTH_OK)
        status =
            FAIL(&error, BERTH_IO_ERROR, "cannot write the standard output: %s", strerror(errno));
    if (status != BERTH_OK)
        say(stderr, "berth: %s\n", error.message);
    return (int)exit_status_of(status);
}
