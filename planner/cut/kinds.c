#include "planner/cut/kinds.h"

#include "planner/cut/lookup.h"
#include "planner/cut/split.h"
#include "planner/graph/rules.h"

bool bth_is_convolution(const struct bth_node *node)
{
    return node->op->infer == bth_infer_conv || node->op->infer == bth_infer_conv_transpose;
}

bool bth_has_window(const struct bth_node *node)
{
    return bth_is_convolution(node) || node->op->infer == bth_infer_pool ||
           node->op->infer == bth_infer_lp_pool;
}

bool bth_is_resize(const struct bth_node *node)
{
    return node->op->infer == bth_infer_resize || node->op->infer == bth_infer_upsample;
}

bool bth_is_selection(const struct bth_node *node)
{
    return node->op->infer == bth_infer_slice || node->op->infer == bth_infer_expand ||
           node->op == &bth_op_split_off ||
           (node->op->infer == bth_infer_gather && !bth_is_lookup(node));
}

int64_t bth_channels_in_group(const struct bth_node *norm)
{
    const int64_t channels = norm->outputs[0]->type.dims[1];

    return channels / bth_attribute_integer(norm, "num_groups", channels);
}

struct bth_band bth_band_of(const struct bth_node *node, const struct bth_box *result, size_t axis)
{
    const struct bth_window *w = node->params;
    const size_t i = BTH_SPATIAL + axis - result->type.rank;
    const int64_t reach = (w->kernel[i] - 1) * w->dilation[i];
    const int64_t first = result->start[axis];
    const int64_t last = first + result->type.dims[axis] - 1;

    if (result->type.dims[axis] == w->out[i])
        return (struct bth_band){0, w->in[i], w->pad_begin[i]};
    if (node->op->infer == bth_infer_conv_transpose) {
        const int64_t from = first + w->pad_begin[i];
        const int64_t start = bth_ceil_div(BTH_MAX(from - reach, 0), w->stride[i]);

        return (struct bth_band){start,
                                 BTH_MIN((last + w->pad_begin[i]) / w->stride[i] + 1, w->in[i]),
                                 from - start * w->stride[i]};
    }
    const int64_t from = first * w->stride[i] - w->pad_begin[i];
    return (struct bth_band){BTH_MAX(from, 0),
                             BTH_MIN(last * w->stride[i] - w->pad_begin[i] + reach + 1, w->in[i]),
                             BTH_MAX(-from, 0)};
}
