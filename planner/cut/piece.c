#include "planner/cut/piece.h"

#include "planner/cut/kinds.h"
#include "planner/cut/lookup.h"
#include "planner/cut/selection.h"
#include "planner/graph/group.h"
#include "planner/graph/rules.h"

/* One operand's box, being worked out. It starts as all of the operand. */
struct question {
    const struct bth_node *node;
    size_t slot;
    const struct bth_box *result;
    const struct berth_type *whole; /* of the result */
    struct bth_terms terms;
    struct bth_box *box;
};

struct bth_members bth_members_of(const struct bth_node *const *step)
{
    const struct bth_group *group = (*step)->params;

    return (*step)->op == &bth_op_fused ? (struct bth_members){group->members, group->count}
                                        : (struct bth_members){step, 1};
}

bool bth_part_is_all(const struct bth_part *part)
{
    return part->terms.end == 0 && bth_box_size(&part->box) == part->whole->size;
}

static bool is_product(const struct bth_node *node)
{
    return node->op->infer == bth_infer_matmul || node->op->infer == bth_infer_gemm;
}

bool bth_multiplies(const struct bth_node *node)
{
    return is_product(node) || bth_is_convolution(node);
}

/* Partial sums are rounded to the result's type, so only wide ones are taken in parts. */
int64_t bth_term_count(const struct bth_node *node)
{
    const struct bth_window *window = node->params;

    if (bth_dtype_size(node->outputs[0]->type.dtype) < sizeof(float))
        return 0;
    if (is_product(node))
        return ((const struct bth_matmul *)node->params)->k;
    return node->op->infer == bth_infer_conv && window->groups == 1 ? window->in_channels : 0;
}

double bth_work_per_element(const struct bth_node *node)
{
    if (is_product(node))
        return (double)((const struct bth_matmul *)node->params)->k;
    if (!bth_is_convolution(node))
        return 1;
    const struct bth_window *w = node->params;
    return (double)bth_type_count(&node->inputs[1]->type) / (double)BTH_MAX(w->out_channels, 1);
}

static bool is_cut(const struct question *q, size_t axis)
{
    return q->result->type.dims[axis] < q->whole->dims[axis];
}

static void set_range(struct bth_box *box, size_t axis, int64_t start, int64_t end)
{
    box->start[axis] = start;
    box->type.dims[axis] = BTH_MAX(end - start, 0);
}

/* The operand's axis `own` has the range of the result's `axis`, unless it is broadcast. */
static void follow(const struct question *q, size_t own, size_t axis)
{
    if (q->box->type.dims[own] == q->whole->dims[axis])
        set_range(q->box, own, q->result->start[axis],
                  q->result->start[axis] + q->result->type.dims[axis]);
}

/* An operand may have more axes than the result, as Clip's bounds may: those have length 1. */
static bool broadcast(const struct question *q)
{
    for (size_t back = BTH_MIN(q->box->type.rank, q->whole->rank); back > 0; back--)
        follow(q, q->box->type.rank - back, q->whole->rank - back);
    return true;
}

static bool leave_out(const struct question *q)
{
    q->box->type = (struct berth_type){q->box->type.dtype, 1};
    return true;
}

/* The length of the operand's axis `own` is a multiple or a divisor of the result's `axis`. */
static bool scale_range(const struct question *q, size_t own, size_t axis)
{
    const int64_t length = q->node->inputs[0]->type.dims[own];
    const int64_t start = q->result->start[axis];
    const int64_t end = start + q->result->type.dims[axis];
    const int64_t dim = q->whole->dims[axis];
    const int64_t finer = BTH_MAX(length / dim, 1);
    const int64_t coarser = BTH_MAX(dim / length, 1);

    set_range(q->box, own, start * finer / coarser, end * finer / coarser);
    return length * coarser == dim * finer && start % coarser == 0 && end % coarser == 0;
}

/* A range of an axis is a range of the operand's axis that has as much in front of it. */
static bool through_reshape(const struct question *q, size_t axis)
{
    const struct berth_type *x = &q->node->inputs[0]->type;
    const int64_t before = bth_type_span(q->whole, 0, axis);

    for (size_t own = 0; own < x->rank; own++)
        if (x->dims[own] != 1 && bth_type_span(x, 0, own) == before)
            return scale_range(q, own, axis);
    return false;
}

static bool box_of_view(const struct question *q)
{
    for (size_t axis = 0; axis < q->whole->rank; axis++)
        if (is_cut(q, axis) && !through_reshape(q, axis))
            return false;
    return true;
}

/* A factor that is a vector has only the terms, and gives the result no axis. */
static bool box_of_product(const struct question *q)
{
    if (q->slot == 2)
        return q->terms.first > 0 ? leave_out(q) : broadcast(q);
    const size_t rank = q->box->type.rank;
    const bool flipped = bth_attribute_integer(q->node, q->slot ? "transB" : "transA", 0) != 0;
    const size_t inner = rank == 1 || (q->slot == 0) != flipped ? rank - 1 : rank - 2;
    const bool has_rows = q->node->inputs[0]->type.rank > 1;
    const bool has_columns = q->node->inputs[1]->type.rank > 1;
    const size_t batch = q->whole->rank - has_rows - has_columns;

    if (rank > 1)
        follow(q, 2 * rank - 3 - inner, q->slot == 0 ? batch : batch + has_rows);
    if (q->terms.end > 0)
        set_range(q->box, inner, q->terms.first, q->terms.end);
    for (size_t own = 0; own + 2 < rank; own++)
        follow(q, own, own + batch + 2 - rank);
    return true;
}

static bool box_of_window(const struct question *q)
{
    const struct bth_window *w = q->node->params;
    const bool transposed = q->node->op->infer == bth_infer_conv_transpose;
    const int64_t groups = bth_is_convolution(q->node) ? w->groups : w->out_channels;
    const int64_t each = w->out_channels / groups;
    const int64_t first = q->result->start[1];
    const int64_t end = first + q->result->type.dims[1];

    if (groups > 1 && (first % each != 0 || end % each != 0))
        return false;
    if (q->slot == 2 && q->terms.first > 0)
        return leave_out(q);
    if (q->slot < 2 && q->terms.end > 0)
        set_range(q->box, 1, q->terms.first, q->terms.end);
    if (groups > 1 && q->slot <= transposed)
        set_range(q->box, 1 - q->slot, first / each * (w->in_channels / groups),
                  end / each * (w->in_channels / groups));
    else if (q->slot > 0)
        follow(q, q->slot == 1 && transposed, 1);
    if (q->slot > 0)
        return true;
    follow(q, 0, 0);
    for (size_t axis = 2; axis < q->whole->rank; axis++) {
        const struct bth_band band = bth_band_of(q->node, q->result, axis);

        set_range(q->box, axis, band.start, band.end);
        if (band.start >= band.end || (band.pad < 0 && is_cut(q, axis)))
            return false;
    }
    return true;
}

static bool is_reduced(const struct bth_node *node, size_t axis)
{
    const struct berth_type *x = &node->inputs[0]->type;
    const struct bth_walk *walk = &((const struct bth_reduction *)node->params)->reduced;
    const int64_t stride = bth_type_span(x, axis + 1, x->rank);

    for (const struct bth_loop *loop = walk->loops; loop < walk->loops + walk->rank; loop++)
        if (loop->strides[0] < stride * x->dims[axis] && stride < loop->strides[0] * loop->count)
            return true;
    return false;
}

/* A reduction's result has the operand's other axes, in order. That of a norm has them all. */
static bool box_of_reduction(const struct question *q, bool keeps_all)
{
    const struct berth_type *x = &q->node->inputs[0]->type;
    size_t axis = 0;

    if (q->slot > 0)
        return broadcast(q);
    for (size_t own = 0; own < x->rank; own++) {
        if (x->dims[own] == 1 || (!keeps_all && is_reduced(q->node, own)))
            continue;
        while (q->whole->dims[axis] == 1)
            axis++;
        if (is_cut(q, axis) && is_reduced(q->node, own))
            return false;
        follow(q, own, axis++);
    }
    return true;
}

static bool keeps_axes(const struct question *q, size_t first, size_t end)
{
    for (size_t axis = first; axis < end; axis++)
        if (is_cut(q, axis))
            return false;
    return true;
}

/* The operands after the first have a value for each channel. */
static bool box_by_channel(const struct question *q)
{
    if (q->slot == 0)
        return broadcast(q);
    if (q->whole->rank < 2 || q->box->type.rank != 1)
        return false;
    follow(q, 0, 1);
    return true;
}

/* Its scale and bias have a value for each channel, or for each group. */
static bool box_of_group_norm(const struct question *q)
{
    const int64_t each = bth_channels_in_group(q->node);
    const int64_t first = q->result->start[1];
    const int64_t end = first + q->result->type.dims[1];

    if (!keeps_axes(q, 2, q->whole->rank) || first % each != 0 || end % each != 0)
        return false;
    if (q->slot == 0 || q->box->type.dims[0] == q->whole->dims[1])
        return box_by_channel(q);
    set_range(q->box, 0, first / each, end / each);
    return true;
}

/* Any position may read all of its channel. */
static bool box_of_grid_sample(const struct question *q)
{
    follow(q, 0, 0);
    if (q->slot == 0)
        follow(q, 1, 1);
    for (size_t axis = 2; q->slot == 1 && axis < q->whole->rank; axis++)
        follow(q, axis - 1, axis);
    return true;
}

static bool box_of_transpose(const struct question *q)
{
    const struct berth_attribute *perm = bth_attribute(q->node, "perm");
    const int64_t rank = q->whole->rank;

    for (int64_t axis = 0; axis < rank; axis++)
        follow(q,
               (size_t)(perm && perm->count > 0 ? (perm->integers[axis] + rank) % rank
                                                : rank - 1 - axis),
               (size_t)axis);
    return true;
}

static bool box_of_concat(const struct question *q)
{
    const int64_t rank = q->whole->rank;
    const size_t axis = (size_t)((bth_attribute_integer(q->node, "axis", 0) + rank) % rank);
    const int64_t length = q->box->type.dims[axis];
    int64_t start = q->result->start[axis];

    for (size_t slot = 0; slot < q->slot; slot++)
        start -= q->node->inputs[slot]->type.dims[axis];
    broadcast(q);
    set_range(q->box, axis, BTH_MAX(start, 0), BTH_MIN(start + q->result->type.dims[axis], length));
    return true;
}

/* An axis that is padded can be cut only if the padding is a constant. */
static bool box_of_pad(const struct question *q)
{
    const struct bth_pad *pad = q->node->params;

    for (size_t axis = 0; q->slot == 0 && axis < q->whole->rank; axis++) {
        const int64_t start = q->result->start[axis] - pad->begin[axis];

        if (!is_cut(q, axis))
            continue;
        set_range(q->box, axis, BTH_MAX(start, 0),
                  BTH_MIN(start + q->result->type.dims[axis], q->box->type.dims[axis]));
        if (q->box->type.dims[axis] == 0 || pad->begin[axis] < 0 || pad->end[axis] < 0 ||
            (pad->mode != BTH_PAD_CONSTANT && (pad->begin[axis] > 0 || pad->end[axis] > 0)))
            return false;
    }
    return true;
}

static bool box_of_resize(const struct question *q)
{
    const struct bth_resize *resize = q->node->params;

    for (size_t axis = 0; axis < q->whole->rank; axis++)
        if (is_cut(q, axis) && resize->axes[axis].changes)
            return false;
    return broadcast(q);
}

/* DepthToSpace and SpaceToDepth are cut between images, and between blocks. */
static bool box_of_blocks(const struct question *q)
{
    for (size_t axis = 2; axis < q->whole->rank; axis++)
        if (!scale_range(q, axis, axis))
            return false;
    follow(q, 0, 0);
    return !is_cut(q, 1);
}

static bool box_of_tile(const struct question *q)
{
    for (size_t axis = 0; axis < q->whole->rank; axis++)
        if (is_cut(q, axis) && q->box->type.dims[axis] != q->whole->dims[axis])
            return false;
    return broadcast(q);
}

static bool find_box(const struct question *q)
{
    const struct bth_node *node = q->node;
    enum berth_status (*const rule)(const struct bth_inference *) = node->op->infer;

    if (bth_node_is_view(node))
        return node->op != &bth_op_assign && box_of_view(q);
    if (node->op->traits & BTH_ELEMENTWISE)
        return broadcast(q);
    if (is_product(node))
        return box_of_product(q);
    if (bth_has_window(node))
        return box_of_window(q);
    if (rule == bth_infer_reduce || rule == bth_infer_global_pool || rule == bth_infer_arg)
        return box_of_reduction(q, false);
    if (rule == bth_infer_softmax || rule == bth_infer_layer_norm || rule == bth_infer_lp_norm ||
        rule == bth_infer_cum_sum)
        return box_of_reduction(q, true);
    if (rule == bth_infer_batch_norm)
        return box_by_channel(q);
    if (rule == bth_infer_group_norm)
        return box_of_group_norm(q);
    if (rule == bth_infer_lrn)
        return keeps_axes(q, 1, 2) && broadcast(q);
    if (rule == bth_infer_trilu)
        return keeps_axes(q, q->whole->rank - 2, q->whole->rank) && broadcast(q);
    if (rule == bth_infer_grid_sample)
        return box_of_grid_sample(q);
    if (rule == bth_infer_transpose)
        return box_of_transpose(q);
    if (rule == bth_infer_concat)
        return box_of_concat(q);
    if (rule == bth_infer_depth_to_space || rule == bth_infer_space_to_depth)
        return box_of_blocks(q);
    if (rule == bth_infer_pad)
        return box_of_pad(q);
    if (rule == bth_infer_tile)
        return box_of_tile(q);
    if (bth_is_lookup(node)) {
        *q->box = bth_lookup_box(node, q->slot, q->result);
        return true;
    }
    if (bth_is_selection(node))
        return q->slot > 0 || bth_selection_of(node, q->result, q->box, &(struct bth_walk){0});
    return bth_is_resize(node) && box_of_resize(q);
}

bool bth_operand_box(const struct bth_node *node, size_t slot, const struct bth_part *result,
                     struct bth_box *out_box)
{
    const struct question q = {node,          slot,   &result->box, &result->whole->type,
                               result->terms, out_box};

    *out_box = bth_box_all(node->inputs[slot]);
    if (bth_part_is_all(result))
        return true;
    return node->output_count == 1 && node->inputs[0] &&
           node->input_count <= BTH_MAX_CUT_OPERANDS && node->inputs[slot]->size > 0 &&
           result->terms.end <= bth_term_count(node) && find_box(&q);
}

size_t bth_member_making(struct bth_members members, const struct bth_tensor *tensor)
{
    for (size_t i = 0; i < members.count; i++)
        if (members.items[i] == tensor->producer)
            return i;
    return BERTH_NONE;
}

bool bth_member_parts(struct bth_members members, const struct bth_part *result,
                      struct bth_part *out_parts)
{
    for (size_t i = 0; i < members.count; i++)
        out_parts[i].whole = NULL;
    out_parts[members.count - 1] = *result;
    for (size_t i = members.count; i-- > 0;) {
        const struct bth_node *node = members.items[i];

        if (!out_parts[i].whole || (node->input_count == 0 && !bth_part_is_all(&out_parts[i])))
            return false;
        for (size_t slot = 0; slot < node->input_count; slot++) {
            struct bth_part part = {node->inputs[slot]};

            if (!part.whole)
                continue;
            if (!bth_operand_box(node, slot, &out_parts[i], &part.box))
                return false;
            const size_t maker = bth_member_making(members, part.whole);
            if (maker == BERTH_NONE)
                continue;
            if (out_parts[maker].whole && !bth_boxes_equal(&out_parts[maker].box, &part.box))
                return false;
            out_parts[maker] = part;
        }
    }
    return members.count == 1 || result->terms.end == 0;
}
