/* Makes `driver` fail its calls on demand, count references, and behave as other drivers do. The
 * real device still does the work. It allocates nothing that allocations.h could fail. */
#ifndef TESTS_FAULTY_DRIVER_H
#define TESTS_FAULTY_DRIVER_H

#include "tests/support/device.h"

enum habit {
    /* A callback runs at once on an event that is complete, and never on one that fails. */
    LIKE_POCL,
    /* Callbacks come late and out of order, on a driver's thread, and always with status 0. */
    LIKE_NVIDIA,
    /* Nothing runs before a flush, which then runs the callbacks in reverse, with a failure's
     * code. One that is set on an event that has ended never runs. */
    LIKE_OCLGRIND,
    HABITS
};

enum driver_fault {
    ONE_CALL,    /* it has no effect, unless it is a release */
    ALL_CALLS,   /* the device ends the work that it has, and is lost */
    ONE_COMMAND, /* it is accepted and fails, as do its queue's next until a wait on that queue */
};

/* Before the runtime is made. It lasts until the test ends. */
void use_faulty_driver(enum habit wanted);

/* The `nth` call from here fails with `code`, counted from 1; for ONE_COMMAND, the nth enqueue.
 * Only calls of this name count, unless it is NULL. */
void fail_driver(size_t nth, const char *name, enum driver_fault kind, cl_int code);

/* The call that has failed first, or NULL. */
const char *driver_fault(void);

/* No further call fails. */
void mend_driver(void);

/* Runs all the commands and callbacks that are left. berth must be idle, and hold no memory. */
void settle_driver(void);

/* How many references to contexts, queues, memory, programs, kernels and events berth holds,
 * and how many mappings it has left behind. */
int64_t driver_references(void);

#endif
