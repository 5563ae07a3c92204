/* Pieces of operators that select or repeat elements axis by axis: Slice, Expand, and a Gather of
 * evenly spaced constants. */
#ifndef BTH_CUT_SELECTION_H
#define BTH_CUT_SELECTION_H

#include "planner/cut/box.h"

/* The box of the first operand that a box of the result draws on, and the copy from the one to the
 * other. False if the node is no such selection. */
bool bth_selection_of(const struct bth_node *node, const struct bth_box *result,
                      struct bth_box *out_box, struct bth_walk *out_walk);

#endif
