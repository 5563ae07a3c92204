/* Where streamed weights lie on the host. */
#include "base/file.h"
#include "tests/support/memory.h"
#include "tests/support/onnx_text.h"
#include "tests/support/runs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define TABLE_BYTES (sizeof(float) * 500 * 16)
#define ONNX(data)                                                                                 \
    "input ids i64[4]; output y; weight t f32[500, 16] = " data "; y = Gather(t, ids);"
#define DSL(data)                                                                                  \
    "input ids : i64[4]\nweight t : f32[500, 16] = " data "\ny = gather(t, ids)\noutput y"

static const struct {
    const char *onnx;
    const char *dsl;
    const char *mapped; /* the weight's own file, if that serves */
} sources[] = {
    {ONNX("count"), NULL, "/m.onnx"},         {ONNX("file 't.data' 100"), NULL, "/t.data"},
    {NULL, DSL("file(\"t.npy\")"), "/t.npy"}, {NULL, DSL("random(1)")},
    {ONNX("file 'missing.data' 0")},
};

static const struct berth_graph *graph_from(size_t source)
{
    struct berth_graph *graph = NULL;
    struct berth_array *table = NULL;
    char *padded = zeros(100 + TABLE_BYTES);

    OK(berth_array_create(&(struct berth_type){BERTH_F32, 2, {500, 16}}, &table, &fault));
    berth_array_randomize(keep_array(table), 1);
    OK(berth_array_save(table, NULL, "t.npy", &fault));
    memcpy(padded + 100, berth_array_data(table), TABLE_BYTES);
    write_bytes("t.data", padded, 100 + TABLE_BYTES);
    if (sources[source].dsl)
        return graph_of(sources[source].dsl);
    OK(berth_graph_load(write_model("m.onnx", sources[source].onnx), NULL, &graph, &fault));
    return keep_graph(graph);
}

static enum berth_status stream(struct berth_runtime *runtime, const struct berth_graph *graph,
                                uint64_t budget, struct berth_executor **out_executor)
{
    const struct berth_executor_options options = {sizeof options, BERTH_EXECUTOR_RANDOM_WEIGHTS};

    return berth_executor_create(runtime, graph, plan_under(runtime, graph, budget, 0), &options,
                                 out_executor, &fault);
}

/* Such a file has no size until it is read. */
static const char *read_own(const char *name)
{
    char *text = NULL;
    size_t size = 0;

    OK(bth_file_read(format("/proc/self/%s", name), &text, &size, &fault));
    return defer(text, free);
}

static bool is_mapped(const char *name)
{
    return strstr(read_own("maps"), name) != NULL;
}

START_TEST(a_weight_is_mapped_from_its_own_file_or_a_temporary_one)
{
    const struct berth_graph *graph = graph_from((size_t)_i);
    const char *own = sources[_i].mapped;
    struct berth_runtime *runtime = runtime_of();
    struct berth_executor *executor = NULL;

    OK(stream(runtime, graph, KIB, &executor));
    ck_assert(is_mapped("/berth-weights-") == !own);
    ck_assert(!own || is_mapped(own));
    berth_executor_destroy(executor);
    ck_assert(!is_mapped(own ? own : "/berth-weights-"));
    OK(berth_array_compare(*outputs_under(runtime, graph, plan_under(runtime, graph, KIB, 0)),
                           *outputs_under(runtime, graph, plan_for(runtime, graph, 0)), 0, 0,
                           &fault));
}
END_TEST

START_TEST(a_file_that_was_cut_short_fails_the_run)
{
    const struct berth_graph *graph = graph_from((size_t)_i);
    struct berth_executor *executor = NULL;

    OK(stream(runtime_of(), graph, KIB, &executor));
    write_random(executor, berth_graph_input(graph, 0), 0);
    OK(berth_executor_run(executor, &fault));
    ck_assert_int_eq(truncate(sources[_i].mapped + 1, 0), 0);
    FAILS(berth_executor_run(executor, &fault), BERTH_IO_ERROR, sources[_i].mapped, "has changed");
    berth_executor_destroy(executor);
}
END_TEST

START_TEST(a_file_that_is_too_short_is_not_mapped)
{
    const struct berth_graph *graph = graph_from((size_t)_i);
    struct berth_executor *executor = NULL;

    ck_assert_int_eq(truncate(sources[_i].mapped + 1, TABLE_BYTES), 0);
    FAILS(stream(runtime_of(), graph, KIB, &executor), BERTH_BAD_INPUT, sources[_i].mapped,
          "truncated");
}
END_TEST

/* The limit on a file's size stands for a full disk. */
START_TEST(a_full_disk_is_an_error)
{
    const struct berth_graph *graph = graph_of("input ids : i64[4]\n"
                                               "weight t : f32[100000, 16] = random(1)\n"
                                               "y = gather(t, ids)\noutput y");
    struct berth_runtime *runtime = runtime_of();
    struct berth_executor *executor = NULL;

    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}), 0);
    FAILS(stream(runtime, graph, KIB, &executor), BERTH_IO_ERROR, "cannot write a temporary file",
          "BERTH_CACHE_DIR");
}
END_TEST

static uint64_t private_bytes(void)
{
    const char *field = strstr(read_own("status"), "VmData:");

    ck_assert(field);
    return KIB * strtoull(field + strlen("VmData:"), NULL, 10);
}

/* A limit on the process's private memory covers loading too, which makes the weight, its transpose
 * and each packed part. A first executor has the driver make what it needs. */
START_TEST(a_streamed_weight_never_lies_on_the_heap)
{
    const struct berth_graph *graph =
        graph_of("input x : f32[1, 512]\nweight w : f32[20000, 512] = random(1)\n"
                 "y = matmul(x, transpose(w))\noutput y");
    struct berth_runtime *runtime = runtime_of();
    const struct berth_plan *plan = plan_under(runtime, graph, 2 * MIB, 0);
    const struct berth_array *expected =
        *outputs_under(runtime, graph, plan_for(runtime, graph, 0));
    struct rlimit limit;

    outputs_under(runtime, graph, plan);
    OK(berth_runtime_wait(runtime, 0, &fault));
    ck_assert_int_eq(getrlimit(RLIMIT_DATA, &limit), 0);
    ck_assert_int_eq(
        setrlimit(RLIMIT_DATA, &(struct rlimit){private_bytes() + 16 * MIB, limit.rlim_max}), 0);
    const struct berth_array *actual = *outputs_under(runtime, graph, plan);
    ck_assert_int_eq(setrlimit(RLIMIT_DATA, &limit), 0);
    expect_close(actual, expected, "a weight of 39 MiB");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_LOOP(tests, a_weight_is_mapped_from_its_own_file_or_a_temporary_one, sources);
    tcase_add_loop_test(tests, a_file_that_was_cut_short_fails_the_run, 0, 3);
    tcase_add_loop_test(tests, a_file_that_is_too_short_is_not_mapped, 1, 3);
    tcase_add_test(tests, a_full_disk_is_an_error);
    if (!tests_seek_races())
        tcase_add_test(tests, a_streamed_weight_never_lies_on_the_heap);
}
