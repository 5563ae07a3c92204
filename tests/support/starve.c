#include "tests/support/starve.h"

#include "tests/support/allocations.h"

#include <dirent.h>
#include <stdio.h>

static size_t faults; /* in this test */
static size_t refusals;

static size_t entries_in(const char *folder)
{
    DIR *list = opendir(folder);
    size_t count = 0;

    ck_assert_ptr_nonnull(list);
    while (readdir(list))
        count++;
    closedir(list);
    return count;
}

static void conclude(void *unused)
{
    (void)unused;
    ck_assert_uint_gt(refusals, 0);
    if (tests_are_long())
        printf("%s: %zu faults, %zu refusals\n", tcase_name(), faults, refusals);
    fflush(stdout);
}

void starve(struct starving starving)
{
    const bool fails_each = tests_are_long() && !starving.is_costly;

    if (faults == 0)
        defer(&faults, conclude);
    survey_allocations();
    starving.attempt();
    end_allocation_faults();
    const size_t count = counted_allocations();
    starving.judge(0);
    const size_t files = entries_in(".");
    const size_t descriptors = entries_in("/proc/self/fd");
    for (size_t nth = 1; nth <= count; nth++) {
        if (!fails_each && !allocation_was_novel(nth))
            continue;
        fail_allocation(nth, starving.lasting);
        starving.attempt();
        faults += end_allocation_faults();
        refusals += starving.judge(nth);
    }
    ck_assert_uint_eq(entries_in("."), files);
    ck_assert_uint_eq(entries_in("/proc/self/fd"), descriptors);
}
