#include "planner/graph/strides.h"

bool bth_reads_strided(const struct bth_node *node, size_t slot, const struct bth_layout *layout)
{
    return bth_layout_is_plain(&node->inputs[slot]->type, layout);
}

bool bth_writes_strided(const struct bth_node *node, size_t result, const struct bth_layout *layout)
{
    return bth_layout_is_plain(&node->outputs[result]->type, layout);
}
