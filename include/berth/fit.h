/* The largest batch or sequence that fits a budget. */
#ifndef BERTH_FIT_H
#define BERTH_FIT_H

#include <berth/feed.h>
#include <berth/plan.h>

BERTH_BEGIN_DECLARATIONS

/* Makes the graph for one value of the dim; berth destroys it. BERTH_BAD_INPUT or
 * BERTH_UNSUPPORTED says that there is none for this value. */
typedef enum berth_status berth_graph_maker(int64_t value, void *context,
                                            struct berth_graph **out_graph,
                                            struct berth_error *error);

/* Sees the first graph that there is, before the search. Any status but BERTH_OK ends the fit. */
typedef enum berth_status berth_graph_inspector(const struct berth_graph *graph, void *context,
                                                struct berth_error *error);

struct berth_fit_options {
    size_t struct_size;
    const char *dim;
    uint64_t budget_bytes; /* a bound on the ceiling */
    /* The graph: a file, or else a callback. A value for `dim` in `load` is the first one tried. */
    const char *path;
    const struct berth_load_options *load;
    berth_graph_maker *make_graph;
    void *context; /* of both callbacks */
    const struct berth_feed *feeds;
    size_t feed_count;
    /* For each plan, which never streams. Its budget is ignored. If it is cancelled, the answer is
     * the best so far. */
    const struct berth_plan_options *planning;
    berth_graph_inspector *inspect;
};

/* What stops the dim from being larger. */
enum berth_fit_limit {
    BERTH_FIT_BUDGET = 0,
    BERTH_FIT_BUFFER = 1, /* a tensor passes the largest buffer */
    BERTH_FIT_GRAPH = 2,  /* the graph takes no larger value, or its sizes overflow */
    BERTH_FIT_CANCELLED = 3,
};

struct berth_fit_result {
    size_t struct_size;
    int64_t value;
    uint64_t ceiling_bytes;
    enum berth_fit_limit limit;
    int64_t next_value;          /* the next that the graph takes; 0 if none was found */
    uint64_t next_ceiling_bytes; /* 0 if it has no plan */
    uint64_t plan_count;         /* made in the search */
    char cause[1024];            /* why the next value fails */
};

/* Finds a value of 1 or more that fits, while the next that the graph takes does not.
 * BERTH_DOES_NOT_FIT explains the least value, and BERTH_BAD_ARGUMENT says so if nothing limits the
 * dim. Set `fit->struct_size`. `out_plan` may be NULL; otherwise the caller owns the plan. */
enum berth_status berth_fit(const struct berth_fit_options *options, struct berth_fit_result *fit,
                            struct berth_plan **out_plan, struct berth_error *error);

BERTH_END_DECLARATIONS
#endif
