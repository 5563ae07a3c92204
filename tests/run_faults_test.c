/* Loading and running graphs, with each OpenCL call and each host allocation failing in turn. */
#include "runtime/memory/runtime.h"
#include "tests/support/memory.h"
#include "tests/support/sweep.h"

#include <string.h>

#define LENGTH 4096
#define MODELS 2

static struct berth_runtime *runtime;
static struct berth_runtime *own_runtime;
static struct berth_workspace *workspace;
static struct berth_executor *executors[MODELS];
static const struct berth_graph *graph;
static const struct berth_plan *plan;
static float x[LENGTH];
static float expected[2][LENGTH]; /* by run; of a graph with no faults */
static bool has_expected[2];

static void prepare(const char *text, uint64_t ceiling_bytes, struct berth_plan_options options)
{
    for (size_t i = 0; i < LENGTH; i++)
        x[i] = (float)i;
    runtime = runtime_with((struct berth_runtime_options){.ceiling_bytes = ceiling_bytes});
    keep_runtime(runtime);
    options.target = berth_runtime_device(runtime)->target;
    options.flags |= BERTH_PLAN_NO_FUSE;
    graph = graph_of(text);
    plan = plan_with(graph, options);
}

static void tear_down(void)
{
    for (size_t i = 0; i < MODELS; i++)
        berth_executor_destroy(executors[i]);
    memset(executors, 0, sizeof executors);
    berth_workspace_destroy(workspace);
    workspace = NULL;
    EXPECT(berth_runtime_close(own_runtime, NULL) != BERTH_LEAKED);
    own_runtime = NULL;
}

static enum berth_status load(struct berth_runtime *on, size_t model, uint64_t flags)
{
    const struct berth_executor_options options = {sizeof options, flags, .workspace = workspace};

    return berth_executor_create(on, graph, plan, &options, &executors[model], &fault);
}

static enum berth_status write_x(struct berth_executor *executor)
{
    return berth_executor_write_input(executor, "x", x, berth_executor_input(executor, "x")->size,
                                      &fault);
}

/* A run that fails may or may not have got as far as the state. The caller then puts it back. */
static enum berth_status run_from(struct berth_executor *executor, float state, bool waits,
                                  bool *out_began)
{
    float found = -1;
    cl_event done = NULL;

    BTH_TRY(berth_executor_read_state(executor, "n", &found, sizeof found, &fault));
    EXPECT(found == state || (*out_began && found == state + 1));
    if (found != state)
        BTH_TRY(berth_executor_write_state(executor, "n", &state, sizeof state, &fault));
    BTH_TRY(write_x(executor));
    *out_began = true;
    if (waits)
        return berth_executor_run(executor, &fault);
    BTH_TRY(berth_executor_enqueue(executor, &done, &fault));
    return bth_driver_status(bth_event_finish(&driver, done), "wait", &fault);
}

/* The first run waits, and the second is enqueued. */
static void serve(struct berth_executor *executor, size_t run)
{
    static float y[LENGTH];
    bool began = false;

    if (gave_up())
        return;
    STEP(run_from(executor, (float)run, run == 0, &began));
    const uint64_t size = berth_executor_output(executor, "y")->size;
    memset(y, 0xFF, size);
    STEP(berth_executor_read_output(executor, "y", y, size, &fault));
    if (!has_expected[run])
        memcpy(expected[run], y, size);
    has_expected[run] = true;
    EXPECT(memcmp(expected[run], y, size) == 0 && y[1] == y[1]);
}

#define COUNTER "state n : f32[1] = zeros\nn <- add(n, 1)\n"
#define SIMPLE                                                                                     \
    "input x : f32[4096]\nweight w : f32[4096] = random(1)\n" COUNTER                              \
    "y = add(add(x, w), n)\noutput y\n"

static void set_up_plain(void)
{
    prepare(SIMPLE, 0, (struct berth_plan_options){0});
}

static void plain(void)
{
    STEP(load(runtime, 0, 0));
    serve(executors[0], 0);
    serve(executors[0], 1);
}

static void set_up_building(void)
{
    write_text("k.cl", "kernel void k(global char *x, ulong a, global char *y, ulong b) {}\n");
    prepare("input x : f32[4]\ny : f32[4] = kernel(\"k.cl\", \"k\")(x)\noutput y\n", 0,
            (struct berth_plan_options){0});
}

/* After the first play, its program comes from the disk cache. */
static void set_up_cached(void)
{
    prepare("input x : f32[4]\ny = relu(x)\noutput y\n", 0, (struct berth_plan_options){0});
}

/* A runtime keeps its programs, so only a new one builds. */
static void building(void)
{
    const struct berth_runtime_options options = {
        sizeof options, .context = berth_runtime_context(runtime), .disk_cache = "cache",
        .program_cache = BERTH_PROGRAM_CACHE_ALWAYS};

    STEP(bth_runtime_create(&driver, &options, &own_runtime, &fault));
    STEP(load(own_runtime, 0, 0));
}

/* Its weights are streamed, rows of its table fetched, and activations spilled. */
static void set_up_budgeted(void)
{
    prepare("input x : f32[4096]\nweight w : f32[4096] = random(1)\n"
            "weight v : f32[4096] = random(3)\nweight u : f32[4096] = random(4)\n"
            "weight table : f32[64, 4096] = random(2)\nstate row : i64[1] = [5]\n" COUNTER
            "a = add(x, w)\nb = add(a, n)\nc = add(b, reshape(gather(table, row), shape=[4096]))\n"
            "d = add(add(c, u), v)\ny = add(add(add(d, c), b), a)\noutput y\n",
            0, (struct berth_plan_options){.budget_bytes = 66 * KIB});
    const char *ops = "";
    for (size_t i = 0; i < berth_plan_info(plan)->step_count; i++)
        ops = format("%s %s", ops, berth_plan_step(plan, i)->op);
    HAS(ops, "upload", "download", "fetch_rows");
    ck_assert_uint_gt(berth_plan_info(plan)->mapped_bytes, MIB);
}

static void set_up_shared(void)
{
    prepare(SIMPLE, 49 * KIB, (struct berth_plan_options){0});
}

/* Two models in room for the weights of one. */
static void shared(void)
{
    const uint64_t evictions = runtime->ledger->accounts[BERTH_OWNER_ALL].evictions;

    STEP(berth_workspace_create(runtime, NULL, &workspace, &fault));
    STEP(load(runtime, 0, 0));
    STEP(load(runtime, 1, 0));
    serve(executors[0], 0);
    serve(executors[1], 0);
    serve(executors[0], 1);
    EXPECT(gave_up() || runtime->ledger->accounts[BERTH_OWNER_ALL].evictions >= evictions + 3);
}

static void set_up_varying(void)
{
    prepare("dim length = 4096\ninput x : f32[length]\n" COUNTER "y = add(x, n)\noutput y\n", 0,
            (struct berth_plan_options){.flags = BERTH_PLAN_AS_BOUND});
}

static void varying(void)
{
    STEP(load(runtime, 0, BERTH_EXECUTOR_VARY_DIMS));
    serve(executors[0], 0);
    if (gave_up())
        return;
    STEP(berth_executor_set_dims(executors[0], &(struct berth_dim){"length", 1024}, 1, &fault));
    serve(executors[0], 1);
}

static const struct scene scenes[] = {
    {set_up_plain, plain, tear_down},       {set_up_budgeted, plain, tear_down, 10},
    {set_up_shared, shared, tear_down, 4},  {set_up_varying, varying, tear_down, 2},
    {set_up_building, building, tear_down}, {set_up_cached, building, tear_down},
};

START_TEST(each_fault_is_survived)
{
    sweep(&scenes[_i / sweep_count()], _i % sweep_count(), _i / sweep_count() + 1);
}
END_TEST

void add_tests(TCase *tests)
{
    /* Each play of the last two scenes costs a build. */
    const size_t count = COUNT(scenes) - (tests_are_long() ? 0 : 2);

    tcase_add_loop_test(tests, each_fault_is_survived, 0, (int)count * sweep_count());
}
