/* Reductions and softmax. A team of TEAM work-items makes each result, and a work-item alone makes
 * CHUNK of them. The nest `inner` spans the elements that are combined.
 *
 * A reduction is FINISH, in which `total` is the COMBINE of START and of MAP of each element x,
 * and `n` is their count. With SHIFTED, `top` is the largest element.
 */
/* lint: -DWIDTH=8 -DRANK=2 -DTEAM=1 -DSHIFTED=1 -DEACH=1 -DSTART=0 -DCOMBINE=SUM */
/* lint: -DMAP=exp(x-top) -DFINISH=(x/total) */

typedef VALUE(Y) number;

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define STRETCH                                                                                    \
    4096 /* elements that are combined before they join the total, which keeps sums accurate */

#if WIDTH > 1
#define FOLD_VECTORS(start, map, combine)                                                          \
    if (stride == 1 && end - i >= WIDTH) {                                                         \
        union lanes wide = {(vector)(start)};                                                      \
        for (; i + WIDTH <= end; i += WIDTH) {                                                     \
            const vector x = LOAD_VECTOR(data + at[0] + i);                                        \
            const vector mapped = map;                                                             \
            wide.all = combine(wide.all, mapped);                                                  \
        }                                                                                          \
        for (int lane = 0; lane < WIDTH; lane++)                                                   \
            part = combine(part, wide.each[lane]);                                                 \
    }
#else
#define FOLD_VECTORS(start, map, combine)
#endif

#if TEAM > 1
#define FOLD_TEAM(total, combine)                                                                  \
    shared[member] = total;                                                                        \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    for (int step = TEAM / 2; step > 0; step /= 2) {                                               \
        if (member < step)                                                                         \
            shared[member] = combine(shared[member], shared[member + step]);                       \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    }                                                                                              \
    total = shared[0];                                                                             \
    barrier(CLK_LOCAL_MEM_FENCE);
#else
#define FOLD_TEAM(total, combine)
#endif

#define FOLD(total, start, map, combine)                                                           \
    total = start;                                                                                 \
    for (index row = 0; row < rows; row++) {                                                       \
        index at[1] = {origin[0]};                                                                 \
        LOCATE(inner, 1, inner.rank, row, at, 1);                                                  \
        for (index first = 0; first < length; first += STRETCH) {                                  \
            const index end = min(first + STRETCH, length);                                        \
            number part = start;                                                                   \
            index i = first + member;                                                              \
            FOLD_VECTORS(start, map, combine)                                                      \
            for (; i < end; i += TEAM) {                                                           \
                const number x = LOAD(Y, data, at[0] + i * stride);                                \
                const number mapped = map;                                                         \
                part = combine(part, mapped);                                                      \
            }                                                                                      \
            total = combine(total, part);                                                          \
        }                                                                                          \
    }                                                                                              \
    FOLD_TEAM(total, combine)

/* With EACH, y has the shape of the input, and its elements are FINISH of their x. */
KERNEL void reduce(long results, TENSOR(y), TENSOR(data), struct bth_nest nest,
                   struct bth_nest inner, long n)
{
    OPEN(Y, y);
    OPEN(Y, data);
    local number shared[TEAM];
    const int member = get_global_id(0) % TEAM;
    const long first_result = get_global_id(0) / TEAM * CHUNK;
    const index length = inner.counts[0];
    const index stride = inner.strides[0][0];
    const index rows = n > 0 ? n / length : 0;

    for (long result = first_result; result < min(first_result + CHUNK, results); result++) {
        index origin[1] = {0};
        number top = 0;
        number total;

        LOCATE(nest, 0, RANK, result, origin, 1);
#if SHIFTED
        FOLD(top, LOWEST(Y), x, LARGER)
        top = isinf(top) ? 0 : top;
#endif
        FOLD(total, START, MAP, COMBINE)
#if EACH
        for (index row = 0; row < rows; row++) {
            index at[1] = {origin[0]};
            index i = member;

            LOCATE(inner, 1, inner.rank, row, at, 1);
#if WIDTH > 1
            for (; stride == 1 && i + WIDTH <= length; i += WIDTH) {
                const vector x = LOAD_VECTOR(data + at[0] + i);

                STORE_VECTOR(y + at[0] + i, FINISH);
            }
#endif
            for (; i < length; i += TEAM) {
                const number x = LOAD(Y, data, at[0] + i * stride);

                STORE(Y, y, at[0] + i * stride, FINISH);
            }
        }
#else
        if (member == 0)
            STORE(Y, y, result, FINISH);
#endif
    }
}
