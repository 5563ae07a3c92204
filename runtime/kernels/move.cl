/* Copies. Y is an unsigned type of the elements' size. */
/* lint: -DWIDTH=1 -DRANK=2 */

/* A strided copy: operand 0 of the nest is x, and operand 1 is y. */
kernel void move(long total, TENSOR(y), TENSOR(x), struct bth_nest nest)
{
    OPEN(Y, y);
    OPEN(Y, x);
    const index from = nest.strides[0][0];
    const index to = nest.strides[1][0];

    for (struct run run = first_run(total); next_run(&run, nest.counts[0]);) {
        index at[2] = {run.column * from, run.column * to};

        LOCATE(nest, 1, RANK, run.row, at, 2);
        global const STORED(Y) *restrict source = x + at[0];
        global STORED(Y) *restrict target = y + at[1];
        if (from == 1 && to == 1)
            for (index i = 0; i < run.count; i++)
                target[i] = source[i];
        else
            for (index i = 0; i < run.count; i++)
                target[i * to] = source[i * from];
    }
}
