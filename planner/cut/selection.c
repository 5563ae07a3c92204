#include "planner/cut/selection.h"

#include "planner/graph/site.h"

/* Where the node's result would lie in its operand, as a view. */
static bool view_of(const struct bth_node *node, struct bth_layout *out_layout)
{
    const struct berth_type *y = &node->outputs[0]->type;
    const struct bth_moves *moves = bth_node_moves(node);

    if (!moves || moves->count != 1 || moves->items->input != 0)
        return false;
    const struct bth_layout plain = bth_layout_plain(y);
    const struct bth_trail order = bth_trail_of(y, &plain);
    const struct bth_trail from = bth_trail_of_move(moves->items, 0);
    const struct bth_trail to = bth_trail_of_move(moves->items, 1);
    return bth_trails_equal(&order, &to) && bth_trail_layout(&from, y, out_layout);
}

bool bth_selection_of(const struct bth_node *node, const struct bth_box *result,
                      struct bth_box *out_box, struct bth_walk *out_walk)
{
    const struct berth_type *x = &node->inputs[0]->type;
    const struct berth_type *y = &node->outputs[0]->type;
    const struct bth_layout plain = bth_layout_plain(x);
    size_t owns[BERTH_MAX_RANK] = {0};   /* the operand's axis for each of the result's... */
    int64_t steps[BERTH_MAX_RANK] = {0}; /* ...and how far it goes along that */
    bool taken[BERTH_MAX_RANK] = {false};
    struct bth_layout view;

    if (!view_of(node, &view))
        return false;
    out_box->type = *x;
    for (size_t own = 0; own < x->rank; own++) {
        out_box->start[own] = view.offset / plain.strides[own] % x->dims[own];
        out_box->type.dims[own] = 1;
    }
    for (size_t axis = 0; axis < y->rank; axis++) {
        size_t own = 0;

        if (y->dims[axis] == 1 || view.strides[axis] == 0)
            continue;
        while (own + 1 < x->rank && plain.strides[own] > view.strides[axis])
            own++;
        owns[axis] = own;
        steps[axis] = view.strides[axis] / plain.strides[own];
        if (taken[own] || view.strides[axis] % plain.strides[own] != 0 ||
            y->dims[axis] - 1 > (x->dims[own] - 1 - out_box->start[own]) / steps[axis])
            return false;
        taken[own] = true;
        out_box->start[own] += result->start[axis] * steps[axis];
        out_box->type.dims[own] = (result->type.dims[axis] - 1) * steps[axis] + 1;
    }
    out_walk->rank = 0;
    for (size_t axis = 0; axis < y->rank; axis++)
        bth_walk_add(out_walk,
                     (struct bth_loop){
                         result->type.dims[axis],
                         {steps[axis] * bth_type_span(&out_box->type,
                                                      BTH_MIN(owns[axis] + 1, x->rank), x->rank),
                          bth_type_span(&result->type, axis + 1, y->rank)}});
    return true;
}
