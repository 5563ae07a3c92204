/* The planner, with each of its allocations failing in turn. */
#include "tests/support/allocations.h"
#include "tests/support/support.h"

START_TEST(each_piece_of_a_region_can_fail)
{
    struct berth_graph *graph = NULL;
    size_t nth = 0;

    for (bool fired = true; fired;) {
        fail_allocation(++nth, _i);
        const enum berth_status status = berth_graph_parse(CHAIN, "g", NULL, &graph, &fault);
        fired = end_allocation_faults();
        ck_assert_int_eq(status, fired ? BERTH_NO_MEMORY : BERTH_OK);
        berth_graph_destroy(graph);
    }
    ck_assert_uint_gt(nth, 30);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_piece_of_a_region_can_fail, 0, 2);
}
