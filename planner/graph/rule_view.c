/* Shape rules of the operators that only reinterpret their operand. */
#include "planner/graph/rules.h"

enum berth_status bth_infer_same(const struct bth_inference *in)
{
    in->results[0] = *bth_operand(in, 0);
    return BERTH_OK;
}

enum berth_status bth_infer_dropout(const struct bth_inference *in)
{
    if (bth_attribute_integer(in->node, "training_mode", 0) &&
        bth_attribute_real(in->node, "ratio", 0.5) != 0)
        return BTH_FAIL(in->error, BERTH_UNSUPPORTED,
                        "dropping at random, in training mode, is unsupported");
    return bth_infer_same(in);
}

enum berth_status bth_infer_flatten(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    const int64_t given = bth_attribute_integer(in->node, "axis", 1);
    size_t axis = x->rank;

    if (given != x->rank)
        BTH_TRY(bth_axis(given, x->rank, &axis, in->error));
    in->results[0] = (struct berth_type){
        .dtype = x->dtype,
        .rank = 2,
        .dims = {bth_type_span(x, 0, axis), bth_type_span(x, axis, x->rank)},
    };
    return BERTH_OK;
}

enum berth_status bth_infer_reshape(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    const bool zero_copies = !bth_attribute_integer(in->node, "allowzero", 0);
    struct berth_type asked = {.dtype = x->dtype};
    struct berth_type *result = &in->results[0];
    size_t free_axis = BERTH_NONE;

    BTH_TRY(bth_dims_from(bth_attribute(in->node, "shape"), &asked, in->error));
    *result = asked;
    for (size_t i = 0; i < result->rank; i++) {
        if (result->dims[i] == 0 && zero_copies && i < x->rank) {
            result->dims[i] = x->dims[i];
        } else if (result->dims[i] == -1) {
            if (free_axis != BERTH_NONE)
                return BTH_BAD(in->error, "the shape has -1 twice");
            free_axis = i;
            result->dims[i] = 1;
        }
    }
    BTH_TRY(bth_check_result(in));

    const int64_t count = bth_type_count(x);
    const int64_t known = bth_type_count(result);
    if (free_axis == BERTH_NONE ? known != count : known == 0 || count % known != 0)
        return BTH_BAD(in->error,
                       "mismatched shapes: the %" PRId64 " elements of %s do not make %s", count,
                       BTH_TYPE_TEXT(x), BTH_TYPE_TEXT(&asked));
    if (free_axis != BERTH_NONE)
        result->dims[free_axis] = count / known;
    return BERTH_OK;
}

enum berth_status bth_infer_squeeze(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    struct berth_type *result = &in->results[0];
    struct bth_axes axes;

    BTH_TRY(bth_axes(in, "axes", x->rank, 0, &axes));
    *result = (struct berth_type){.dtype = x->dtype};
    for (size_t i = 0; i < x->rank; i++) {
        if (axes.has[i] && x->dims[i] != 1)
            return BTH_BAD(in->error, "axis %zu of %s is not 1", i, BTH_TYPE_TEXT(x));
        if (axes.count ? !axes.has[i] : x->dims[i] != 1)
            result->dims[result->rank++] = x->dims[i];
    }
    return BERTH_OK;
}

enum berth_status bth_infer_unsqueeze(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    const size_t rank = x->rank + bth_attribute(in->node, "axes")->count;
    struct bth_axes axes;

    if (rank > BERTH_MAX_RANK)
        return BTH_BAD(in->error, "rank %zu is above the limit of %d", rank, BERTH_MAX_RANK);
    BTH_TRY(bth_axes(in, "axes", rank, 0, &axes));
    in->results[0] = (struct berth_type){.dtype = x->dtype, .rank = (uint32_t)rank};
    for (size_t i = 0, next = 0; i < rank; i++)
        in->results[0].dims[i] = axes.has[i] ? 1 : x->dims[next++];
    return BERTH_OK;
}
