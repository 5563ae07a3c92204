/* What the two kernels for struct bth_product share. CONVOLVES tells its two forms apart. */

#define PRODUCT_ARGUMENTS                                                                          \
    long total, TENSOR(y), TENSOR(a), TENSOR(b), TENSOR(c), struct bth_product p, VALUE(Y) alpha,  \
        VALUE(Y) beta

/* Where a lane of a factor starts, and what its strides along the depth are multiplied by. */
struct lane {
    index start;
    index scale;
};

INLINE struct lane lane_of(const struct bth_factor *factor, index lane)
{
    const index within = factor->block ? lane % (index)factor->block : 0;
    const struct lane plain = {lane * (index)factor->lane_stride, 1};
    const struct lane packed = {(lane - within) * (index)factor->depth + within,
                                min((index)factor->block, (index)factor->lanes - (lane - within))};

    return factor->block ? packed : plain;
}

/* A position in a box, of which the last axis is the innermost. */
struct point {
    index along[3];
};

INLINE struct point point_at(index number, const long *box)
{
    const index row = number / (index)box[2];
    const index slab = row / (index)box[1];
    const struct point point = {{slab, row - slab * (index)box[1], number - row * (index)box[2]}};

    return point;
}

INLINE index offset_of(struct point point, const long *strides)
{
    return point.along[0] * (index)strides[0] + point.along[1] * (index)strides[1] +
           point.along[2] * (index)strides[2];
}

/* The offset, in a plane of the input, that a tap of a result reads; -1 in the padding. */
INLINE index input_offset(const struct bth_sliding *w, struct point result, struct point tap)
{
    bool inside = true;
    index offset = 0;

    UNROLLED_FOR (int axis = 0; axis < 3; axis++) {
        const index at = result.along[axis] * (index)w->stride[axis] +
                         tap.along[axis] * (index)w->dilation[axis] - (index)w->pad[axis];

        inside &= at >= 0 && at < (index)w->in[axis];
        offset = offset * (index)w->in[axis] + (inside ? at : 0);
    }
    return inside ? offset : -1;
}

INLINE index tap_count(const struct bth_sliding *w)
{
    return CONVOLVES ? w->taps[0] * w->taps[1] * w->taps[2] : 1;
}
