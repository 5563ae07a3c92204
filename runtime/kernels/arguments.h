/* The structs that kernels take by value. This file is both C and OpenCL C, and begins every
 * program. Counts and strides are in elements. */
#ifndef BTH_KERNELS_ARGUMENTS_H
#define BTH_KERNELS_ARGUMENTS_H

#ifdef __OPENCL_VERSION__
typedef long bth_long;
#else
#include <stdint.h>
typedef int64_t bth_long;
#endif

#define BTH_NEST_RANK 8
#define BTH_NEST_OPERANDS 5
#define BTH_AXES 16

/* Loops, of which the innermost is first. */
struct bth_nest {
    bth_long rank;
    bth_long counts[BTH_NEST_RANK];
    bth_long strides[BTH_NEST_OPERANDS][BTH_NEST_RANK];
};

/* A window over three axes, of which the innermost is last. Tap t of result o reads the input at
 * o * stride + t * dilation - pad. */
struct bth_sliding {
    bth_long in[3];
    bth_long out[3];
    bth_long taps[3];
    bth_long stride[3];
    bth_long dilation[3];
    bth_long pad[3];
};

/* One operand of a product: `lanes` rows of a or columns of b, each `depth` long. Packed, it is
 * blocks of `block` lanes, or fewer in the last, in which lanes are adjacent; then the strides
 * along the depth count steps of one block's width. */
struct bth_factor {
    bth_long block; /* 0: not packed */
    bth_long lanes;
    bth_long depth;
    bth_long lane_stride;
    bth_long channel_stride;
    bth_long first_tap;
    bth_long tap_strides[3];
};

/* y[m, n] = alpha * sum of a[m, tap, channel] * b[tap, channel, n] + beta * c[m, n]. For a
 * convolution, n runs over the window's results, and b is the input under the window. A matrix
 * product has one tap. */
struct bth_product {
    struct bth_nest batch; /* over a, b, y and c */
    struct bth_sliding window;
    struct bth_factor a;
    struct bth_factor b;
    bth_long channels;
    bth_long y_row;
    bth_long y_strides[3]; /* along the window's results */
    bth_long y_dense;      /* columns are adjacent */
    bth_long has_c;
    bth_long c_row;
    bth_long c_column;
    bth_long row_parts; /* the work is cut into so many parts of the rows */
    bth_long column_parts;
};

/* The axes of the data along which a gather's or a scatter's indices choose. */
struct bth_chosen_axes {
    bth_long lengths[BTH_AXES];
    bth_long strides[BTH_AXES];
};

/* Pad. The innermost axis is first. */
struct bth_padding {
    bth_long rank;
    bth_long in[BTH_AXES];
    bth_long out[BTH_AXES];
    bth_long before[BTH_AXES]; /* elements that are added, or cropped if negative */
    bth_long kept[BTH_AXES];   /* what cropping leaves */
};

#endif
