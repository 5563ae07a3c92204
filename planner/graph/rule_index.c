/* Shapes and indices as values: Shape, Size, Range and Gather. */
#include "planner/graph/fold.h"
#include "planner/graph/rules.h"

#include <math.h>
#include <string.h>

#define MAX_CHECKED_BYTES 65536 /* of constant indices; planning reads no large weight */

static enum berth_status check_index(int64_t index, int64_t length, struct berth_error *error)
{
    if (index < -length || index >= length)
        return BTH_BAD(error, "index %" PRId64 " is out of range for an axis of %" PRId64, index,
                       length);
    return BERTH_OK;
}

/* Indices whose values are not at hand are clamped in the run. */
static enum berth_status check_known_indices(const struct bth_inference *in, int64_t length)
{
    const struct bth_tensor *indices = in->node->inputs[1];
    const void *values = NULL;

    if (indices->size > MAX_CHECKED_BYTES ||
        bth_constant_value(in->graph, indices, &values, NULL) != BERTH_OK)
        return BERTH_OK;
    for (int64_t i = 0; i < bth_type_count(&indices->type); i++)
        BTH_TRY(check_index(bth_load_integer(indices->type.dtype, values, i), length, in->error));
    return BERTH_OK;
}

enum berth_status bth_infer_gather(const struct bth_inference *in)
{
    const struct berth_type *x = bth_operand(in, 0);
    const struct berth_type *indices = bth_operand(in, 1);
    struct berth_type *result = &in->results[0];
    struct bth_gather *gather = NULL;
    size_t axis = 0;

    BTH_TRY(bth_axis(bth_attribute_integer(in->node, "axis", 0), x->rank, &axis, in->error));
    if (x->rank - 1 + indices->rank > BERTH_MAX_RANK)
        return BTH_BAD(in->error, "the result's rank is above the limit of %d", BERTH_MAX_RANK);
    if (x->dims[axis] == 0 && bth_type_count(indices) > 0)
        return BTH_BAD(in->error, "axis %zu of %s is empty", axis, BTH_TYPE_TEXT(x));
    *result = (struct berth_type){.dtype = x->dtype};
    for (size_t i = 0; i < x->rank; i++) {
        for (size_t j = 0; i == axis && j < indices->rank; j++)
            result->dims[result->rank++] = indices->dims[j];
        if (i != axis)
            result->dims[result->rank++] = x->dims[i];
    }
    BTH_PARAMS(gather, in);
    *gather = (struct bth_gather){bth_type_span(x, 0, axis), x->dims[axis],
                                  bth_type_span(x, axis + 1, x->rank)};
    return check_known_indices(in, gather->length);
}

enum berth_status bth_fold_gather(const struct bth_folding *fold)
{
    const struct bth_gather *gather = fold->node->params;
    const struct berth_type *indices = &fold->node->inputs[1]->type;
    const size_t row = (size_t)gather->inner * bth_dtype_size(fold->node->outputs[0]->type.dtype);
    const int64_t count = bth_type_count(indices);

    for (int64_t i = 0; i < gather->outer * count; i++) {
        const int64_t index = bth_load_integer(indices->dtype, fold->inputs[1], i % count);

        BTH_TRY(check_index(index, gather->length, fold->error));
        const int64_t from =
            i / count * gather->length + (index < 0 ? index + gather->length : index);
        memcpy((char *)fold->output + (size_t)i * row,
               (const char *)fold->inputs[0] + (size_t)from * row, row);
    }
    return BERTH_OK;
}

static enum berth_status range_length(const struct bth_inference *in, const void *const *values,
                                      int64_t *out_length)
{
    const enum berth_dtype dtype = bth_operand(in, 0)->dtype;
    bool overflow = false;

    if (bth_load_real(dtype, values[2], 0) == 0)
        return BTH_BAD(in->error, "delta is 0");
    if (bth_dtype_is(dtype, BTH_FLOAT)) {
        const double span = bth_load_real(dtype, values[1], 0) - bth_load_real(dtype, values[0], 0);
        const double length = ceil(span / bth_load_real(dtype, values[2], 0));

        overflow = !(length < 0x1p62);
        *out_length = overflow ? 0 : (int64_t)fmax(length, 0);
    } else {
        const int64_t delta = bth_load_integer(dtype, values[2], 0);
        const int64_t sign = delta < 0 ? -1 : 1;
        const int64_t span = bth_sub(bth_load_integer(dtype, values[1], 0),
                                     bth_load_integer(dtype, values[0], 0), &overflow);
        const int64_t distance = bth_mul(span, sign, &overflow);
        const int64_t step = bth_mul(delta, sign, &overflow);

        *out_length = distance > 0 && step > 0 ? bth_ceil_div(distance, step) : 0;
    }
    return overflow ? BTH_OVERFLOW(in) : BERTH_OK;
}

enum berth_status bth_infer_range(const struct bth_inference *in)
{
    const void *values[3];

    for (size_t i = 0; i < BTH_COUNT(values); i++) {
        if (bth_type_count(bth_operand(in, i)) != 1)
            return BTH_BAD(in->error, "\"%s\" is %s, not one element", in->node->inputs[i]->name,
                           BTH_TYPE_TEXT(bth_operand(in, i)));
        BTH_TRY(bth_constant_value(in->graph, in->node->inputs[i], &values[i], in->error));
    }
    in->results[0] = (struct berth_type){.dtype = bth_operand(in, 0)->dtype, .rank = 1};
    return range_length(in, values, &in->results[0].dims[0]);
}

enum berth_status bth_fold_range(const struct bth_folding *fold)
{
    const struct berth_type *type = &fold->node->outputs[0]->type;
    const enum berth_dtype dtype = type->dtype;

    for (int64_t i = 0; i < type->dims[0]; i++) {
        if (bth_dtype_is(dtype, BTH_FLOAT))
            bth_store_real(dtype, fold->output, i,
                           bth_load_real(dtype, fold->inputs[0], 0) +
                               (double)i * bth_load_real(dtype, fold->inputs[2], 0));
        else
            bth_store_integer(dtype, fold->output, i,
                              bth_load_integer(dtype, fold->inputs[0], 0) +
                                  i * bth_load_integer(dtype, fold->inputs[2], 0));
    }
    return BERTH_OK;
}

static int64_t shape_bound(const struct bth_node *node, const char *name, int64_t fallback)
{
    const int64_t rank = node->like->type.rank;
    const int64_t given = bth_attribute_integer(node, name, fallback);

    return BTH_MIN(BTH_MAX(given < 0 ? given + rank : given, 0), rank);
}

enum berth_status bth_infer_shape(const struct bth_inference *in)
{
    const int64_t length =
        shape_bound(in->node, "end", BERTH_MAX_RANK) - shape_bound(in->node, "start", 0);

    in->results[0] = (struct berth_type){BERTH_I64, 1, {BTH_MAX(length, 0)}};
    return BERTH_OK;
}

enum berth_status bth_fold_shape(const struct bth_folding *fold)
{
    const struct bth_node *node = fold->node;

    memcpy(fold->output, node->like->type.dims + shape_bound(node, "start", 0),
           node->outputs[0]->size);
    return BERTH_OK;
}

enum berth_status bth_infer_size(const struct bth_inference *in)
{
    in->results[0] = (struct berth_type){.dtype = BERTH_I64};
    return BERTH_OK;
}

enum berth_status bth_fold_size(const struct bth_folding *fold)
{
    bth_store_integer(BERTH_I64, fold->output, 0, bth_type_count(&fold->node->like->type));
    return BERTH_OK;
}
