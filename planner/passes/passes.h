/* From a graph to a plan: schedule, then aliases, then layout. Each pass takes the results of
 * those before it, and makes its own in `region`. Arrays go by the graph's tensor indices. */
#ifndef BTH_PASSES_PASSES_H
#define BTH_PASSES_PASSES_H

#include "planner/graph/op.h"
#include "planner/pack/effort.h"

/* The last step of a tensor that must outlive the run. */
#define BTH_FOREVER SIZE_MAX

/* One operand of one step. */
struct bth_reading {
    size_t step;
    size_t slot;
    const struct bth_reading *earlier;
};

struct bth_use {
    bool planned; /* the plan has this tensor */
    size_t first; /* the step that makes it, or 0 */
    size_t last;  /* the last step that reads it, if any, else `first`; or BTH_FOREVER */
    const struct bth_node *maker;       /* NULL if it is there before the first step */
    size_t result;                      /* which of its maker's it is */
    const struct bth_reading *readings; /* the latest first */
};

struct bth_steps {
    const struct bth_node **items;
    size_t count;
};

struct bth_schedule {
    const struct berth_graph *graph;
    const struct bth_node **steps;
    size_t step_count;
    struct bth_use *uses;
};

/* The graph's nodes in its order. Those on which no output or state depends are dropped, but never
 * a user's own. */
enum berth_status bth_choose_steps(const struct berth_graph *graph, struct bth_region *region,
                                   struct bth_steps *out_steps, struct berth_error *error);

enum berth_status bth_schedule(const struct berth_graph *graph, struct bth_steps steps,
                               bool donate_inputs, struct bth_region *region,
                               struct bth_schedule *out_schedule, struct berth_error *error);

struct bth_sharing {
    bool on;           /* if not, only a state shares its bytes, with its versions */
    const bool *apart; /* the results that may not overwrite a larger operand */
};

struct bth_alias {
    const struct bth_tensor *storage; /* the tensor at whose place it lies: itself, if none other */
    const struct bth_tensor *of;      /* what it views or overwrites, or NULL */
};

struct bth_aliases {
    struct bth_alias *tensors;
    const char **notes; /* why each declined `inplace` was declined */
    size_t note_count;
};

enum berth_status bth_find_aliases(const struct bth_schedule *schedule, struct bth_sharing sharing,
                                   struct bth_region *region, struct bth_aliases *out_aliases,
                                   struct berth_error *error);

/* Lifetimes: lists the plan's tensors and steps. It sets `storage_of`, by the plan's tensor
 * indices, to the plan's tensor at whose place each one lies. */
enum berth_status bth_list_tensors(const struct bth_schedule *schedule,
                                   const struct bth_aliases *aliases, struct berth_plan *plan,
                                   struct bth_region *region, size_t **out_storage_of,
                                   struct berth_error *error);

/* Layout: makes the plan's arenas, gives the tensors their places, and adds up the totals. */
enum berth_status bth_lay_out(struct berth_plan *plan, const size_t *storage_of,
                              const struct bth_limits *limits, struct bth_region *region,
                              struct berth_error *error);

#endif
