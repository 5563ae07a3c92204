/* Pieces of operators: what a part of the result needs of each operand, and the node that computes
 * it. */
#ifndef BTH_CUT_PIECE_H
#define BTH_CUT_PIECE_H

#include "planner/cut/box.h"

#define BTH_MAX_CUT_OPERANDS 256 /* a node with more runs whole */

/* The nodes of the graph that a step runs. */
struct bth_members {
    const struct bth_node *const *items;
    size_t count;
};

/* `step` points at the step, and must last as long as the result. */
struct bth_members bth_members_of(const struct bth_node *const *step);

bool bth_part_is_all(const struct bth_part *part);

/* How many terms each element of the result adds up, if they can be taken in parts; otherwise 0. */
int64_t bth_term_count(const struct bth_node *node);

/* Whether it is a product or a convolution. */
bool bth_multiplies(const struct bth_node *node);

/* The multiplications for each element of the result; 1 for what is no product. */
double bth_work_per_element(const struct bth_node *node);

/* The same, for the whole of its first result. */
static inline double bth_node_work(const struct bth_node *node)
{
    return (double)bth_type_count(&node->outputs[0]->type) * bth_work_per_element(node);
}

/* False if the node cannot make only that part. The box is empty if the operand is not needed. */
bool bth_operand_box(const struct bth_node *node, size_t slot, const struct bth_part *result,
                     struct bth_box *out_box);

/* The member that makes the tensor, or BERTH_NONE. */
size_t bth_member_making(struct bth_members members, const struct bth_tensor *tensor);

/* What each member makes, if the last one makes `result`. False if they cannot. */
bool bth_member_parts(struct bth_members members, const struct bth_part *result,
                      struct bth_part *out_parts);

/* Gives `piece`, a copy of `node` with its operands and its result in place, the params for them.
 */
enum berth_status bth_piece_params(struct berth_graph *graph, const struct bth_node *node,
                                   const struct bth_part *result, struct bth_node *piece,
                                   struct berth_error *error);

#endif
