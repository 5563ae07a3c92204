/* Nodes that only copy, between tensors of any layout. */
#ifndef BTH_GRAPH_MOVES_H
#define BTH_GRAPH_MOVES_H

#include "planner/graph/layout.h"
#include "planner/graph/params.h"

#define BTH_MAX_TRAIL_RANK 8

/* Gives the move a copy of the walk's loops. */
enum berth_status bth_move_follow(struct bth_move *move, const struct bth_walk *walk,
                                  struct bth_region *region, struct berth_error *error);

struct bth_walk bth_move_walk(const struct bth_move *move);

/* Whether the node is a view or has moves, and its kernel takes this layout for the operand
 * (`side` 0) or the result (1) in `slot`, whatever layouts it takes for the others. */
bool bth_moves_follow(const struct bth_node *node, size_t side, size_t slot,
                      const struct bth_layout *layout);

/* One walk along both trails, which are equally long. False if their loops do not divide. */
bool bth_trails_zip(const struct bth_trail *from, const struct bth_trail *to,
                    struct bth_walk *out_walk);

#endif
