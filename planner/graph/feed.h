/* What a graph remembers of its feeds. */
#ifndef BTH_GRAPH_FEED_H
#define BTH_GRAPH_FEED_H

#include "planner/graph/graph.h"

#include <berth/feed.h>

struct bth_feed {
    struct berth_feed names;
    struct berth_port input;
    struct berth_port output;
    struct bth_tensor *state;
    bool boxed; /* the two lie in a corner of the state; otherwise they are all of it */
};

struct bth_feeds {
    struct bth_feed *items;
    size_t count;
};

#endif
