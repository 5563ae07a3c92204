/* Shape rules of Pad and Resize, which read their input at computed positions. */
#include "planner/graph/rules.h"

#include <math.h>

enum berth_status bth_infer_pad(const struct bth_inference *in)
{
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    const struct berth_type *x = bth_operand(in, 0);
    const struct bth_tensor *value = in->node->inputs[1];
    const int64_t *pads = bth_attribute(in->node, "pads")->integers;
    struct bth_pad *pad = NULL;
    struct bth_axes axes;
    bool overflow = false;
    size_t mode = 0;

    BTH_TRY(bth_attribute_choice(in->node, "mode", modes, &mode, in->error));
    BTH_TRY(bth_axes(in, "axes", x->rank, x->rank, &axes));
    BTH_TRY(bth_expect_count(in, "pads", 2 * axes.count));
    if (value && bth_type_count(&value->type) != 1)
        return BTH_BAD(in->error, "constant_value is %s, not one element",
                       BTH_TYPE_TEXT(&value->type));
    BTH_PARAMS(pad, in);
    pad->mode = (enum bth_pad_mode)mode;
    in->results[0] = *x;
    for (size_t i = 0; i < axes.count; i++) {
        const size_t axis = axes.order[i];
        const int64_t begin = pad->begin[axis] = pads[i];
        const int64_t end = pad->end[axis] = pads[axes.count + i];
        const int64_t kept = bth_add(x->dims[axis] + BTH_MIN(begin, 0), BTH_MIN(end, 0), &overflow);

        in->results[0].dims[axis] =
            bth_add(bth_add(x->dims[axis], begin, &overflow), end, &overflow);
        if (kept < 0 ||
            (kept == 0 && pad->mode != BTH_PAD_CONSTANT && in->results[0].dims[axis] > 0))
            return BTH_BAD(in->error, "the pads leave too little of axis %zu of %s", axis,
                           BTH_TYPE_TEXT(x));
    }
    return overflow ? BTH_OVERFLOW(in) : BERTH_OK;
}

/* Before opset 13 an empty list stands for one that is left out. */
static const struct berth_attribute *given_list(const struct bth_inference *in, const char *name)
{
    const struct berth_attribute *list = bth_attribute(in->node, name);

    return list && list->count > 0 ? list : NULL;
}

/* The product is taken in single precision, as by ONNX's own shape inference. */
static enum berth_status scale_axis(const struct bth_inference *in, struct bth_resize *resize,
                                    size_t axis, float scale, float rounding)
{
    const int64_t dim = bth_operand(in, 0)->dims[axis];

    if (!(scale > 0))
        return BTH_BAD(in->error, "the scale of axis %zu is not positive", axis);
    const float length = floorf((float)dim * scale + rounding);
    if (!(length < 0x1p62F))
        return BTH_OVERFLOW(in);
    resize->scales[axis] = scale;
    in->results[0].dims[axis] = scale == 1 ? dim : (int64_t)length;
    return BERTH_OK;
}

static enum berth_status resize_to_sizes(const struct bth_inference *in, struct bth_resize *resize,
                                         const struct bth_axes *axes, const int64_t *sizes)
{
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    const struct berth_type *x = bth_operand(in, 0);
    size_t policy = 0;
    float common = NAN;

    BTH_TRY(
        bth_attribute_choice(in->node, "keep_aspect_ratio_policy", policies, &policy, in->error));
    for (size_t i = 0; i < axes->count; i++) {
        const size_t axis = axes->order[i];

        if (x->dims[axis] == 0 && sizes[i] != 0)
            return BTH_BAD(in->error, "axis %zu of %s is empty", axis, BTH_TYPE_TEXT(x));
        const float scale = x->dims[axis] ? (float)sizes[i] / (float)x->dims[axis] : 1;
        resize->scales[axis] = scale;
        in->results[0].dims[axis] = sizes[i];
        common = policy == 1 ? fminf(common, scale) : fmaxf(common, scale);
    }
    for (size_t i = 0; policy != 0 && i < axes->count; i++)
        BTH_TRY(scale_axis(in, resize, axes->order[i], common, 0.5F));
    return BERTH_OK;
}

static enum berth_status resize_shape(const struct bth_inference *in,
                                      struct bth_resize **out_resize)
{
    static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
    const struct berth_type *x = bth_operand(in, 0);
    const struct berth_attribute *scales = given_list(in, "scales");
    const struct berth_attribute *sizes = given_list(in, "sizes");
    struct bth_resize *resize = NULL;
    struct bth_axes axes;
    size_t mode = 0;

    if (!scales == !sizes)
        return BTH_BAD(in->error, "it needs either scales or sizes");
    BTH_TRY(bth_attribute_choice(in->node, "mode", modes, &mode, in->error));
    BTH_TRY(bth_axes(in, "axes", x->rank, x->rank, &axes));
    BTH_TRY(bth_expect_count(in, scales ? "scales" : "sizes", axes.count));
    BTH_PARAMS(resize, in);
    *out_resize = resize;
    resize->mode = (enum bth_resize_mode)mode;
    in->results[0] = *x;
    for (size_t i = 0; i < x->rank; i++)
        resize->scales[i] = 1;
    if (!scales)
        return resize_to_sizes(in, resize, &axes, sizes->integers);
    for (size_t i = 0; i < axes.count; i++)
        BTH_TRY(scale_axis(in, resize, axes.order[i], (float)scales->reals[i], 0));
    return BERTH_OK;
}

enum berth_status bth_infer_resize(const struct bth_inference *in)
{
    static const char *const grids[] = {"half_pixel",
                                        "half_pixel_symmetric",
                                        "pytorch_half_pixel",
                                        "align_corners",
                                        "asymmetric",
                                        "tf_half_pixel_for_nn",
                                        NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    const struct bth_node *node = in->node;
    struct bth_resize *resize = NULL;
    size_t grid = 0;
    size_t rounding = 0;

    if (bth_attribute_integer(node, "antialias", 0))
        return BTH_FAIL(in->error, BERTH_UNSUPPORTED, "antialias=1 is unsupported");
    BTH_TRY(bth_attribute_choice(node, "coordinate_transformation_mode", grids, &grid, in->error));
    BTH_TRY(bth_attribute_choice(node, "nearest_mode", roundings, &rounding, in->error));
    BTH_TRY(resize_shape(in, &resize));
    resize->grid = (enum bth_resize_grid)grid;
    resize->rounding = (enum bth_resize_rounding)rounding;
    resize->cubic_a = (float)bth_attribute_real(node, "cubic_coeff_a", -0.75);
    resize->exclude_outside = bth_attribute_integer(node, "exclude_outside", 0) != 0;
    return BERTH_OK;
}

enum berth_status bth_infer_upsample(const struct bth_inference *in)
{
    struct bth_resize *resize = NULL;

    BTH_TRY(resize_shape(in, &resize));
    if (resize->mode == BTH_RESIZE_CUBIC)
        return BTH_BAD(in->error, "it has no cubic mode");
    resize->grid = BTH_ASYMMETRIC;
    resize->rounding = BTH_UP_WHEN_SHRINKING;
    return BERTH_OK;
}
