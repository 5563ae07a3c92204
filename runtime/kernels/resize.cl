/* Resize, with TAPS of 1, 2 or 4 along each axis that changes. GRID and ROUNDING follow enum
 * bth_resize_grid and enum bth_resize_rounding, and REAL is the type of the sums. */
/* lint: -DWIDTH=1 -DRANK=2 -DTAPS=4 -DGRID=0 -DROUNDING=0 -DREAL=float */

enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL
};
enum {
    PREFER_FLOOR,
    PREFER_CEIL,
    ROUND_DOWN,
    ROUND_UP,
    UP_WHEN_SHRINKING
};

/* Positions on a boundary must round alike on every device, so no operation may be fused. */
#pragma OPENCL FP_CONTRACT OFF

struct taps {
    int count;
    index at[TAPS];
    float weights[TAPS];
};

INLINE float source_of(float position, float in, float out, float scale)
{
    if (GRID == ASYMMETRIC)
        return position / scale;
    if (GRID == ALIGN_CORNERS)
        return out > 1 ? position * (in - 1) / (out - 1) : 0;
    if (GRID == TF_HALF_PIXEL)
        return (position + 0.5f) / scale;
    if (GRID == PYTORCH_HALF_PIXEL && out <= 1)
        return 0;
    const float shift = GRID == HALF_PIXEL_SYMMETRIC ? in / 2 * (1 - out / (scale * in)) : 0;
    return shift + (position + 0.5f) / scale - 0.5f;
}

INLINE float nearest(float at, float scale)
{
    if (ROUNDING == PREFER_FLOOR)
        return ceil(at - 0.5f);
    if (ROUNDING == PREFER_CEIL)
        return floor(at + 0.5f);
    return ROUNDING == ROUND_UP || (ROUNDING == UP_WHEN_SHRINKING && scale < 1) ? ceil(at)
                                                                                : floor(at);
}

INLINE float weight_at(float distance, float a)
{
    if (TAPS < 4)
        return TAPS == 1 ? 1 : 1 - distance;
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return ((distance - 5) * distance + 8) * distance * a - 4 * a;
}

INLINE struct taps taps_of(index position, index in, index out, float scale, float cubic_a,
                           bool exclude_outside)
{
    struct taps taps = {1, {position}, {1}};
    float sum = 0;

    if (in == out && scale == 1)
        return taps;
    const float at = source_of(position, in, out, scale);
    const int before = TAPS / 2 - 1;
    const float first = TAPS == 1 ? nearest(at, scale) : floor(at) - before;
    taps.count = TAPS;
    UNROLLED_FOR (int i = 0; i < TAPS; i++) {
        const index wanted = (index)first + i;

        taps.at[i] = clamp(wanted, (index)0, in - 1);
        taps.weights[i] =
            exclude_outside && wanted != taps.at[i] ? 0 : weight_at(fabs(first + i - at), cubic_a);
        sum += taps.weights[i];
    }
    UNROLLED_FOR (int i = 0; i < TAPS; i++)
        taps.weights[i] = exclude_outside ? taps.weights[i] / sum : taps.weights[i];
    return taps;
}

kernel void resize(long total, TENSOR(y), TENSOR(x), struct bth_axes_map nest, float cubic_a,
                   long exclude_outside)
{
    OPEN(Y, y);
    OPEN(Y, x);

    for (struct run run = first_run(total); next_run(&run, nest.out[0]);) {
        struct taps axes[BTH_AXES];
        long rows = 1; /* of the input, that this row of the result draws on */
        index rest = run.row;

        for (int axis = 1; axis < RANK; axis++) {
            axes[axis] = taps_of(rest % (index)nest.out[axis], nest.in[axis], nest.out[axis],
                                 nest.scales[axis], cubic_a, exclude_outside);
            rest /= (index)nest.out[axis];
            rows *= axes[axis].count;
        }
        for (index i = 0; i < run.count; i++) {
            const struct taps along = taps_of(run.column + i, nest.in[0], nest.out[0],
                                              nest.scales[0], cubic_a, exclude_outside);
            REAL sum = 0;

            for (long number = 0; number < rows; number++) {
                ulong digits = number;
                index stride = nest.in[0];
                index row = 0;
                float weight = 1;

                for (int axis = 1; axis < RANK; axis++) {
                    const int tap = axes[axis].count > 1 ? digits % TAPS : 0;

                    digits = axes[axis].count > 1 ? digits / TAPS : digits;
                    row += axes[axis].at[tap] * stride;
                    weight *= axes[axis].weights[tap];
                    stride *= nest.in[axis];
                }
                if (TAPS == 1)
                    y[run.first + i] = x[row + along.at[0]];
                else
                    for (int tap = 0; tap < along.count; tap++)
                        sum += weight * along.weights[tap] * (REAL)LOAD(Y, x, row + along.at[tap]);
            }
            if (TAPS > 1)
                STORE(Y, y, run.first + i,
                      (VALUE(Y))(IS_INTEGER ? clamp(sum, (REAL)LOWEST(Y), (REAL)HIGHEST(Y)) : sum));
        }
    }
}
