/* Makes an attempt again and again, and fails its host allocations in turn: the first from each
 * chain of callers that the test has not met yet, or with BERTH_TEST_LONG each one. */
#ifndef TESTS_STARVE_H
#define TESTS_STARVE_H

#include "tests/support/support.h"

struct starving {
    void (*attempt)(void);
    /* After each attempt, and outside the faults: checks it, clears it away, and says whether it
     * was refused. The first has no fault, and an `nth` of 0. */
    bool (*judge)(size_t nth);
    bool lasting;
    bool is_costly; /* so that each chain of callers gets one fault, even with BERTH_TEST_LONG */
};

/* No file and no descriptor may be left. */
void starve(struct starving starving);

#endif
