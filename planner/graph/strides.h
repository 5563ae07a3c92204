/* The layouts that a step's kernel takes, beside plain ones at any element. */
#ifndef BTH_GRAPH_STRIDES_H
#define BTH_GRAPH_STRIDES_H

#include "planner/graph/layout.h"
#include "planner/graph/op.h"

bool bth_reads_strided(const struct bth_node *node, size_t slot, const struct bth_layout *layout);

/* The layout repeats no element. */
bool bth_writes_strided(const struct bth_node *node, size_t result,
                        const struct bth_layout *layout);

#endif
