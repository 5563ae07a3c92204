/* Where in x each window has its first largest element. */
/* lint: -DWIDTH=1 */

/* With `by_column`, the spatial axes are counted in reverse. A window in the padding gives -1. */
kernel void pool_indices(long total, TENSOR(y), TENSOR(x), struct bth_sliding w, long by_column)
{
    OPEN(i64, y);
    OPEN(Y, x);
    const long volume = w.in[0] * w.in[1] * w.in[2];

    for (struct run run = first_run(total); next_run(&run, 1);) {
        index start[3];
        index plane = run.first;
        VALUE(Y) top = 0;
        long best = -1;

        UNROLLED_FOR (int axis = 2; axis >= 0; axis--) {
            start[axis] = plane % (index)w.out[axis] * w.stride[axis] - w.pad[axis];
            plane /= (index)w.out[axis];
        }
        for (index i = 0; i < (index)w.taps[0]; i++) {
            for (index j = 0; j < (index)w.taps[1]; j++) {
                for (index k = 0; k < (index)w.taps[2]; k++) {
                    const long a = start[0] + i * w.dilation[0];
                    const long b = start[1] + j * w.dilation[1];
                    const long c = start[2] + k * w.dilation[2];

                    if (a < 0 || a >= w.in[0] || b < 0 || b >= w.in[1] || c < 0 || c >= w.in[2])
                        continue;
                    const long at = (a * w.in[1] + b) * w.in[2] + c;
                    const VALUE(Y) value = LOAD(Y, x, plane * volume + at);
                    if (best < 0 || (top == top && !(value <= top))) {
                        top = value;
                        best = plane * volume + (by_column ? (c * w.in[1] + b) * w.in[0] + a : at);
                    }
                }
            }
        }
        y[run.first] = best;
    }
}
