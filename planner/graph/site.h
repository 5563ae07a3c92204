/* Tensors that lie in one buffer: which bytes they cover, and which of a step's copies are
 * needless. */
#ifndef BTH_GRAPH_SITE_H
#define BTH_GRAPH_SITE_H

#include "planner/graph/layout.h"
#include "planner/graph/op.h"

/* A tensor that is not empty, at a place. */
struct bth_site {
    const struct berth_type *type;
    int64_t at;             /* the byte of its first element */
    const int64_t *strides; /* in elements; NULL if it is plain */
};

/* From offset 0. */
struct bth_layout bth_site_layout(struct bth_site site);

/* The bytes from its first element to just past its last. */
int64_t bth_site_span(struct bth_site site);

/* The bytes of its elements, with those that an axis repeats counted once. */
int64_t bth_site_size(struct bth_site site);

/* Whether both have the same bytes in the same order. */
bool bth_sites_equal(struct bth_site a, struct bth_site b);

/* False only if they share no byte. */
bool bth_sites_meet(struct bth_site a, struct bth_site b);

/* Whether no byte serves two elements. */
bool bth_site_is_simple(struct bth_site site);

struct bth_move_room {
    struct bth_move move;
    struct bth_loop loop;
};

/* The copy of its first operand to its first result, in `room`. */
struct bth_move *bth_copy_of_view(const struct bth_node *node, struct bth_move_room *room);

/* The copies that a node consists of; none if it computes. A view is one copy. */
struct bth_moves bth_copies_of(const struct bth_node *node, struct bth_move_room *room);

/* Those of them among which are all that write this result. */
struct bth_moves bth_copies_into(const struct bth_node *node, size_t result,
                                 struct bth_move_room *room);

/* Whether some nodes of this operator consist of copies. */
bool bth_op_may_rearrange(const struct bth_op *op);

/* Whether each element that the move reads lies where the move would write it. */
bool bth_move_is_idle(const struct bth_move *move, struct bth_site from, struct bth_site to);

/* False only if the move, whose result lies at `to`, writes no byte of `other`. Ask bth_sites_meet
 * first, which may know better. */
bool bth_move_hits(const struct bth_move *move, struct bth_site to, struct bth_site other);

#endif
