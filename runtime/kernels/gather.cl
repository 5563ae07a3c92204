/* Gather. Y is an unsigned type of the elements' size. */
/* lint: -DWIDTH=1 */

/* x is [outer, length, inner], and y is [outer, count, inner]. An index that is out of range
 * takes the nearest end. */
kernel void gather(long total, TENSOR(y), TENSOR(x), TENSOR(indices), long length, long count,
                   long inner)
{
    OPEN(Y, y);
    OPEN(Y, x);
    OPEN(A, indices);

    for (struct run run = first_run(total); next_run(&run, inner);) {
        const index outer = run.row / (index)count;
        const long given = LOAD(A, indices, run.row - outer * (index)count);
        const long chosen = clamp(given < 0 ? given + length : given, 0L, length - 1);
        global const STORED(Y) *restrict source =
            x + (outer * length + chosen) * inner + run.column;
        global STORED(Y) *restrict target = y + run.first;

        for (index i = 0; i < run.count; i++)
            target[i] = source[i];
    }
}
