/* Where Pad, Resize and GridSample read. This file is both C and OpenCL C, so that folds and
 * kernels agree. */
#ifndef BTH_GRAPH_SAMPLING_H
#define BTH_GRAPH_SAMPLING_H

#if defined __OPENCL_VERSION__ || defined __OPENCL_C_VERSION__
/* Positions on a boundary must round alike on every device, so no operation may be fused. */
#pragma OPENCL FP_CONTRACT OFF
typedef index bth_position;
#define BTH_SHARED INLINE
#define BTH_SINGLE(function) function
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
typedef int64_t bth_long;
typedef int64_t bth_position;
#define BTH_SHARED static inline
#define BTH_SINGLE(function) function##f
#endif

enum bth_pad_mode {
    BTH_PAD_CONSTANT,
    BTH_PAD_REFLECT,
    BTH_PAD_EDGE,
    BTH_PAD_WRAP
};

enum bth_resize_mode {
    BTH_RESIZE_NEAREST,
    BTH_RESIZE_LINEAR,
    BTH_RESIZE_CUBIC
};

enum bth_resize_grid {
    BTH_HALF_PIXEL,
    BTH_HALF_PIXEL_SYMMETRIC,
    BTH_PYTORCH_HALF_PIXEL,
    BTH_ALIGN_CORNERS,
    BTH_ASYMMETRIC,
    BTH_TF_HALF_PIXEL,
    BTH_CROP_AND_RESIZE,
};

enum bth_resize_rounding {
    BTH_PREFER_FLOOR,
    BTH_PREFER_CEIL,
    BTH_ROUND_DOWN,
    BTH_ROUND_UP,
    BTH_UP_WHEN_SHRINKING, /* and down when growing, as before opset 11 */
};

struct bth_sampling {
    int mode; /* these three are of the enums above */
    int grid;
    int rounding;
    int exclude_outside;
    int antialias;
    float cubic_a;
    float extrapolation;
};

struct bth_sampled_axis {
    bth_long in;
    bth_long out;
    float scale;
    float start; /* of the region of interest, in [0, 1] */
    float end;
    int changes;
};

/* The elements along one axis that a result draws on. Some may lie beyond its ends. */
struct bth_taps {
    bth_position first;
    int count;    /* 0: the result is extrapolated */
    float centre; /* from the first */
    float step;   /* the distance between two, to the filter */
    float gain;
};

/* The position in an axis of `length` that stands for `at`, or -1 for the constant. */
BTH_SHARED bth_position bth_padded_source(enum bth_pad_mode mode, bth_position at,
                                          bth_position length)
{
    if (at >= 0 && at < length)
        return at;
    if (mode == BTH_PAD_CONSTANT)
        return -1;
    if (mode == BTH_PAD_EDGE || length == 1)
        return at < 0 ? 0 : length - 1;
    const bth_position period = mode == BTH_PAD_REFLECT ? 2 * (length - 1) : length;
    at = (at % period + period) % period;
    return at < length ? at : period - at;
}

/* As bth_padded_source, for a Pad that adds `before` elements, or crops them, and keeps `kept`. */
BTH_SHARED bth_position bth_pad_source(enum bth_pad_mode mode, bth_position position,
                                       bth_position before, bth_position kept)
{
    const bth_position at =
        bth_padded_source(mode, before > 0 ? position - before : position, kept);

    return at >= 0 && before < 0 ? at - before : at;
}

/* A GPU's own division may miss an exact quotient. */
BTH_SHARED float bth_quotient(float a, float b)
{
    const float rough = a / b;

    return rough + BTH_SINGLE(fma)(-rough, b, a) / b;
}

BTH_SHARED float bth_resize_source(int grid, const struct bth_sampled_axis *axis, float position)
{
    const float in = (float)axis->in;
    const float out = (float)axis->out;

    if (grid == BTH_ASYMMETRIC)
        return bth_quotient(position, axis->scale);
    if (grid == BTH_ALIGN_CORNERS)
        return out > 1 ? bth_quotient(position * (in - 1), out - 1) : 0;
    if (grid == BTH_CROP_AND_RESIZE)
        return out > 1 ? axis->start * (in - 1) +
                             bth_quotient(position * (axis->end - axis->start) * (in - 1), out - 1)
                       : (axis->start + axis->end) * (in - 1) / 2;
    if (grid == BTH_PYTORCH_HALF_PIXEL && out <= 1)
        return 0;
    const float shift =
        grid == BTH_HALF_PIXEL_SYMMETRIC ? in / 2 * (1 - out / (axis->scale * in)) : 0;
    return shift + bth_quotient(position + 0.5F, axis->scale) -
           (grid == BTH_TF_HALF_PIXEL ? 0 : 0.5F);
}

BTH_SHARED float bth_nearest(int rounding, float at, float scale)
{
    if (rounding == BTH_PREFER_FLOOR)
        return BTH_SINGLE(ceil)(at - 0.5F);
    if (rounding == BTH_PREFER_CEIL)
        return BTH_SINGLE(floor)(at + 0.5F);
    return rounding == BTH_ROUND_UP || (rounding == BTH_UP_WHEN_SHRINKING && scale < 1)
               ? BTH_SINGLE(ceil)(at)
               : BTH_SINGLE(floor)(at);
}

BTH_SHARED float bth_filter(int mode, float distance, float cubic_a)
{
    const float d = BTH_SINGLE(fabs)(distance);

    if (mode != BTH_RESIZE_CUBIC)
        return mode == BTH_RESIZE_NEAREST ? 1 : d < 1 ? 1 - d : 0;
    if (d <= 1)
        return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
    return d < 2 ? ((d - 5) * d + 8) * d * cubic_a - 4 * cubic_a : 0;
}

BTH_SHARED bth_position bth_tap_source(const struct bth_taps *taps, int tap, bth_position length)
{
    return bth_padded_source(BTH_PAD_EDGE, taps->first + tap, length);
}

BTH_SHARED float bth_tap_weight(const struct bth_sampling *how, const struct bth_taps *taps,
                                int tap, bth_position length)
{
    if (how->exclude_outside && (taps->first + tap < 0 || taps->first + tap >= length))
        return 0;
    return taps->gain *
           bth_filter(how->mode, ((float)tap - taps->centre) * taps->step, how->cubic_a);
}

BTH_SHARED struct bth_taps bth_taps_of(const struct bth_sampling *how,
                                       const struct bth_sampled_axis *axis, bth_position position)
{
    struct bth_taps taps = {position, 1, 0, 1, 1};
    float sum = 0;

    if (!axis->changes)
        return taps;
    const float at = bth_resize_source(how->grid, axis, (float)position);
    if (how->grid == BTH_CROP_AND_RESIZE && !(at >= 0 && at <= (float)(axis->in - 1))) {
        taps.count = 0;
        return taps;
    }
    if (how->mode == BTH_RESIZE_NEAREST) {
        taps.first = (bth_position)bth_nearest(how->rounding, at, axis->scale);
        return taps;
    }
    taps.step = how->antialias && axis->scale < 1 ? axis->scale : 1;
    const int reach =
        (int)BTH_SINGLE(ceil)((how->mode == BTH_RESIZE_CUBIC ? 2.0F : 1.0F) / taps.step);
    taps.first = (bth_position)BTH_SINGLE(floor)(at) + 1 - reach;
    taps.count = 2 * reach;
    taps.centre = at - (float)taps.first;
    if (how->antialias || how->exclude_outside) {
        for (int tap = 0; tap < taps.count; tap++)
            sum += bth_tap_weight(how, &taps, tap, (bth_position)axis->in);
        taps.gain = 1 / sum;
    }
    return taps;
}

#endif
