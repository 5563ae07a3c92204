/* Pieces of the gathers whose indices may name any element along one axis. */
#ifndef BTH_CUT_LOOKUP_H
#define BTH_CUT_LOOKUP_H

#include "planner/cut/box.h"

/* Gather, unless it is a slice, and GatherElements. */
bool bth_is_lookup(const struct bth_node *node);

/* What `result` needs of the operand: of the data, all along that axis. */
struct bth_box bth_lookup_box(const struct bth_node *node, size_t slot,
                              const struct bth_box *result);

/* Runs the rule for a piece, whose indices count as unknown. */
enum berth_status bth_lookup_infer(const struct bth_inference *in);

#endif
