/* The shape rules and folds that the operator table names, and the helpers that they share. */
#ifndef BTH_GRAPH_RULES_H
#define BTH_GRAPH_RULES_H

#include "base/checked.h"
#include "planner/graph/op.h"
#include "planner/graph/params.h"

/* rule_elementwise.c */
enum berth_status bth_infer_broadcast(const struct bth_inference *in);
enum berth_status bth_infer_onto_first(const struct bth_inference *in);
enum berth_status bth_infer_comparison(const struct bth_inference *in);
enum berth_status bth_infer_where(const struct bth_inference *in);
enum berth_status bth_infer_mod(const struct bth_inference *in);
enum berth_status bth_infer_gelu(const struct bth_inference *in);
enum berth_status bth_infer_shift(const struct bth_inference *in);
enum berth_status bth_infer_cast(const struct bth_inference *in);
enum berth_status bth_infer_batch_norm(const struct bth_inference *in);

/* fold_arithmetic.c */
enum berth_status bth_fold_arithmetic(const struct bth_folding *fold);
enum berth_status bth_fold_cast(const struct bth_folding *fold);
enum berth_status bth_fold_mean(const struct bth_folding *fold);

/* fold_function.c */
enum berth_status bth_fold_function(const struct bth_folding *fold);

/* rule_view.c */
enum berth_status bth_infer_same(const struct bth_inference *in);
enum berth_status bth_infer_dropout(const struct bth_inference *in);
enum berth_status bth_infer_flatten(const struct bth_inference *in);
enum berth_status bth_infer_reshape(const struct bth_inference *in);
enum berth_status bth_infer_squeeze(const struct bth_inference *in);
enum berth_status bth_infer_unsqueeze(const struct bth_inference *in);

/* rule_move.c */
enum berth_status bth_infer_concat(const struct bth_inference *in);
enum berth_status bth_infer_split(const struct bth_inference *in);
enum berth_status bth_infer_slice(const struct bth_inference *in);
enum berth_status bth_infer_set_slice(const struct bth_inference *in);
enum berth_status bth_infer_transpose(const struct bth_inference *in);
enum berth_status bth_infer_expand(const struct bth_inference *in);
enum berth_status bth_infer_constant_of_shape(const struct bth_inference *in);
enum berth_status bth_infer_tile(const struct bth_inference *in);
enum berth_status bth_infer_depth_to_space(const struct bth_inference *in);
enum berth_status bth_infer_space_to_depth(const struct bth_inference *in);
enum berth_status bth_fold_moves(const struct bth_folding *fold);

/* rule_index.c */
enum berth_status bth_infer_range(const struct bth_inference *in);
enum berth_status bth_infer_shape(const struct bth_inference *in);
enum berth_status bth_infer_size(const struct bth_inference *in);
enum berth_status bth_infer_non_zero(const struct bth_inference *in);
enum berth_status bth_infer_trilu(const struct bth_inference *in);
enum berth_status bth_fold_range(const struct bth_folding *fold);
enum berth_status bth_fold_shape(const struct bth_folding *fold);
enum berth_status bth_fold_size(const struct bth_folding *fold);
enum berth_status bth_fold_non_zero(const struct bth_folding *fold);
enum berth_status bth_fold_trilu(const struct bth_folding *fold);

/* rule_lookup.c */
enum berth_status bth_infer_gather(const struct bth_inference *in);
enum berth_status bth_infer_gather_elements(const struct bth_inference *in);
enum berth_status bth_infer_gather_nd(const struct bth_inference *in);
enum berth_status bth_infer_scatter_elements(const struct bth_inference *in);
enum berth_status bth_infer_scatter_nd(const struct bth_inference *in);
enum berth_status bth_fold_gather(const struct bth_folding *fold);
enum berth_status bth_fold_scatter(const struct bth_folding *fold);

/* rule_window.c */
enum berth_status bth_infer_conv(const struct bth_inference *in);
enum berth_status bth_infer_conv_transpose(const struct bth_inference *in);
enum berth_status bth_infer_pool(const struct bth_inference *in);
enum berth_status bth_infer_lp_pool(const struct bth_inference *in);
enum berth_status bth_infer_pool_indices(const struct bth_inference *in);

/* rule_matmul.c */
enum berth_status bth_infer_matmul(const struct bth_inference *in);
enum berth_status bth_infer_gemm(const struct bth_inference *in);
enum berth_status bth_fold_matmul(const struct bth_folding *fold);

/* rule_reduce.c */
enum berth_status bth_infer_reduce(const struct bth_inference *in);
enum berth_status bth_infer_global_pool(const struct bth_inference *in);
enum berth_status bth_infer_softmax(const struct bth_inference *in);
enum berth_status bth_infer_cum_sum(const struct bth_inference *in);
enum berth_status bth_infer_lp_norm(const struct bth_inference *in);
enum berth_status bth_infer_arg(const struct bth_inference *in);
enum berth_status bth_infer_top_k(const struct bth_inference *in);

/* fold_reduce.c */
enum berth_status bth_fold_reduce(const struct bth_folding *fold);
enum berth_status bth_fold_cum_sum(const struct bth_folding *fold);
enum berth_status bth_fold_arg(const struct bth_folding *fold);
enum berth_status bth_fold_top_k(const struct bth_folding *fold);

/* rule_norm.c */
enum berth_status bth_infer_layer_norm(const struct bth_inference *in);
enum berth_status bth_infer_group_norm(const struct bth_inference *in);
enum berth_status bth_infer_lrn(const struct bth_inference *in);

/* rule_resample.c */
enum berth_status bth_infer_pad(const struct bth_inference *in);
enum berth_status bth_infer_resize(const struct bth_inference *in);
enum berth_status bth_infer_upsample(const struct bth_inference *in);
enum berth_status bth_infer_grid_sample(const struct bth_inference *in);

/* fold_resample.c */
enum berth_status bth_fold_pad(const struct bth_folding *fold);
enum berth_status bth_fold_resize(const struct bth_folding *fold);

/* ---- rules.c ---- */

static inline const struct berth_type *bth_operand(const struct bth_inference *in, size_t index)
{
    return &in->node->inputs[index]->type;
}

/* Gives the node zeroed params, and points `pointer` at them. */
#define BTH_PARAMS(pointer, in)                                                                    \
    do {                                                                                           \
        BTH_NEW(pointer, &(in)->graph->region, 1, (in)->error);                                    \
        (in)->node->params = (pointer);                                                            \
    } while (0)

#define BTH_OVERFLOW(in) BTH_BAD((in)->error, "the size of the result overflows")

/* A position among `rank` axes; a negative one counts from the end. */
enum berth_status bth_axis(int64_t axis, size_t rank, size_t *out_axis, struct berth_error *error);

struct bth_axes {
    size_t count;
    size_t order[BERTH_MAX_RANK]; /* as they were given */
    bool has[BERTH_MAX_RANK];
};

/* The distinct axes in the attribute `name`; without it, the first `fallback` axes. */
enum berth_status bth_axes(const struct bth_inference *in, const char *name, size_t rank,
                           size_t fallback, struct bth_axes *out_axes);

/* Makes a list of integers the dims of `type`. */
enum berth_status bth_dims_from(const struct berth_attribute *list, struct berth_type *type,
                                struct berth_error *error);

/* Widens the dims of `result` so that `operand` broadcasts to them. False if it cannot. */
bool bth_broadcast(struct berth_type *result, const struct berth_type *operand);

/* Fails unless the attribute is absent or has `count` values. */
enum berth_status bth_expect_count(const struct bth_inference *in, const char *name, size_t count);

/* Checks the first result's size, after which a rule may compute its strides. */
enum berth_status bth_check_result(const struct bth_inference *in);

#endif
