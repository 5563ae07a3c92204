#include "planner/graph/moves.h"

#include "planner/graph/rules.h"
#include "planner/graph/site.h"

#include <string.h>

enum berth_status bth_move_follow(struct bth_move *move, const struct bth_walk *walk,
                                  struct bth_region *region, struct berth_error *error)
{
    struct bth_loop *loops = NULL;

    BTH_NEW(loops, region, walk->rank, error);
    move->loops = memcpy(loops, walk->loops, walk->rank * sizeof *loops);
    move->rank = walk->rank;
    move->count = bth_walk_count(walk);
    return BERTH_OK;
}

struct bth_walk bth_move_walk(const struct bth_move *move)
{
    struct bth_walk walk;

    for (walk.rank = 0; walk.rank < move->rank; walk.rank++)
        walk.loops[walk.rank] = move->loops[walk.rank];
    return walk;
}

const struct bth_moves *bth_node_moves(const struct bth_node *node)
{
    const struct bth_moves *moves = NULL;

    if (node->op->fold == bth_fold_moves)
        return node->params;
    if (node->op->infer == bth_infer_gather)
        moves = &((const struct bth_lookup *)node->params)->moves;
    if (node->op->infer == bth_infer_pad)
        moves = &((const struct bth_pad *)node->params)->moves;
    return moves && moves->count > 0 ? moves : NULL;
}

/* Two trails of few loops can always be followed. One of many can be only if it is the move's own,
 * and then the other must be too. */
static bool follows(const struct bth_move *move, size_t side, const struct berth_type *type,
                    const struct bth_layout *layout)
{
    struct bth_trail trail;

    return move->count == 0 || (move->rank <= BTH_MAX_TRAIL_RANK &&
                                bth_move_trail(move, side, type, layout->strides, &trail) &&
                                trail.walk.rank <= BTH_MAX_TRAIL_RANK);
}

bool bth_moves_follow(const struct bth_node *node, size_t side, size_t slot,
                      const struct bth_layout *layout)
{
    const struct berth_type *type = &(side == 0 ? node->inputs : node->outputs)[slot]->type;
    struct bth_move_room room;
    const struct bth_moves moves = bth_copies_of(node, &room);

    if (moves.count == 0)
        return false;
    /* Where each part has a move, they are in order. */
    if (slot < moves.count && (side == 0 ? node->input_count : node->output_count) == moves.count)
        return follows(&moves.items[slot], side, type, layout);
    for (const struct bth_move *move = moves.items; move < moves.items + moves.count; move++)
        if ((side == 0 ? move->input : move->output) == slot && !follows(move, side, type, layout))
            return false;
    return true;
}

bool bth_trails_zip(const struct bth_trail *from, const struct bth_trail *to,
                    struct bth_walk *out_walk)
{
    struct bth_walk rest[2] = {from->walk, to->walk};
    struct bth_loop loops[2] = {{.count = 1}, {.count = 1}};
    struct bth_loop zipped[BTH_WALK_RANK];
    size_t count = 0;

    for (;; count++) {
        for (size_t i = 0; i < 2; i++)
            loops[i] = loops[i].count == 1 ? bth_walk_pop(&rest[i]) : loops[i];
        const int64_t common = BTH_MIN(loops[0].count, loops[1].count);
        if (common == 1)
            break;
        if (count == BTH_COUNT(zipped) || loops[0].count % common != 0 ||
            loops[1].count % common != 0)
            return false;
        zipped[count] = (struct bth_loop){common, {loops[0].strides[0], loops[1].strides[0]}};
        for (size_t i = 0; i < 2; i++) {
            loops[i].count /= common;
            loops[i].strides[0] *= loops[i].count > 1 ? common : 0;
        }
    }
    out_walk->rank = 0;
    while (count > 0)
        bth_walk_add(out_walk, zipped[--count]);
    return true;
}
