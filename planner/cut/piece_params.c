/* A node's params, for a piece of its result. */
#include "planner/cut/piece.h"

#include "planner/cut/kinds.h"
#include "planner/cut/lookup.h"
#include "planner/cut/selection.h"
#include "planner/graph/moves.h"
#include "planner/graph/rules.h"

static void cut_window(const struct bth_node *node, const struct bth_box *result,
                       const struct berth_type *x, struct bth_window *w)
{
    if (w->groups > 1)
        w->groups = result->type.dims[1] / (w->out_channels / w->groups);
    w->batch = x->dims[0];
    w->in_channels = x->dims[1];
    w->out_channels = result->type.dims[1];
    for (size_t axis = 2; axis < x->rank; axis++) {
        const struct bth_band band = bth_band_of(node, result, axis);
        const size_t i = BTH_SPATIAL + axis - x->rank;

        w->pad_begin[i] = band.pad;
        w->pad_end[i] = band.end == w->in[i] ? w->pad_end[i] : 0;
        w->in[i] = x->dims[axis];
        w->out[i] = result->type.dims[axis];
    }
}

static void cut_pad(const struct bth_part *result, const struct berth_type *x, struct bth_pad *pad)
{
    pad->moves.count = 0;
    for (size_t axis = 0; axis < x->rank; axis++) {
        if (result->box.type.dims[axis] == result->whole->type.dims[axis])
            continue;
        pad->begin[axis] = BTH_MAX(pad->begin[axis] - result->box.start[axis], 0);
        pad->end[axis] = result->box.type.dims[axis] - x->dims[axis] - pad->begin[axis];
    }
}

static void cut_resize(const struct berth_type *x, struct bth_resize *resize)
{
    for (size_t axis = 0; axis < x->rank; axis++)
        if (!resize->axes[axis].changes)
            resize->axes[axis].in = resize->axes[axis].out = x->dims[axis];
}

/* A Gather keeps its indices, but runs by its move alone. */
static enum berth_status cut_selection(struct berth_graph *graph, const struct bth_node *node,
                                       const struct bth_box *result, struct bth_node *piece,
                                       struct berth_error *error)
{
    struct bth_lookup *lookup = NULL;
    struct bth_walk walk = {0};

    BTH_NEW(lookup, &graph->region, 1, error);
    BTH_NEW(lookup->moves.items, &graph->region, 1, error);
    lookup->moves.count = bth_selection_of(node, result, &(struct bth_box){0}, &walk);
    piece->params = node->op->infer == bth_infer_gather ? (const void *)lookup : &lookup->moves;
    return bth_move_follow(lookup->moves.items, &walk, &graph->region, error);
}

static enum berth_status cut_groups(struct berth_graph *graph, const struct bth_node *node,
                                    const struct bth_box *result, struct bth_node *piece,
                                    struct berth_error *error)
{
    const struct berth_attribute *whole = bth_attribute(node, "num_groups");
    int64_t *groups = NULL;

    BTH_NEW(groups, &graph->region, 1, error);
    *groups = result->type.dims[1] / bth_channels_in_group(node);
    BTH_KEEP(
        piece->attributes,
        bth_region_copy(&graph->region, node->attributes, node->attribute_count, sizeof *whole),
        error);
    piece->attributes[whole - node->attributes] = (struct berth_attribute){whole->name, 1, groups};
    return BERTH_OK;
}

/* The attributes of the others do not speak of their shapes, so their rules can run again. */
enum berth_status bth_piece_params(struct berth_graph *graph, const struct bth_node *node,
                                   const struct bth_part *result, struct bth_node *piece,
                                   struct berth_error *error)
{
    const size_t size = bth_has_window(node)               ? sizeof(struct bth_window)
                        : node->op->infer == bth_infer_pad ? sizeof(struct bth_pad)
                        : bth_is_resize(node)              ? sizeof(struct bth_resize)
                                                           : 0;
    struct berth_type type = {0};
    void *params = NULL;

    if (bth_part_is_all(result) || bth_node_is_view(node) || node->op->traits & BTH_ELEMENTWISE)
        return BERTH_OK;
    if (bth_is_selection(node))
        return cut_selection(graph, node, &result->box, piece, error);
    if (node->op->infer == bth_infer_group_norm && bth_attribute(node, "num_groups"))
        BTH_TRY(cut_groups(graph, node, &result->box, piece, error));
    if (size == 0) {
        const struct bth_inference in = {graph, piece, &type, error};

        BTH_TRY(bth_is_lookup(node) ? bth_lookup_infer(&in) : node->op->infer(&in));
        return berth_type_equal(&type, &result->box.type)
                   ? BERTH_OK
                   : BTH_FAIL(error, BERTH_INVALID_PLAN, "%s cannot make only %s of \"%s\"",
                              node->op->name, BTH_TYPE_TEXT(&result->box.type),
                              result->whole->name);
    }
    BTH_KEEP(params, bth_region_copy(&graph->region, node->params, 1, size), error);
    piece->params = params;
    if (bth_has_window(node))
        cut_window(node, &result->box, &piece->inputs[0]->type, params);
    else if (bth_is_resize(node))
        cut_resize(&piece->inputs[0]->type, params);
    else
        cut_pad(result, &piece->inputs[0]->type, params);
    return BERTH_OK;
}
