/* The planner, with each of its allocations failing in turn: once, and for good. An attempt fails
 * for want of memory and leaves no file, or gives just what it gives without a fault. */
#include "planner/graph/fold.h"
#include "tests/support/allocations.h"
#include "tests/support/onnx_text.h"
#include "tests/support/samples.h"
#include "tests/support/support.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Of a longer attempt, about this many allocations fail, unless the tests are long. */
#define SAMPLED 120
#define RESULT "result"

/* What attempts start from. */
static struct {
    const char *path;
    const struct berth_graph *graph;
    const struct berth_plan *plan;
    const struct berth_lifetimes *lifetimes;
    const struct berth_array *array;
    struct berth_plan_options options;
    enum berth_export_format format;
} given;

/* What they make. */
static struct made {
    struct berth_graph *graph;
    struct berth_graph *other;
    struct berth_plan *plan;
    struct berth_lifetimes *lifetimes;
    struct berth_packing *packing;
    struct berth_array *array;
    char *text;
} made;

static char *text_of(enum berth_status status, char **text)
{
    OK(status);
    return defer(*text, free);
}

/* All that an attempt has made, as text. It is then destroyed. */
static const char *take_result(enum berth_status status)
{
    const char *result = format("%s\n", berth_status_name(status));
    char *text = NULL;

    if (status == BERTH_OK && made.graph)
        result = format("%s%s", result, bth_graph_hash(made.other ? made.other : made.graph).text);
    if (made.plan)
        result = format("%s%s", result, text_of(berth_plan_to_json(made.plan, &text, NULL), &text));
    if (made.lifetimes)
        result = format("%s%s", result,
                        text_of(berth_lifetimes_to_csv(made.lifetimes, NULL, &text, NULL), &text));
    if (made.packing)
        result = format("%s%" PRIu64 " %zu", result, berth_packing_info(made.packing)->height,
                        berth_packing_info(made.packing)->conflict_count);
    if (made.array)
        result = format("%s%g", result, berth_array_get(made.array, 1));
    if (access(RESULT, F_OK) == 0)
        result = format("%s%s", result, read_bytes(RESULT, NULL));
    result = format("%s%s", result, made.text ? made.text : "");
    remove(RESULT);
    free(made.text);
    berth_array_destroy(made.array);
    berth_packing_destroy(made.packing);
    berth_lifetimes_destroy(made.lifetimes);
    berth_plan_destroy(made.plan);
    berth_graph_destroy(made.other);
    berth_graph_destroy(made.graph);
    made = (struct made){0};
    return result;
}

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

static void sweep(enum berth_status (*attempt)(void), enum berth_status expected, bool lasting)
{
    const size_t files = entries_in(".");
    const size_t descriptors = entries_in("/proc/self/fd");
    uint64_t seed = lasting;
    size_t refusals = 0;

    fail_allocation(SIZE_MAX, false);
    const enum berth_status plain = attempt();
    end_allocation_faults();
    const size_t count = counted_allocations();
    const int64_t step = tests_are_long() ? 1 : 1 + (int64_t)(2 * count / SAMPLED);
    ck_assert_msg(plain == expected, "%s", fault.message);
    const char *right = take_result(plain);
    for (size_t nth = 1; nth <= count; nth += 1 + (size_t)roll(&seed, step)) {
        fail_allocation(nth, lasting);
        const enum berth_status status = attempt();
        end_allocation_faults();
        const char *result = take_result(status);
        const bool refused = strcmp(result, "out of host memory\n") == 0 &&
                             fault.status == status && strstr(fault.message, "memory");
        if (!refused && strcmp(result, right) != 0)
            ck_abort_msg("allocation %zu: %.500s: %.1500s", nth, status ? fault.message : "",
                         result);
        refusals += refused;
    }
    ck_assert_uint_gt(refusals, 0);
    ck_assert_uint_eq(entries_in("."), files);
    ck_assert_uint_eq(entries_in("/proc/self/fd"), descriptors);
}

/* ---- Graphs ---- */

static enum berth_status load_graph(void)
{
    const struct berth_dim dim = {"h", 3};
    const struct berth_load_options options = {sizeof options, &dim, given.path[0] == '0'};

    return berth_graph_load(given.path, &options, &made.graph, &fault);
}

START_TEST(graphs_load)
{
    for (size_t i = 0; sample_graphs[i]; i++) {
        given.path = write_text("g.berth", sample_graphs[i]);
        sweep(load_graph, BERTH_OK, _i);
    }
    for (size_t i = 0; sample_models[i]; i++) {
        given.path = write_model(format("%zu.onnx", i), sample_models[i]);
        sweep(load_graph, BERTH_OK, _i);
    }
}
END_TEST

static enum berth_status fold_weights(void)
{
    struct bth_folder folder = {given.graph};
    const void *data = NULL;
    const enum berth_status status =
        bth_folder_value(&folder, bth_graph_find(given.graph, "i"), &data, &fault);

    bth_folder_free(&folder);
    return status;
}

static enum berth_status feed_and_rebind(void)
{
    const struct berth_load_options smaller = {sizeof smaller, &(struct berth_dim){"n", 2}, 1};

    BTH_TRY(berth_graph_parse("dim n = 4\ninput past : f32[n, 2]\ninput x : f32[1, 2]\n"
                              "now = concat(past, neg(x), axis=0)\ny = softmax(now)\noutput now, y",
                              "g", NULL, &made.graph, &fault));
    BTH_TRY(berth_graph_feed(made.graph, &(struct berth_feed){"now", "past"}, 1, &fault));
    BTH_TRY(berth_graph_rebind(made.graph, &smaller, &made.other, &fault));
    struct berth_plan *bound = NULL;
    BTH_TRY(berth_plan_create(made.graph, &given.options, &bound, &fault));
    const enum berth_status status = berth_plan_within(made.other, bound, &made.plan, &fault);
    berth_plan_destroy(bound);
    return status;
}

START_TEST(graphs_are_folded_fed_and_rebound)
{
    given.graph = graph_of(sample_graphs[4]);
    sweep(fold_weights, BERTH_OK, _i);
    given.options = (struct berth_plan_options){sizeof given.options, BERTH_PLAN_AS_BOUND};
    sweep(feed_and_rebind, BERTH_OK, _i);
}
END_TEST

/* ---- Plans ---- */

static enum berth_status make_plan(void)
{
    return berth_plan_create(given.graph, &given.options, &made.plan, &fault);
}

static enum berth_status check_plan(void)
{
    return berth_plan_check(given.plan, given.graph, &fault);
}

static enum berth_status save_plan(void)
{
    return berth_plan_save(given.plan, RESULT, &fault);
}

static enum berth_status export_plan(void)
{
    return berth_plan_export(given.plan, given.format, NULL, RESULT, &fault);
}

static enum berth_status load_plan(void)
{
    return berth_plan_load("plan.json", &made.plan, &fault);
}

static void sweep_plan(bool lasting)
{
    given.plan = plan_with(given.graph, given.options);
    OK(berth_plan_save(given.plan, "plan.json", &fault));
    sweep(make_plan, BERTH_OK, lasting);
    sweep(check_plan, BERTH_OK, lasting);
    sweep(save_plan, BERTH_OK, lasting);
    sweep(load_plan, BERTH_OK, lasting);
}

START_TEST(plans_are_made_checked_saved_and_loaded)
{
    given.options = (struct berth_plan_options){sizeof given.options, .threads = 1};
    for (size_t i = 0; sample_graphs[i]; i++) {
        given.graph = graph_of(sample_graphs[i]);
        sweep_plan(_i);
    }
    given.plan = plan_of(sample_graphs[0], 0);
    for (given.format = 0; given.format <= BERTH_EXPORT_HEADER; given.format++)
        sweep(export_plan, BERTH_OK, _i);
}
END_TEST

START_TEST(budgets_are_met_or_refused)
{
    given.graph = graph_of(sample_graphs[1]);
    given.options = (struct berth_plan_options){sizeof given.options, .budget_bytes = 12000};
    sweep_plan(_i);
    ck_assert_uint_gt(berth_plan_info(given.plan)->piece_count, 0);
    given.graph = graph_of(sample_graphs[3]);
    given.options.budget_bytes = 100;
    sweep(make_plan, BERTH_DOES_NOT_FIT, _i);
}
END_TEST

static enum berth_status fit(void)
{
    const struct berth_fit_options options = {sizeof options, "n", 20000, given.path};

    return berth_fit(&options, &(struct berth_fit_result){sizeof(struct berth_fit_result)},
                     &made.plan, &fault);
}

START_TEST(a_dim_is_fitted)
{
    given.path = write_text("g.berth", sample_graphs[3]);
    sweep(fit, BERTH_OK, _i);
}
END_TEST

static enum berth_status load_and_write_target(void)
{
    struct berth_target target = {sizeof target};

    BTH_TRY(berth_target_load(given.path, &target, &fault));
    return berth_target_to_json(&target, &made.text, &fault);
}

START_TEST(targets_are_read_and_written)
{
    given.path =
        write_text("t.json", "[{\"name\": \"a name that outgrows a parser's first buffer\", "
                             "\"alignment\": 64, \"memory_bytes\": 1234567890123456789}]");
    sweep(load_and_write_target, BERTH_OK, _i);
}
END_TEST

/* ---- Lifetimes and arrays ---- */

static enum berth_status load_lifetimes(void)
{
    return berth_lifetimes_load(given.path, &made.lifetimes, &fault);
}

static enum berth_status pack_into(uint64_t capacity)
{
    const struct berth_pack_options options = {
        sizeof options, capacity ? BERTH_PACK_WITHIN_CAPACITY : 0, capacity, .threads = 2};

    return berth_pack(given.lifetimes, &options, &made.packing, &fault);
}

static enum berth_status pack_too_tightly(void)
{
    return pack_into(4);
}

static enum berth_status pack_check_and_save(void)
{
    struct berth_lifetimes *packed = NULL;
    char *text = NULL;
    enum berth_status status = pack_into(0);
    struct berth_packing *packing = made.packing;

    made.packing = NULL;
    const uint64_t *offsets = packing ? berth_packing_info(packing)->offsets : NULL;
    if (status == BERTH_OK)
        status = berth_lifetimes_to_csv(given.lifetimes, offsets, &text, &fault);
    if (status == BERTH_OK)
        status = berth_lifetimes_parse(text, "packed", &packed, &fault);
    if (status == BERTH_OK)
        status = berth_lifetimes_check(packed, UINT64_MAX, NULL, &fault);
    if (status == BERTH_OK)
        status = berth_lifetimes_save(packed, NULL, RESULT, &fault);
    free(text);
    berth_lifetimes_destroy(packed);
    berth_packing_destroy(packing);
    return status;
}

START_TEST(lifetimes_are_loaded_packed_checked_and_saved)
{
    for (size_t i = 0; sample_lifetimes[i]; i++) {
        struct berth_lifetimes *lifetimes = NULL;

        given.path = write_text("l.csv", sample_lifetimes[i]);
        sweep(load_lifetimes, BERTH_OK, _i);
        OK(berth_lifetimes_load(given.path, &lifetimes, &fault));
        given.lifetimes = lifetimes;
        sweep(pack_check_and_save, BERTH_OK, _i);
        sweep(pack_too_tightly, BERTH_OK, _i);
        berth_lifetimes_destroy(lifetimes);
    }
}
END_TEST

static enum berth_status save_and_load_array(void)
{
    BTH_TRY(berth_array_save(given.array, "name", given.path, &fault));
    const enum berth_status status = berth_array_load(given.path, &made.array, &fault);
    remove(given.path);
    return status;
}

START_TEST(arrays_are_saved_and_loaded)
{
    struct berth_array *array = NULL;

    OK(berth_array_create(&(struct berth_type){BERTH_BF16, 1, {3}}, &array, &fault));
    berth_array_randomize(array, 1);
    given.array = keep_array(array);
    given.path = "a.npy";
    sweep(save_and_load_array, BERTH_OK, _i);
    given.path = "a.pb";
    sweep(save_and_load_array, BERTH_OK, _i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, graphs_load, 0, 2);
    tcase_add_loop_test(tests, graphs_are_folded_fed_and_rebound, 0, 2);
    tcase_add_loop_test(tests, plans_are_made_checked_saved_and_loaded, 0, 2);
    tcase_add_loop_test(tests, budgets_are_met_or_refused, 0, 2);
    tcase_add_loop_test(tests, a_dim_is_fitted, 0, 2);
    tcase_add_loop_test(tests, targets_are_read_and_written, 0, 2);
    tcase_add_loop_test(tests, lifetimes_are_loaded_packed_checked_and_saved, 0, 2);
    tcase_add_loop_test(tests, arrays_are_saved_and_loaded, 0, 2);
}
