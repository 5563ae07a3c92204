/* Packing into as many arenas as a limit on their size needs. */
#ifndef BTH_PACK_ARENAS_H
#define BTH_PACK_ARENAS_H

#include "planner/pack/effort.h"
#include "planner/pack/problem.h"

struct bth_arenas {
    uint64_t *heights;
    size_t count;
    /* By buffer: */
    size_t *arenas;
    uint64_t *offsets;
    uint64_t bound; /* on the sum of the heights */
};

/* Each buffer has a size, of at most `largest`, and a lifetime; none has a pin. The
 * results live in `region`. */
enum berth_status bth_pack_arenas(const struct berth_lifetime *buffers, size_t count,
                                  uint64_t largest, const struct bth_limits *limits,
                                  struct bth_region *region, struct bth_arenas *out_arenas,
                                  struct berth_error *error);

#endif
