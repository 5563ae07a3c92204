#include "planner/stream/profile.h"

#include "base/checked.h"

static void refresh(const struct bth_profile *p, size_t node)
{
    p->most[node] = p->added[node] + BTH_MAX(p->most[2 * node], p->most[2 * node + 1]);
}

enum berth_status bth_profile_make(const uint64_t *bytes, size_t count, struct bth_region *region,
                                   struct bth_profile *out_profile, struct berth_error *error)
{
    struct bth_profile p = {1};

    while (p.leaves < count)
        p.leaves *= 2;
    BTH_NEW(p.most, region, 2 * p.leaves, error);
    BTH_NEW(p.added, region, 2 * p.leaves, error);
    for (size_t i = 0; i < count; i++)
        p.most[p.leaves + i] = (double)bytes[i];
    for (size_t node = p.leaves; node-- > 1;)
        refresh(&p, node);
    *out_profile = p;
    return BERTH_OK;
}

static void raise_node(const struct bth_profile *p, size_t node, double bytes)
{
    p->most[node] += bytes;
    p->added[node] += bytes;
}

void bth_profile_add(const struct bth_profile *profile, size_t lower, size_t upper, double bytes)
{
    const size_t first = profile->leaves + lower;
    const size_t end = profile->leaves + upper;

    if (lower >= upper)
        return;
    for (size_t left = first, right = end; left < right; left /= 2, right /= 2) {
        if (left % 2)
            raise_node(profile, left++, bytes);
        if (right % 2)
            raise_node(profile, --right, bytes);
    }
    for (size_t left = first / 2, right = (end - 1) / 2; left > 0; left /= 2, right /= 2) {
        refresh(profile, left);
        refresh(profile, right);
    }
}
