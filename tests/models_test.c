/* Real models, from BERTH_TEST_DATA. */
#include "tests/support/command.h"

#include <math.h>

static const char *const runnable[] = {"tiny_resnet_op17", "tiny_resnet_dynamo_raw",
                                       "tiny_mobilenet_v2_op11", "tiny_mobilenet_v2_dynamo"};

START_TEST(small_models_match_their_test_data)
{
    const char *folder = format("%s/runnable/%s", test_data(), runnable[_i]);

    expect_reuse_changes_nothing(
        format("'%s/model.onnx' --test-data '%s/test_data_set_0'", folder, folder));
}
END_TEST

/* The arenas are the data's max_live_aliased_bytes: a bound that was worked out apart from berth.
 */
static const struct {
    const char *name;
    int64_t arena_bytes;
} models[] = {
    {"resnet50_op17", 7225344},
    {"resnet50_dynamo_raw", 7225344},
    {"mobilenet_v2_op11", 6021120},
    {"mobilenet_v2_dynamo", 6021120},
    {"densenet121_op13", 7225344},
    {"efficientnet_b0_op17", 9633792},
    {"efficientnet_b0_dynamo", 9633792},
    {"hrnet_w18_op13", 7225344},
    {"inception_v3_op17", 8297856},
    {"nasnetalarge_op17", 31216896},
    {"deeplabv3_resnet50_op11", 86528000},
};

START_TEST(full_models_are_planned_at_the_bound_without_their_weights)
{
    const char *model = format("'%s/models/%s.onnx'", test_data(), models[_i].name);
    const json_t *plan =
        json_of(shell(0, format("$berth plan %s --donate-inputs --json -o plan.json", model)).out);

    ck_assert_int_le(integer_at(plan, "arena_bytes"), models[_i].arena_bytes);
    ck_assert(json_is_true(json_object_get(plan, "optimal")));
    shell(0, format("$berth check plan.json %s", model));
}
END_TEST

/* The weights stay the same, and the output must follow the input by far more than rounding. */
START_TEST(random_weights_give_finite_outputs_that_follow_the_input)
{
    const char *path = format("%s/models/%s.onnx", test_data(), models[_i].name);
    struct berth_graph *graph = NULL;
    struct berth_array *input = NULL;

    OK(berth_graph_load(path, NULL, &graph, &fault));
    const struct berth_port *port = berth_graph_input(keep_graph(graph), 0);
    OK(berth_array_create(&port->type, &input, &fault));
    OK(berth_array_save(keep_array(input), NULL, "zeros.npy", &fault));
    counted_run(format("'%s' --random-weights --donate-inputs --output-dir a", path));
    counted_run(
        format("'%s' --random-weights --output-dir b --input %s=zeros.npy", path, port->name));

    const struct berth_array *a = array_of("a/output.npy");
    for (uint64_t i = 0; i < berth_array_size(a) / sizeof(float); i++)
        if (!isfinite(berth_array_get(a, i)))
            ck_abort_msg("an output is not finite");
    FAILS(berth_array_compare(a, array_of("b/output.npy"), 1e-2, 1e-3, &fault), BERTH_MISMATCH, "");
}
END_TEST

START_TEST(reuse_changes_no_bit_of_a_full_model)
{
    expect_reuse_changes_nothing(
        format("'%s/models/resnet50_op17.onnx' --random-weights", test_data()));
}
END_TEST

void add_tests(TCase *tests)
{
    test_data();
    ADD_LOOP(tests, small_models_match_their_test_data, runnable);
    ADD_LOOP(tests, full_models_are_planned_at_the_bound_without_their_weights, models);
    ADD_LOOP(tests, random_weights_give_finite_outputs_that_follow_the_input, models);
    tcase_add_test(tests, reuse_changes_no_bit_of_a_full_model);
}
