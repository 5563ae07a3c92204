/* Files at the limits of docs/limits.md, and just past them. */
#include "base/text.h"
#include "planner/graph/graph.h"
#include "tests/support/onnx_text.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each "#" becomes the number of the repetition. */
static const char *repeated(const char *pattern, size_t count)
{
    struct bth_text text = {0};
    char *result = NULL;

    for (size_t i = 0; i < count; i++)
        for (const char *c = pattern; *c; c++)
            if (*c == '#')
                bth_text_printf(&text, "%zu", i);
            else
                bth_text_add(&text, c, 1);
    OK(bth_text_finish(&text, &result, &fault));
    return defer(result, free);
}

static enum berth_status load(const char *path)
{
    struct berth_graph *graph = NULL;
    const enum berth_status status = berth_graph_load(path, NULL, &graph, &fault);

    berth_graph_destroy(graph);
    return status;
}

static const struct {
    const char *before;
    const char *opening;
    const char *middle;
    const char *closing;
    const char *after;
    size_t most;
    enum berth_status status;
    const char *cause;
} nests[] = {
    {"input x : f32\ny = ", "neg(", "x", ")", "", 64, BERTH_BAD_INPUT, "more than 64 deep"},
    {"input y : f32[", "1, ", "", "", "]", 16, BERTH_BAD_INPUT, "the limit of 16"},
    {"input y : u8[", "2 * ", "1", "", "]", 62, BERTH_BAD_INPUT, "overflows"},
    {"input x : f32\ny : f32 = opaque(x) inplace(", "x, ", "", "", ")", 256, BERTH_UNSUPPORTED,
     "the limit is 256"},
    /* Each shape reads the constant again. */
    {"weight y : u8[4MiB] = zeros\n", "n# = non_zero(y)\n", "", "", "", 7, BERTH_UNSUPPORTED,
     "at most 33554432 operations on constants"},
};

START_TEST(a_limit_is_exact)
{
    for (size_t count = nests[_i].most; count <= nests[_i].most + 1; count++) {
        write_text("g.berth", format("%s%s%s%s%s\noutput y", nests[_i].before,
                                     repeated(nests[_i].opening, count), nests[_i].middle,
                                     repeated(nests[_i].closing, count), nests[_i].after));
        if (count == nests[_i].most)
            OK(load("g.berth"));
        else
            FAILS(load("g.berth"), nests[_i].status, "g.berth:", nests[_i].cause);
    }
}
END_TEST

static const char *const costly[][2] = {
    {"weight w : u8[1TiB] = 1\ny = non_zero(w)", "at most 256.00 MiB of constants"},
    {"weight w : f16[16777216, 2, 2] = 1\ny = non_zero(w)", "operations on constants"},
    {"weight w : f32[2, 2, 2, 2, 2, 2, 2, 2, 2, 2] = 1\n"
     "y = non_zero(resize(w, sizes=[3, 3, 3, 3, 3, 3, 3, 3, 3, 3], mode=\"cubic\"))",
     "operations on constants"},
    {"input x : f32[8193, 1, 1]\nweight w : f32[1, 1, 1]\ny = rnn(x, w, w)", "1 to 8192 steps"},
};

START_TEST(what_would_cost_too_much_is_not_begun)
{
    FAILS(load(write_text("g.berth", costly[_i][0])), BERTH_UNSUPPORTED, costly[_i][1]);
}
END_TEST

/* Each iteration has far more bytes than nodes: a result is a tensor, and counts as no node. */
START_TEST(a_small_file_does_not_become_a_huge_graph)
{
    const char *model =
        format("input x f32[201]; output y; weight n i64[] = [100000]; y = Loop(n, '', x) body={"
               "input i; input go; input a; %sb = Split(x) axis=0; output go; output b; };",
               repeated("t#, ", 200));

    FAILS(load(write_model("m.onnx", model)), BERTH_UNSUPPORTED, "m.onnx", "the graph expands");
}
END_TEST

START_TEST(a_long_name_is_not_repeated_whole)
{
    const char *name = format("y%s", repeated("\xC3\xA9", 5000));
    const struct berth_graph *graph =
        graph_of(format("input x : f32\n%s = neg(neg(x))\noutput %s", name, name));

    ck_assert_str_eq(graph->tensors[1]->name, format("%.255s.1", name));
    ck_assert_str_eq(graph->tensors[2]->name, name);
}
END_TEST

static uint64_t arena_of_concat(size_t count)
{
    return berth_plan_info(
               plan_of(format("input x : f32[4]\n%sy = concat(%saxis=0)\noutput y",
                              repeated("t# = softmax(x)\n", count), repeated("t#, ", count)),
                       0))
        ->arena_bytes;
}

/* Past its budget, the search for aliases leaves copies, and the plan still passes the checker. */
START_TEST(a_wide_concat_is_made_in_place_while_that_is_cheap)
{
    ck_assert_uint_eq(arena_of_concat(1000), 16 + 16 * 1000);
    if (tests_are_long())
        ck_assert_uint_le(arena_of_concat(20000), 16 + 2 * 16 * 20000);
}
END_TEST

/* The chain is longer than the pairs of tensors that one request may compare. */
START_TEST(a_step_works_in_place_after_any_number_of_views)
{
    char *text = zeros((size_t)40 * 34000);
    char *end = stpcpy(text, "input x : f32[4]\nv0 = softmax(x)\n");

    for (int i = 0; i < 34000; i++)
        end += sprintf(end, "v%d = identity(v%d)\n", i + 1, i);
    stpcpy(end, "y = softmax(v34000)\noutput y");
    const struct berth_plan *plan =
        plan_with(graph_of(text), (struct berth_plan_options){sizeof(struct berth_plan_options),
                                                              BERTH_PLAN_NO_FUSE, .alignment = 1});
    ck_assert_uint_eq(berth_plan_info(plan)->arena_bytes, 16 + 16);
}
END_TEST

START_TEST(long_names_leave_room_for_the_smallest_budget)
{
    const char *name = repeated("\xC3\xA9", 3000);
    const struct berth_plan_options options = {sizeof options, .alignment = 1};

    ck_assert_uint_eq(
        least_budget(
            graph_of(format("input x : u8[5]\n%s : u8[7] = opaque(x)\noutput %s", name, name)),
            options, 1),
        12);
}
END_TEST

START_TEST(an_endless_file_is_refused_with_the_limit)
{
    struct berth_lifetimes *lifetimes = NULL;

    FAILS(berth_lifetimes_load("/dev/zero", &lifetimes, &fault), BERTH_IO_ERROR,
          "/dev/zero: ", "the limit for a pipe or a device is 2 GiB");
}
END_TEST

void add_tests(TCase *tests)
{
    if (tests_are_long())
        tcase_add_test(tests, an_endless_file_is_refused_with_the_limit);
    ADD_LOOP(tests, a_limit_is_exact, nests);
    ADD_LOOP(tests, what_would_cost_too_much_is_not_begun, costly);
    tcase_add_test(tests, a_small_file_does_not_become_a_huge_graph);
    tcase_add_test(tests, a_long_name_is_not_repeated_whole);
    tcase_add_test(tests, a_step_works_in_place_after_any_number_of_views);
    tcase_add_test(tests, long_names_leave_room_for_the_smallest_budget);
    tcase_add_test(tests, a_wide_concat_is_made_in_place_while_that_is_cheap);
}
