#include "planner/cut/lookup.h"

#include "planner/graph/rules.h"

bool bth_is_lookup(const struct bth_node *node)
{
    return node->op->infer == bth_infer_gather_elements ||
           (node->op->infer == bth_infer_gather && !bth_node_moves(node));
}

struct bth_box bth_lookup_box(const struct bth_node *node, size_t slot,
                              const struct bth_box *result)
{
    const int64_t rank = node->inputs[0]->type.rank;
    const size_t chosen = (size_t)((bth_attribute_integer(node, "axis", 0) + rank) % rank);
    const bool by_slices = node->op->infer == bth_infer_gather;
    struct bth_box box = bth_box_all(node->inputs[slot]);

    for (size_t own = 0; own < box.type.rank; own++) {
        size_t axis = own;

        if (slot == 0 && own == chosen)
            continue;
        if (by_slices && slot == 1)
            axis += chosen;
        else if (by_slices && own > chosen)
            axis = own - 1 + node->inputs[1]->type.rank;
        box.start[own] = result->start[axis];
        box.type.dims[own] = result->type.dims[axis];
    }
    return box;
}

enum berth_status bth_lookup_infer(const struct bth_inference *in)
{
    struct bth_tensor **indices = &in->node->inputs[1];
    struct bth_tensor *given = *indices;
    struct bth_tensor unknown = {given->name, given->index, BERTH_TENSOR_ACTIVATION, given->type,
                                 given->size};

    *indices = &unknown;
    const enum berth_status status = in->node->op->infer(in);
    *indices = given;
    return status;
}
