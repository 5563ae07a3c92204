/* A segment is a run of steps that is computed tile by tile of its last result. Its other results
 * exist only as the parts that one tile needs. */
#ifndef BTH_STREAM_TILE_H
#define BTH_STREAM_TILE_H

#include "planner/cut/piece.h"
#include "planner/passes/passes.h"

#define BTH_SEGMENT_STEPS 10
#define BTH_MAX_NEEDS (BTH_MAX_CUT_OPERANDS + 64)

/* Tiles along up to two axes. Those along the second follow each other. */
struct bth_grid {
    size_t axes[2];
    int64_t lengths[2];
    int64_t counts[2];
};

struct bth_segment {
    size_t first;
    size_t last;
    struct bth_grid grid;
    int64_t term_parts; /* the first step adds up its terms in so many parts */
};

static inline int64_t bth_tile_count(const struct bth_grid *grid)
{
    return grid->counts[0] * grid->counts[1];
}

static inline struct bth_segment bth_whole_step(size_t step)
{
    return (struct bth_segment){step, step, {.counts = {1, 1}}, 1};
}

static inline bool bth_runs_whole(const struct bth_segment *segment)
{
    return bth_tile_count(&segment->grid) == 1 && segment->term_parts == 1;
}

/* The grids worth trying for a type, by rising number of tiles, from the one with a single tile. */
struct bth_grids {
    const struct berth_type *type;
    size_t axes[BERTH_MAX_RANK];
    size_t axis_count;
    int64_t max_tiles;
    int64_t total; /* the next has about so many tiles */
    int64_t outer;
    size_t pair;
};

struct bth_grids bth_grids_of(const struct berth_type *type, int64_t max_tiles);
bool bth_grids_next(struct bth_grids *grids, struct bth_grid *out_grid);

/* The first step of the longest segment that can end with `last`; BERTH_NONE if none can. */
size_t bth_segment_reach(const struct bth_schedule *schedule, size_t last);

/* How many terms the step can add up in parts. */
int64_t bth_step_terms(const struct bth_node *step);

/* What a step reads for one tile. */
struct bth_need {
    const struct bth_tensor *tensor;
    struct bth_box box;
    size_t step;
};

/* One tile, followed back through the steps [first, last]. Arrays of steps start with the last. */
struct bth_trace {
    size_t first;
    size_t last;
    struct bth_part parts[BTH_SEGMENT_STEPS]; /* what each makes; with no whole, nothing */
    double work[BTH_SEGMENT_STEPS];
    size_t need_count;
    struct bth_need needs[BTH_MAX_NEEDS];
};

/* These return false if a step cannot make only that much. */
bool bth_trace_start(struct bth_trace *trace, const struct bth_schedule *schedule, size_t last,
                     const struct bth_part *result);
bool bth_trace_extend(struct bth_trace *trace, const struct bth_schedule *schedule);
bool bth_trace_tile(struct bth_trace *trace, const struct bth_schedule *schedule,
                    const struct bth_segment *segment, int64_t tile);

/* Whether a step of the trace makes the tensor. */
bool bth_trace_makes(const struct bth_trace *trace, const struct bth_schedule *schedule,
                     const struct bth_tensor *tensor);

#endif
