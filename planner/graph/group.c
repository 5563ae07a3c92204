#include "planner/graph/group.h"

const struct bth_op bth_op_fused = {"fused", "inputs:A*?", BTH_ANY};

enum berth_status bth_group_make(const struct bth_node *const *members, size_t count,
                                 struct bth_region *region, const struct bth_node **out_node,
                                 struct berth_error *error)
{
    (void)region;
    *out_node = members[count - 1];
    return BTH_FAIL(error, BERTH_UNSUPPORTED, "no kernel serves these %zu operators", count);
}

bool bth_group_may_overwrite(const struct bth_node *node, size_t slot)
{
    (void)node;
    (void)slot;
    return false;
}
