/* Packing: offsets for buffers with lifetimes, such that no two that are live together overlap. */
#ifndef BERTH_PACK_H
#define BERTH_PACK_H

#include <berth/lifetimes.h>
#include <berth/search.h>

BERTH_BEGIN_DECLARATIONS

/* Immutable, so thread-safe. It does not refer to its lifetimes. */
struct berth_packing;

enum berth_pack_flags {
    BERTH_PACK_WITHIN_CAPACITY = 1 << 0, /* the first packing within `capacity_bytes` will do */
    BERTH_PACK_MINIMIZE = 1 << 1,        /* with that, go on to lower ones */
};

/* With no flag, it minimises the height. */
struct berth_pack_options {
    size_t struct_size;
    uint64_t flags; /* berth_pack_flags */
    uint64_t capacity_bytes;
    /* 0 does a fixed amount of work, a few seconds at most, whose answer does not depend on the
     * threads. It may be INFINITY. The first packing is always finished. */
    double time_limit_seconds;
    uint32_t threads; /* 0: one for each processor */
    const struct berth_cancel *cancel;
    berth_progress_callback *on_progress;
    void *context;
};

enum berth_pack_status {
    BERTH_PACK_FITS = 0,       /* within the capacity, if there is one */
    BERTH_PACK_IMPOSSIBLE = 1, /* proved */
    BERTH_PACK_UNKNOWN = 2,    /* none was found, but one may exist */
};

struct berth_packing_info {
    enum berth_pack_status status;
    bool optimal;         /* true only if proved */
    bool cancelled;       /* that is what ended the search */
    uint64_t height;      /* the largest offset + size */
    uint64_t lower_bound; /* no packing is lower */
    /* The best valid packing, by the buffers' indices, even if it is above the capacity. It is NULL
     * only if pinned offsets contradict each other or their alignment. */
    const uint64_t *offsets;
    size_t count;
    /* If it is impossible: a few buffers that are so by themselves, and why, for people. */
    const size_t *conflict;
    size_t conflict_count;
    const char *reason;
};

/* A buffer that has an offset is pinned there. "Impossible" and "unknown" are answers, so the call
 * succeeds with them. The caller owns the packing. */
enum berth_status berth_pack(const struct berth_lifetimes *lifetimes,
                             const struct berth_pack_options *options,
                             struct berth_packing **out_packing, struct berth_error *error);

void berth_packing_destroy(struct berth_packing *packing);

/* It lasts as long as the packing. */
const struct berth_packing_info *berth_packing_info(const struct berth_packing *packing);

/* "fits", "impossible" or "unknown"; NULL for a value past the last. */
const char *berth_pack_status_name(enum berth_pack_status status);

BERTH_END_DECLARATIONS
#endif
