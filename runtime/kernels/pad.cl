/* Pad, in the MODE of enum bth_pad_mode. Y is an unsigned type of the elements' size. */
/* lint: -DWIDTH=1 -DRANK=2 -DMODE=1 */

enum {
    CONSTANT,
    REFLECT,
    EDGE,
    WRAP
};

/* Where a result's position comes from along one axis, or -1 for the constant. */
INLINE index source_of(index position, index before, index kept)
{
    const index period = MODE == REFLECT ? max(2 * (kept - 1), (index)1) : kept;
    index at = position - max(before, (index)0);

    if (at < 0 || at >= kept) {
        if (MODE == CONSTANT)
            return -1;
        at = MODE == EDGE ? clamp(at, (index)0, kept - 1) : (at % period + period) % period;
        at = at < kept ? at : period - at;
    }
    return at - min(before, (index)0);
}

kernel void pad(long total, TENSOR(y), TENSOR(x), TENSOR(value), long has_value,
                struct bth_axes_map nest)
{
    OPEN(Y, y);
    OPEN(Y, x);
    OPEN(Y, value);

    for (struct run run = first_run(total); next_run(&run, nest.out[0]);) {
        const STORED(Y) constant_value = has_value ? *value : 0;
        bool outside = false;
        index stride = nest.in[0];
        index rest = run.row;
        index row = 0;

        for (int axis = 1; axis < RANK; axis++) {
            const index at =
                source_of(rest % (index)nest.out[axis], nest.before[axis], nest.kept[axis]);

            outside |= at < 0;
            row += at * stride;
            stride *= nest.in[axis];
            rest /= (index)nest.out[axis];
        }
        for (index i = 0; i < run.count; i++) {
            const index at = source_of(run.column + i, nest.before[0], nest.kept[0]);

            y[run.first + i] = outside || at < 0 ? constant_value : x[row + at];
        }
    }
}
