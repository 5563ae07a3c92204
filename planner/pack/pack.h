/* Gives offsets to buffers with lifetimes, so that no two that are live together overlap. */
#ifndef BTH_PACK_PACK_H
#define BTH_PACK_PACK_H

#include "base/region.h"

struct bth_buffer {
    int64_t lower; /* live over [lower, upper), which is not empty */
    int64_t upper;
    uint64_t
        size; /* not 0. Offsets are sums of sizes and pinned offsets, and so aligned as they are */
    bool pinned; /* `offset` is given, in the first arena */
    uint64_t offset;
    size_t arena;
};

struct bth_pack_options {
    uint64_t max_arena_bytes;  /* 0: no limit. No buffer is above it. */
    double time_limit_seconds; /* 0: a fixed amount of work, which always gives the same result */
};

struct bth_packing {
    uint64_t *heights; /* of the arenas */
    size_t arena_count;
    uint64_t total_bytes;
    uint64_t lower_bound_bytes;
};

/* Sets each buffer's arena and offset. When time runs out, the result is the best one so far.
 * The heights live in `region`. */
enum berth_status bth_pack(struct bth_buffer *buffers, size_t count,
                           const struct bth_pack_options *options, struct bth_region *region,
                           struct bth_packing *out_packing, struct berth_error *error);

#endif
