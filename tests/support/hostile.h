/* Names that would be markup, code or a formula, if anything took them for more than text. */
#ifndef TESTS_HOSTILE_H
#define TESTS_HOSTILE_H

#include "tests/support/support.h"

struct hostile_name {
    const char *name;
    const char *shown; /* in a picture; NULL if that is the name itself */
};

/* Ends with a NULL name. All are UTF-8. */
extern const struct hostile_name hostile_names[];

/* DSL text, which lasts until the test ends: a chain with one tensor for each name, from the input
 * "x" to the output "y", both f32[256]. Each step adds 1. */
const char *hostile_graph(void);

#endif
