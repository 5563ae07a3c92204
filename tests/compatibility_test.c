/* What the first release promised. The files in tests/stored stand for what users have stored, so
 * none is ever regenerated; only interface.txt gains lines. make installcheck builds client.c. */
#include "tests/support/command.h"

static const struct berth_plan *stored_plan(const char *stem)
{
    struct berth_graph *graph = NULL;
    struct berth_plan *plan = NULL;

    OK(berth_graph_load(source_path(format("tests/stored/%s.berth", stem)), NULL, &graph, &fault));
    OK(berth_plan_load(source_path(format("tests/stored/%s.json", stem)), &plan, &fault));
    OK(berth_plan_check(keep_plan(plan), keep_graph(graph), &fault));
    return plan;
}

START_TEST(a_stored_plan_still_opens)
{
    ck_assert_uint_eq(tensor_of(stored_plan("v1"), "t")->size, 4096);
}
END_TEST

START_TEST(a_stored_plan_with_a_budget_still_opens)
{
    const struct berth_plan *plan = stored_plan("v1_budget");
    const char *kinds = "";

    OK(berth_plan_check_budget(plan, 7 << 10, &fault));
    for (size_t i = 0; i < berth_plan_info(plan)->tensor_count; i++)
        kinds = format("%s %s", kinds, berth_tensor_kind_name(berth_plan_tensor(plan, i)->kind));
    HAS(kinds, "input", "activation", "streamed", "spilled");
    ck_assert_ptr_null(berth_tensor_kind_name(BERTH_TENSOR_SPILLED + 1));
}
END_TEST

/* The layouts are those of machines with 64-bit pointers. */
START_TEST(the_interface_keeps_its_promises)
{
    const bool has_runtime =
        strstr(shell(0, "$berth devices 2>&1 || true").out, "--disable-runtime") == NULL;

    shell(0, format("python3 '%s' %s >now", source_path("tests/interface.py"),
                    has_runtime ? "" : "--planner"));
    shell(0, format("grep -E '^berth%s (%s) ' '%s' >promised", has_runtime ? "(-plan)?" : "-plan",
                    sizeof(void *) == 8 ? "[a-z]+" : "function|callback|constant",
                    source_path("tests/stored/interface.txt")));
    ck_assert_str_eq(shell(0, "grep -vxFf now promised || true").out, "");
}
END_TEST

START_TEST(the_headers_have_the_librarys_version)
{
    ck_assert_str_eq(berth_version(), format("%d.%d.%d", BERTH_VERSION_MAJOR, BERTH_VERSION_MINOR,
                                             BERTH_VERSION_PATCH));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_stored_plan_still_opens);
    tcase_add_test(tests, a_stored_plan_with_a_budget_still_opens);
    tcase_add_test(tests, the_interface_keeps_its_promises);
    tcase_add_test(tests, the_headers_have_the_librarys_version);
}
