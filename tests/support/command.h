/* Running the berth command. */
#ifndef TESTS_COMMAND_H
#define TESTS_COMMAND_H

#include "tests/support/support.h"

#include <jansson.h>

struct outcome {
    const char *out;
    const char *err;
};

/* Runs a shell command, in which $berth is the program, and expects its exit status. */
struct outcome shell(int status, const char *command);

/* Lasts until the test ends. */
json_t *json_of(const char *text);

/* The integer under `key`, which must be there. */
int64_t integer_at(const json_t *object, const char *key);

/* Runs a berth command with --json. Its ledger must agree with a count of the driver's buffers from
 * outside, and end at 0. */
json_t *counted(const char *arguments);

/* Runs `berth run`, and expects the plan, the ledger and a count from outside to agree. Returns its
 * report. */
json_t *counted_run(const char *arguments);

/* Counted runs with the passes off and on. Their outputs must be the same bit for bit without
 * fusion, and close with it. */
void expect_reuse_changes_nothing(const char *arguments);

#endif
