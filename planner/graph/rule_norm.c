/* Shape rules of the norms that take their statistics from the operand. */
#include "planner/graph/rules.h"

/* Normalizes the operand, seen as `x`, over the axes from `first` on. The scale and the bias, seen
 * as `factors`, broadcast to it. */
static enum berth_status normalize(const struct bth_inference *in, const struct berth_type *x,
                                   size_t first, const struct berth_type *const factors[2])
{
    struct bth_reduction *reduction = NULL;

    BTH_PARAMS(reduction, in);
    for (size_t i = 0; i < x->rank; i++) {
        struct bth_loop loop = {x->dims[i], {bth_type_span(x, i + 1, x->rank)}};

        for (size_t k = 0; k < 2; k++)
            loop.strides[1 + k] = factors[k] ? bth_broadcast_stride(factors[k], i, x->rank) : 0;
        bth_walk_add(i < first ? &reduction->kept : &reduction->reduced, loop);
    }
    return bth_infer_same(in);
}

enum berth_status bth_infer_layer_norm(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    const struct berth_type *factors[2] = {NULL};
    size_t axis = 0;

    BTH_TRY(bth_axis(bth_attribute_integer(in->node, "axis", -1), x->rank, &axis, in->error));
    for (size_t i = 1; i < in->node->input_count; i++) {
        const struct bth_tensor *factor = in->node->inputs[i];
        struct berth_type wide = *x;

        if (factor && (!bth_broadcast(&wide, &factor->type) || !berth_type_equal(&wide, x)))
            return BTH_BAD(in->error,
                           "mismatched shapes: \"%s\" is %s, which does not broadcast to %s",
                           factor->name, BTH_TYPE_TEXT(&factor->type), BTH_TYPE_TEXT(x));
        factors[i - 1] = factor ? &factor->type : NULL;
    }
    return normalize(in, x, axis, factors);
}

/* Without num_groups each channel is a group. Before opset 21, GroupNormalization has a scale and
 * a bias for each group, not for each channel; the two cannot be confused, so both are taken. */
enum berth_status bth_infer_group_norm(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    struct berth_type factors[2];

    if (x->rank < 2)
        return BTH_BAD(in->error, "it needs a batch and channels, not %s", BTH_TYPE_TEXT(x));
    const int64_t channels = x->dims[1];
    const int64_t groups = bth_attribute_integer(in->node, "num_groups", channels);
    if (groups < 1 || channels % groups != 0)
        return BTH_BAD(in->error, "the channels of %s do not make %" PRId64 " groups",
                       BTH_TYPE_TEXT(x), groups);
    for (size_t i = 0; i < 2; i++) {
        const struct berth_type *given = bth_operand(in, 1 + i);

        if (given->rank != 1 || (given->dims[0] != channels && given->dims[0] != groups))
            return BTH_BAD(in->error, "mismatched shapes: \"%s\" is %s, for %" PRId64 " channels",
                           in->node->inputs[1 + i]->name, BTH_TYPE_TEXT(given), channels);
        factors[i] = (struct berth_type){x->dtype, 3, {groups, given->dims[0] / groups, 1}};
    }
    const struct berth_type grouped = {
        x->dtype, 4, {x->dims[0], groups, channels / groups, bth_type_span(x, 2, x->rank)}};
    return normalize(in, &grouped, 2, (const struct berth_type *const[]){&factors[0], &factors[1]});
}

enum berth_status bth_infer_lrn(const struct bth_inference *in)
{
    const int64_t size = bth_attribute_integer(in->node, "size", 0);

    if (bth_operand(in, 0)->rank < 2)
        return BTH_BAD(in->error, "it needs a batch and channels, not %s",
                       BTH_TYPE_TEXT(bth_operand(in, 0)));
    if (size < 1 || size > INT32_MAX)
        return BTH_BAD(in->error, "size %" PRId64 " is out of range", size);
    return bth_infer_same(in);
}
