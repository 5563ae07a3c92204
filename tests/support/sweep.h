/* Plays a scene again and again, and fails each OpenCL call or host allocation of it in turn.
 *
 * A scene repeats each step that fails, so its results must be exact whatever went wrong on the
 * way. Afterwards, the ledger must balance and every reference be back.
 */
#ifndef TESTS_SWEEP_H
#define TESTS_SWEEP_H

#include "tests/support/faulty_driver.h"

struct scene {
    void (*set_up)(void); /* once, with no faults; may be NULL */
    void (*play)(void);
    void (*tear_down)(void); /* still under the faults, however far the play got */
    /* Faults, after each that is tried; none with BERTH_TEST_LONG. The first call of each name is
     * never skipped. */
    size_t skipped;
};

/* How many kinds of sweep there are. All but a few need BERTH_TEST_LONG. */
int sweep_count(void);

/* Adds a suite's last test: its sweeps must have failed, once and for good, each call in the
 * driver's table that only executors make, or else each of the others. */
void add_coverage_test(TCase *tests, bool of_executors);

/* `turn` varies the habit that goes with each kind of fault, from one scene to the next. */
void sweep(const struct scene *scene, int which, int turn);

/* Checks that a failure is a clear one, and has a cause. True if the step should be repeated. */
bool try_again(enum berth_status status, const char *step);

/* For a tear-down that has more to do, once berth is gone. */
void end_faults(void);

/* Whether the faults are for good, and a step has failed. */
bool gave_up(void);

#define STEP(call)                                                                                 \
    do {                                                                                           \
        while (try_again((call), #call))                                                           \
            continue;                                                                              \
        if (gave_up())                                                                             \
            return;                                                                                \
    } while (0)

/* Check's own assertions allocate. */
#define EXPECT(condition) ((condition) ? (void)0 : fail_sweep(#condition))
void fail_sweep(const char *what) __attribute__((noreturn));

/* The levels of its ledger add up, in all and by owner. */
void expect_balance(const struct berth_runtime *runtime);

/* For a runtime that outlasts the plays: after each, it must get all its memory back. */
void keep_runtime(struct berth_runtime *runtime);

#endif
