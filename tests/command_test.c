/* The commands that need no device. */
#include "tests/support/command.h"

#include <unistd.h>

#define PLAN "$berth plan chain.berth --align 1 "

START_TEST(the_summary_gives_ceiling_saving_bound_and_peak)
{
    write_text("chain.berth", CHAIN);
    const struct outcome outcome = shell(0, PLAN);

    HAS(outcome.out, "700 bytes", "50 B  6.7% of the 750 B", "optimal", "step 1, b", "400 B  a",
        "--donate-inputs");
    ck_assert_str_eq(outcome.err, "");
}
END_TEST

START_TEST(the_json_has_its_keys_and_equals_the_file)
{
    static const char *const keys[] = {
        "format",      "version",      "alignment",     "arena_bytes", "lower_bound_bytes",
        "naive_bytes", "weight_bytes", "ceiling_bytes", "optimal",     "host_bytes",
        "target",      "dims",         "graph_hash",    "arenas",      "steps",
        "tensors"};

    write_text("chain.berth", CHAIN);
    const char *out = shell(0, PLAN "--donate-inputs --budget=600 --json -o plan.json").out;
    for (size_t i = 0; i < COUNT(keys); i++)
        ck_assert_msg(json_object_get(json_of(out), keys[i]), "%s", keys[i]);
    ck_assert_int_eq(integer_at(json_of(out), "ceiling_bytes"), 600);
    ck_assert_str_eq(read_bytes("plan.json", NULL), out);
}
END_TEST

static const struct {
    const char *command;
    int status;
    const char *message;
} failures[] = {
    {PLAN "--donate-inputs --budget 599 -o out.json", 1, "short by 1"},
    {PLAN "--budget 0 -o out.json", 1, "short by 700"},
    {PLAN "--max-buffer 399", 1, "\"a\" needs 400"},
    {"$berth check plan.json --capacity 699", 1, "short by 1"},
    {"echo 'output b' >>chain.berth; $berth check plan.json chain.berth", 1, "another graph"},
    {"$berth", 2, "Usage"},
    {"$berth plot", 2, "unknown command \"plot\""},
    {"$berth plan", 2, "a file is missing"},
    {PLAN "extra", 2, "unexpected argument \"extra\""},
    {PLAN "--bud 5", 2, "unknown option \"--bud\""},
    {PLAN "--budget", 2, "--budget needs SIZE"},
    {PLAN "--budget 5x", 2, "--budget: "},
    {PLAN "--json=yes", 2, "takes no value"},
    {PLAN "--align 3", 2, "power of two"},
    {PLAN "--align 0", 2, "at least 1"},
    {PLAN "--time-limit soon", 2, "\"soon\""},
    {PLAN "--dim n", 2, "NAME=VALUE"},
    {PLAN "--dim n=-1", 2, "negative"},
    {PLAN "--dim n=1", 2, "no dim \"n\""},
    {PLAN "--target plan.json", 2, "plan.json: this is a plan"},
    {PLAN "-o absent/plan.json", 2, "absent/plan.json"},
    {PLAN ">/dev/full", 2, "standard output"},
    {"$berth plan absent.onnx", 2, "absent.onnx"},
    {"echo 'z = relu(q)' >>chain.berth; " PLAN, 2, "chain.berth:6:10: unknown name \"q\""},
    {"$berth check chain.berth", 2, "chain.berth:1:"},
};

START_TEST(failures_have_their_status_and_print_no_result)
{
    write_text("chain.berth", CHAIN);
    shell(0, PLAN "-o plan.json");
    const struct outcome outcome = shell(failures[_i].status, failures[_i].command);

    HAS(outcome.err, failures[_i].message);
    ck_assert_str_eq(outcome.out, "");
    ck_assert_int_ne(access("out.json", F_OK), 0);
}
END_TEST

START_TEST(check_takes_the_dims_from_the_plan)
{
    write_text("g.berth", "dim n = 1\ninput x : f32[n]\ny = relu(x)\noutput y");
    shell(0, "$berth plan g.berth --dim n=100 -o plan.json");
    HAS(shell(0, "$berth check plan.json g.berth").out, "valid", "1024 bytes");
    const struct outcome outcome = shell(1, "$berth check plan.json g.berth --dim n=7 --json");
    HAS(outcome.err, "\"n\" is 100 in the plan, and 7 here");
    ck_assert(json_is_false(json_object_get(json_of(outcome.out), "valid")));
}
END_TEST

START_TEST(a_target_file_decides_alignment_and_buffers)
{
    write_text("chain.berth", CHAIN);
    write_text("board.json",
               "{\"name\": \"board\", \"alignment\": 256, \"max_buffer_bytes\": 512}");
    const json_t *plan =
        json_of(shell(0, "$berth plan chain.berth --target board.json --json").out);

    ck_assert_int_eq(integer_at(plan, "ceiling_bytes"), 1024);
    ck_assert_uint_eq(json_array_size(json_object_get(plan, "arenas")), 2);
}
END_TEST

START_TEST(names_cannot_command_the_terminal)
{
    write_text("g.berth", "input \"\033[2J\" : f32[1]\ny = relu(\"\033[2J\")\noutput y");
    HAS(shell(0, "$berth plan g.berth").out, "\\x1b[2J");
}
END_TEST

START_TEST(help_and_version_are_results)
{
    HAS(shell(0, "$berth --help").out, "plan", "check", "run", "devices");
    HAS(shell(0, "$berth run --help").out, "--test-data", "Example");
    HAS(shell(0, "$berth --version").out, PACKAGE_VERSION);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_summary_gives_ceiling_saving_bound_and_peak);
    tcase_add_test(tests, the_json_has_its_keys_and_equals_the_file);
    ADD_LOOP(tests, failures_have_their_status_and_print_no_result, failures);
    tcase_add_test(tests, check_takes_the_dims_from_the_plan);
    tcase_add_test(tests, a_target_file_decides_alignment_and_buffers);
    tcase_add_test(tests, names_cannot_command_the_terminal);
    tcase_add_test(tests, help_and_version_are_results);
}
