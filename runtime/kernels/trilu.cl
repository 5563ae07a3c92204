/* Trilu. Y is an unsigned type of the elements' size. */
/* lint: -DWIDTH=1 */

kernel void trilu(long total, TENSOR(y), TENSOR(x), TENSOR(k), long has_k, long rows, long columns,
                  long upper)
{
    OPEN(Y, y);
    OPEN(Y, x);
    OPEN(A, k);

    for (struct run run = first_run(total); next_run(&run, columns);) {
        const index shift = has_k ? clamp((long)*k, -rows, columns) : 0;
        const index diagonal = run.row % (index)rows + shift - run.column;

        for (index i = 0; i < run.count; i++)
            y[run.first + i] = (upper ? i >= diagonal : i <= diagonal) ? x[run.first + i] : 0;
    }
}
