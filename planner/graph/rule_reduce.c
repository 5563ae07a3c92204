/* Shape rules of the operators that combine elements along axes. */
#include "planner/graph/rules.h"

static enum berth_status divide_axes(const struct bth_inference *in, const bool *reduced)
{
    const struct berth_type *x = bth_operand(in, 0);
    struct bth_reduction *reduction = NULL;

    BTH_PARAMS(reduction, in);
    for (size_t i = 0; i < x->rank; i++)
        bth_walk_add(reduced[i] ? &reduction->reduced : &reduction->kept,
                     (struct bth_loop){x->dims[i], {bth_type_span(x, i + 1, x->rank)}});
    return BERTH_OK;
}

static enum berth_status reduce(const struct bth_inference *in, const bool *reduced, bool keep_dims)
{
    const struct berth_type *x = bth_operand(in, 0);
    struct berth_type *result = &in->results[0];

    *result = (struct berth_type){.dtype = x->dtype};
    for (size_t i = 0; i < x->rank; i++)
        if (!reduced[i] || keep_dims)
            result->dims[result->rank++] = reduced[i] ? 1 : x->dims[i];
    return divide_axes(in, reduced);
}

enum berth_status bth_infer_reduce(const struct bth_inference *in)
{
    const size_t rank = bth_operand(in, 0)->rank;
    struct bth_axes axes;

    BTH_TRY(bth_axes(in, "axes", rank, 0, &axes));
    if (axes.count == 0 && !bth_attribute_integer(in->node, "noop_with_empty_axes", 0))
        for (size_t i = 0; i < rank; i++)
            axes.has[i] = true;
    return reduce(in, axes.has, bth_attribute_integer(in->node, "keepdims", 1) != 0);
}

enum berth_status bth_infer_global_pool(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    bool reduced[BERTH_MAX_RANK] = {false};

    if (x->rank < 2)
        return BTH_BAD(in->error, "it needs a batch and channels, not %s", BTH_TYPE_TEXT(x));
    for (size_t i = 2; i < x->rank; i++)
        reduced[i] = true;
    return reduce(in, reduced, true);
}

/* Before opset 13, softmax spans its axis and all those after it. */
enum berth_status bth_infer_softmax(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    const bool old = in->node->opset < 13;
    bool reduced[BERTH_MAX_RANK] = {false};
    size_t axis = 0;

    BTH_TRY(
        bth_axis(bth_attribute_integer(in->node, "axis", old ? 1 : -1), x->rank, &axis, in->error));
    for (size_t i = axis; i < (old ? x->rank : axis + 1); i++)
        reduced[i] = true;
    in->results[0] = *x;
    return divide_axes(in, reduced);
}
