/* Gives CLBlast its matrices and its GEMM workspace from berth's pool, so that they stay under the
 * ceiling. Without a workspace, CLBlast would allocate one where no ledger sees it.
 *
 *     cc clblast.c $(pkg-config --cflags --libs berth clblast) -o clblast
 */
#include <berth/berth.h>

#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>

/* Large and odd enough that CLBlast wants padded copies. */
enum {
    SIDE = 1001
};

static struct berth_error error;

static void check(enum berth_status status)
{
    if (status != BERTH_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
}

static void check_clblast(CLBlastStatusCode code)
{
    if (code != CLBlastSuccess) {
        fprintf(stderr, "CLBlast reports %d\n", code);
        exit(EXIT_FAILURE);
    }
}

/* c = a a. CLBlast takes offsets for its matrices, but none for its workspace. */
static void square(struct berth_runtime *runtime, struct berth_range a, struct berth_range c)
{
    cl_command_queue queue = berth_runtime_queue(runtime);
    const size_t a_at = a.offset / sizeof(float);
    const size_t c_at = c.offset / sizeof(float);
    struct berth_buffer workspace;
    cl_mem memory = NULL;
    size_t size = 0;

    check_clblast(CLBlastSGemmTempBufferSize(CLBlastLayoutRowMajor, CLBlastTransposeNo,
                                             CLBlastTransposeNo, SIDE, SIDE, SIDE, a_at, SIDE, a_at,
                                             SIDE, c_at, SIDE, &queue, &size));
    printf("CLBlast wants a workspace of %s\n", berth_size_format(size).text);
    check(berth_pool_take(runtime, size, queue, &workspace, &error));
    check(berth_buffer_memory(runtime, &workspace, &memory, &error));
    check_clblast(CLBlastSgemmWithTempBuffer(
        CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, SIDE, SIDE, SIDE, 1,
        a.buffer, a_at, SIDE, a.buffer, a_at, SIDE, 0, c.buffer, c_at, SIDE, &queue, NULL, memory));
    /* No wait: the workspace goes back to the pool when the queue has got this far. */
    check(berth_buffer_release(runtime, &workspace, &(struct berth_work){.queue = queue}, &error));
}

int main(void)
{
    static float a[SIDE][SIDE];
    static float c[SIDE][SIDE];
    const struct berth_runtime_options options = {.struct_size = sizeof options,
                                                  .ceiling_bytes = 32 << 20};
    const struct berth_buffer_options wanted[] = {
        {.struct_size = sizeof *wanted, .size = sizeof a, .label = "a", .data = a},
        {.struct_size = sizeof *wanted,
         .size = sizeof c,
         .label = "c",
         .flags = BERTH_BUFFER_ZEROED},
    };
    struct berth_runtime *runtime = NULL;
    struct berth_measurement *measurement = NULL;
    struct berth_buffer matrices[2];
    struct berth_arena arena;
    int wrong = 0;

    /* Ones on and above the diagonal. The square then counts the steps from row to column. */
    for (int row = 0; row < SIDE; row++)
        for (int column = row; column < SIDE; column++)
            a[row][column] = 1;

    check(berth_runtime_create(&options, &runtime, &error));
    check(berth_measurement_start(runtime, "gemm", NULL, 0, &measurement, &error));
    check(berth_arena_create(runtime, NULL, &arena, &error));
    check(berth_arena_add(runtime, &arena, wanted, 2, matrices, &error));
    square(runtime, matrices[0].range, matrices[1].range);
    check(berth_buffer_read(runtime, &matrices[1], 0, c, sizeof c, NULL, &error));
    check(berth_arena_destroy(runtime, &arena, NULL, &error));
    check(berth_measurement_stop(measurement, &error));
    puts(berth_measurement_result(measurement)->text);
    berth_measurement_destroy(measurement);
    CLBlastClearCache();
    check(berth_runtime_close(runtime, &error));

    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            wrong += c[row][column] != (float)(column < row ? 0 : column - row + 1);
    printf("%d of %d results are wrong\n", wrong, SIDE * SIDE);
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
