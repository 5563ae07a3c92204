/* Fails host allocations: those of berth, of each piece of its regions, and of Jansson and
 * protobuf-c, on any thread; and those that the C library makes for them on the test's thread. An
 * OpenCL driver's own never fail. Leaks are AddressSanitizer's to find.
 *
 * The test's own allocations count too, and so do Check's. So assert only after the faults.
 */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include <berth/base.h>

/* From here on, the `nth` allocation fails, counted from 1. If `lasting`, so do all later ones. */
void fail_allocation(size_t nth, bool lasting);

/* From here on none fails, but each one's chain of callers is noted. */
void survey_allocations(void);

/* Ends the faults or the survey, and says whether an allocation failed. */
bool end_allocation_faults(void);

/* Since fail_allocation or survey_allocations. */
size_t counted_allocations(void);

/* Whether the latest survey's `nth` allocation was the first from its chain, in all surveys. */
bool allocation_was_novel(size_t nth);

#endif
