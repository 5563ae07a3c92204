/* A list of buffers, as its files and its users see it. */
#ifndef BTH_PACK_LIFETIMES_H
#define BTH_PACK_LIFETIMES_H

#include "base/region.h"

#include <berth/lifetimes.h>

/* Each buffer has been checked: it has an id and an alignment, and ends below 2^63. */
struct berth_lifetimes {
    struct bth_region region;
    const char *path; /* what messages call it */
    struct berth_lifetime *items;
    size_t count;
    size_t capacity;
    const char **ignored;
    size_t ignored_count;
};

#endif
