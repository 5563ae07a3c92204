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

/* Sets `reduced` for the attribute "axis", and with `to_end` for all the axes after it. */
static enum berth_status mark_axis(const struct bth_inference *in, int64_t fallback, bool to_end,
                                   bool *reduced, size_t *out_axis)
{
    const size_t rank = bth_operand(in, 0)->rank;

    BTH_TRY(bth_axis(bth_attribute_integer(in->node, "axis", fallback), rank, out_axis, in->error));
    for (size_t i = 0; i < rank; i++)
        reduced[i] = i == *out_axis || (to_end && i > *out_axis);
    return BERTH_OK;
}

/* The result has the operand's type. */
static enum berth_status along(const struct bth_inference *in, int64_t fallback, bool to_end,
                               size_t *out_axis)
{
    bool reduced[BERTH_MAX_RANK] = {false};

    BTH_TRY(mark_axis(in, fallback, to_end, reduced, out_axis));
    in->results[0] = *bth_operand(in, 0);
    return divide_axes(in, reduced);
}

/* Before opset 13, softmax spans its axis and all those after it. */
enum berth_status bth_infer_softmax(const struct bth_inference *in)
{
    const bool old = in->node->opset < 13;
    size_t axis = 0;

    return along(in, old ? 1 : -1, old, &axis);
}

enum berth_status bth_infer_cum_sum(const struct bth_inference *in)
{
    size_t axis = 0;

    return along(in, 0, false, &axis);
}

enum berth_status bth_infer_lp_norm(const struct bth_inference *in)
{
    const int64_t p = bth_attribute_integer(in->node, "p", 2);
    size_t axis = 0;

    if (p != 1 && p != 2)
        return BTH_BAD(in->error, "p is %" PRId64 ", not 1 or 2", p);
    return along(in, -1, false, &axis);
}

enum berth_status bth_infer_arg(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    bool reduced[BERTH_MAX_RANK] = {false};
    size_t axis = 0;

    BTH_TRY(mark_axis(in, 0, false, reduced, &axis));
    if (x->dims[axis] == 0)
        return BTH_BAD(in->error, "axis %zu of %s is empty", axis, BTH_TYPE_TEXT(x));
    BTH_TRY(reduce(in, reduced, bth_attribute_integer(in->node, "keepdims", 1) != 0));
    in->results[0].dtype = BERTH_I64;
    return BERTH_OK;
}

enum berth_status bth_infer_top_k(const struct bth_inference *in)
{
    const int64_t k = bth_attribute_integer(in->node, "k", 0);
    size_t axis = 0;

    if (in->node->output_count != 2)
        return BTH_BAD(in->error, "it has two results: the values and their indices");
    BTH_TRY(along(in, -1, false, &axis));
    if (k < 0 || k > in->results[0].dims[axis])
        return BTH_BAD(in->error, "k is %" PRId64 ", which is out of range for axis %zu of %s", k,
                       axis, BTH_TYPE_TEXT(bth_operand(in, 0)));
    in->results[0].dims[axis] = k;
    in->results[1] = in->results[0];
    in->results[1].dtype = BERTH_I64;
    return BERTH_OK;
}
