/* Copies. Y is an unsigned type of the elements' size. */
/* lint: -DWIDTH=1 -DRANK=2 -DTILE=16 -DTEAMS=1 */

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

#ifndef TILE
/* The same, where x and y need nests of their own. */
kernel void move_apart(long total, TENSOR(y), TENSOR(x), struct bth_nest nest,
                       struct bth_nest target)
{
    OPEN(Y, y);
    OPEN(Y, x);

    for (struct run run = first_run(total); next_run(&run, 1);) {
        index from[1] = {0};
        index to[1] = {0};

        LOCATE(nest, 0, RANK, run.first, from, 1);
        LOCATE(target, 0, target.rank, run.first, to, 1);
        y[to[0]] = x[from[0]];
    }
}
#else
/* Transposes a plane at each visit of the nest, a tile at a time. `plane` is the length of the rows
 * of x, their stride in y, and the same for the rows of y. With TEAMS, a work-group takes a tile.
 */
kernel void transpose(long tiles, TENSOR(y), TENSOR(x), struct bth_nest nest, long4 plane)
{
    OPEN(Y, y);
    OPEN(Y, x);
    const index across = (plane.s0 + TILE - 1) / TILE;
    const index down = (plane.s2 + TILE - 1) / TILE;
    const index y_stride = plane.s1;
    const index x_stride = plane.s3;
    const long first = TEAMS ? get_group_id(0) : get_global_id(0) * CHUNK;
#if TEAMS
    local STORED(Y) square[TILE][TILE + 1];
#endif

    for (long tile = first; tile < min(first + CHUNK, tiles); tile++) {
        const index row = (index)tile % down * TILE;
        const index column = (index)tile / down % across * TILE;
        const index rows = min((index)plane.s2 - row, (index)TILE);
        const index columns = min((index)plane.s0 - column, (index)TILE);
        index at[2] = {row * x_stride + column, column * y_stride + row};

        LOCATE(nest, 0, RANK, (index)tile / down / across, at, 2);
#if TEAMS
        const int i = get_local_id(0) / TILE;
        const int j = get_local_id(0) % TILE;

        if (i < rows && j < columns)
            square[i][j] = x[at[0] + i * x_stride + j];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < columns && j < rows)
            y[at[1] + i * y_stride + j] = square[j][i];
#else
        global const STORED(Y) *restrict source = x + at[0];
        global STORED(Y) *restrict target = y + at[1];

        if (rows == TILE && columns == TILE) {
            STORED(Y) square[TILE][TILE];

            for (int i = 0; i < TILE; i++)
                UNROLLED_FOR (int j = 0; j < TILE; j++)
                    square[i][j] = source[i * x_stride + j];
            for (int j = 0; j < TILE; j++)
                UNROLLED_FOR (int i = 0; i < TILE; i++)
                    target[j * y_stride + i] = square[i][j];
        } else {
            for (index j = 0; j < columns; j++)
                for (index i = 0; i < rows; i++)
                    target[j * y_stride + i] = source[i * x_stride + j];
        }
#endif
    }
}
#endif
