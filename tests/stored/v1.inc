/* A memory plan, written by berth. It is C99 and C++, and needs no library.
 *
 * Create each of plan_arenas, aligned to PLAN_ALIGNMENT, and put the weights, the states and the inputs
 * at their places. Then run plan_steps in order. A tensor's element (i, j, ...) is at byte
 *
 *     offset + element_size * (i * strides[0] + j * strides[1] + ...)
 *
 * of its arena, or of the caller's buffer for the tensor `external`.
 *
 * The plan asks these of an engine, unless it was made with the switch beside them:
 *
 *   --no-alias   A result may lie where an operand does. Read each element before writing it; a
 *                view, and a part of a concat that is in place, then need no work.
 *   --no-fuse    A step with `fused` runs those operators as one, and stores only its results.
 *   --no-stream  A tensor with `part_of` is the box of that tensor from `start` on, and a step
 *                computes only that box. "upload" copies a box from the host, and "download" to
 *                it. "fetch_rows" is a Gather from a weight on the host. "take" copies a box from a
 *                larger one, and "join" from those that tile it. "accumulate" adds two partial sums.
 */
#ifndef PLAN_PLAN_INCLUDED
#define PLAN_PLAN_INCLUDED

#include <stddef.h>
#include <stdint.h>

#if defined __cplusplus && __cplusplus >= 201103L
#define PLAN_NULL nullptr
#else
#define PLAN_NULL NULL
#endif
#ifdef __GNUC__
#define PLAN_TABLE static const __attribute__((unused))
#else
#define PLAN_TABLE static const
#endif

/* An index that refers to nothing. */
#define PLAN_NONE (-1)

enum plan_kind {
    PLAN_INPUT,
    PLAN_WEIGHT, /* with what follows from weights alone: the engine computes that once */
    PLAN_STATE,  /* keeps its value between runs */
    PLAN_ACTIVATION,
    PLAN_SCRATCH,
    PLAN_STREAMED, /* a weight, for one stay in an arena */
    PLAN_SPILLED   /* an activation, in the engine's own memory on the host */
};

struct plan_arena {
    uint64_t size;
    enum plan_kind holds; /* weights, state, or activations and all the rest */
};

struct plan_tensor {
    const char *name; /* UTF-8 */
    enum plan_kind kind;
    int is_output;
    int64_t arena; /* none if it is external, spilled or empty */
    uint64_t offset;
    uint64_t size; /* bytes */
    int64_t lower; /* live over the steps [lower, upper) */
    int64_t upper;
    int64_t alias_of; /* the tensor that it views, overwrites or lies in */
    int64_t external; /* the input or output in whose buffer it lies */
    const char *dtype;
    int element_size;
    int rank;
    const int64_t *shape;
    const int64_t *strides; /* in elements */
    const char *part_of;    /* the graph's tensor; null if it is that itself */
    const int64_t *start;
    int64_t first_term; /* a partial sum has a product's terms [first_term, end_term); else 0 */
    int64_t end_term;
};

struct plan_step {
    const char *name;
    const char *op;
    const int64_t *inputs; /* indices of tensors */
    int64_t input_count;
    const int64_t *outputs;
    int64_t output_count;
    int64_t scratch;
    const char *const *fused; /* each operator, by the name of its first result */
    int64_t fused_count;
    /* To overlap copies with computing, run queues 0 and 1 side by side, each in order. A step then
     * also waits for these steps of the other. */
    int64_t queue;
    const int64_t *waits;
    int64_t wait_count;
};

#define PLAN_GRAPH_HASH "b5cc8d939b83bf65"
#define PLAN_ALIGNMENT 128
#define PLAN_CEILING_BYTES 384
#define PLAN_ARENA_BYTES 256
#define PLAN_WEIGHT_BYTES 128
#define PLAN_STATE_BYTES 0
#define PLAN_ARENA_COUNT 2
#define PLAN_TENSOR_COUNT 3
#define PLAN_STEP_COUNT 1
#define PLAN_ARENA_0_BYTES 256
#define PLAN_ARENA_1_BYTES 128

/* Each tensor's index in plan_tensors, and its offset. */
#define PLAN_INDEX_x 0
#define PLAN_OFFSET_x 0
#define PLAN_INDEX_w 1
#define PLAN_OFFSET_w 0
#define PLAN_INDEX_y 2
#define PLAN_OFFSET_y 128

static const int64_t plan_numbers[] = {
    2, 2,
    2, 1,
    0, 0,
    2, 2,
    2, 1,
    0, 0,
    2, 2,
    2, 1,
    0, 0,
    0, 1,
    2,
    0};

static const char *const plan_fused[] = {
    PLAN_NULL};

PLAN_TABLE struct plan_arena plan_arenas[] = {
    {256, PLAN_ACTIVATION},
    {128, PLAN_WEIGHT},
};

PLAN_TABLE struct plan_tensor plan_tensors[] = {
    {"x", PLAN_INPUT, 0, 0, 0, 16, 0, 1, PLAN_NONE, PLAN_NONE, "f32", 4, 2, plan_numbers + 0, plan_numbers + 2, PLAN_NULL, plan_numbers + 4, 0, 0},
    {"w", PLAN_WEIGHT, 0, 1, 0, 16, 0, 1, PLAN_NONE, PLAN_NONE, "f32", 4, 2, plan_numbers + 6, plan_numbers + 8, PLAN_NULL, plan_numbers + 10, 0, 0},
    {"y", PLAN_ACTIVATION, 1, 0, 128, 16, 0, 1, PLAN_NONE, PLAN_NONE, "f32", 4, 2, plan_numbers + 12, plan_numbers + 14, PLAN_NULL, plan_numbers + 16, 0, 0},
};

PLAN_TABLE struct plan_step plan_steps[] = {
    {"y", "MatMul", plan_numbers + 18, 2, plan_numbers + 20, 1, PLAN_NONE, plan_fused + 0, 0, 0, plan_numbers + 21, 0},
};

#endif
