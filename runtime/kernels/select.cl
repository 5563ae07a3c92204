/* ArgMax, ArgMin and TopK, along the middle axis of [outer, length, inner]. With LARGEST, the
 * largest elements are chosen. */
/* lint: -DWIDTH=1 -DLARGEST=1 -DTEAM=32 */

typedef VALUE(Y) number;

struct pick {
    number value;
    index at;
};

INLINE struct pick pick_at(global const STORED(Y) * line, index inner, index at)
{
    const struct pick pick = {LOAD(Y, line, at * inner), at};

    return pick;
}

/* Whether `a` is chosen before `b`. */
INLINE bool beats(struct pick a, struct pick b, bool nan_wins, bool last_wins)
{
    const bool a_nan = a.value != a.value;

    if (a_nan != (b.value != b.value))
        return a_nan == nan_wins;
    if (a_nan || a.value == b.value)
        return last_wins ? a.at > b.at : a.at < b.at;
    return LARGEST ? a.value > b.value : a.value < b.value;
}

/* A team of TEAM work-items makes each result, and a work-item alone makes CHUNK of them. */
kernel void arg(long lines, TENSOR(y), TENSOR(x), long length, long inner, long last)
{
    OPEN(i64, y);
    OPEN(Y, x);
    local struct pick shared[TEAM];
    const int member = get_global_id(0) % TEAM;
    const long first = get_global_id(0) / TEAM * CHUNK;

    for (long result = first; result < min(first + CHUNK, lines); result++) {
        global const STORED(Y) *line = x + result / inner * length * inner + result % inner;
        struct pick best = pick_at(line, inner, 0);

        for (index i = member; i < (index)length; i += TEAM) {
            const struct pick next = pick_at(line, inner, i);

            if (!(LARGEST ? next.value < best.value : next.value > best.value) &&
                beats(next, best, true, last))
                best = next;
        }
#if TEAM > 1
        shared[member] = best;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 1; member == 0 && i < TEAM; i++)
            if (beats(shared[i], best, true, last))
                best = shared[i];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        if (member == 0)
            y[result] = best.at;
    }
}

/* Puts `pick` into the hole at `slot` of a heap of `size` indices, whose root is the worst. */
INLINE void sift(global long *heap, index size, index slot, struct pick pick,
                 global const STORED(Y) * line, index inner)
{
    for (index child = 2 * slot + 1; child < size; slot = child, child = 2 * slot + 1) {
        struct pick worse = pick_at(line, inner, heap[child * inner]);

        if (child + 1 < size) {
            const struct pick other = pick_at(line, inner, heap[(child + 1) * inner]);

            if (beats(worse, other, LARGEST, false)) {
                worse = other;
                child++;
            }
        }
        if (!beats(pick, worse, LARGEST, false))
            break;
        heap[slot * inner] = worse.at;
    }
    heap[slot * inner] = pick.at;
}

/* The indices of the result are the heap, so it needs no workspace. A NaN is the largest. */
kernel void top_k(long lines, TENSOR(y), TENSOR(indices), TENSOR(x), long length, long inner,
                  long k)
{
    OPEN(Y, y);
    OPEN(i64, indices);
    OPEN(Y, x);

    for (struct run run = first_run(lines); next_run(&run, 1);) {
        const index outer = run.first / (index)inner;
        const index column = run.first - outer * (index)inner;
        const index first = outer * k * inner + column;
        global const STORED(Y) *line = x + outer * length * inner + column;
        global long *heap = indices + first;

        for (index i = k; i-- > 0;)
            sift(heap, k, i, pick_at(line, inner, i), line, inner);
        for (index i = k; i < (index)length; i++)
            if (beats(pick_at(line, inner, i), pick_at(line, inner, *heap), LARGEST, false))
                sift(heap, k, 0, pick_at(line, inner, i), line, inner);
        for (index size = k; size-- > 0;) {
            const long worst = *heap;

            sift(heap, size, 0, pick_at(line, inner, heap[size * inner]), line, inner);
            heap[size * inner] = worst;
            y[first + size * inner] = line[worst * inner];
        }
    }
}
