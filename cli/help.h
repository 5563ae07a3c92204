/* The commands, and what --help says of them. The man pages and the completion read that text. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/options.h"

struct command {
    const char *name;
    enum command_bit bit;
    enum berth_status (*run)(const struct options *options, struct berth_error *error);
    const char *operands;
    size_t least;
    size_t most;
    const char *summary;
    const char *about;
    const char *examples; /* a comment and a command for each; the tests run them in order */
};

/* Ends with a NULL name. */
extern const struct command commands[];

void print_commands(FILE *stream);
void print_help(const struct command *command);

#endif
