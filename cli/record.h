/* The parts of berth record. */
#ifndef CLI_RECORD_H
#define CLI_RECORD_H

#include "cli/commands.h"

#include <berth/recording.h>

/* ---- record_child.c ---- */

struct ending {
    int failure; /* the errno that kept the program from starting, or 0 */
    int signal;  /* that ended it, or 0 */
    int status;  /* as a shell would give it */
};

/* Runs a program to its end, and passes on the signals that are meant for it. */
struct ending run_child(char *const *arguments, char *const *environment);

/* Ends this process in the same way. */
void end_like(struct ending ending) __attribute__((noreturn));

/* ---- record_report.c ---- */

struct findings {
    const char *program;
    struct ending ending;
    const struct berth_recording *recording;
    const struct berth_packing_info *packing;
};

enum berth_status write_findings(FILE *stream, const struct findings *findings, bool json,
                                 struct berth_error *error);

#endif
