/* What the exact searches of a small problem share: above all, which of its items meet. */
#ifndef BTH_PACK_CONTACTS_H
#define BTH_PACK_CONTACTS_H

#include "planner/pack/problem.h"

/* The searches go an item deeper on the stack at a time, and count in signed bytes. */
#define BTH_MAX_SEARCHED_PIECES 2048
#define BTH_MAX_SEARCHED_HEIGHT (UINT64_C(1) << 60)

/* An item, as one of those that it meets sees it. */
struct bth_contact {
    uint32_t other;
    int64_t up;   /* if the other lies above, its offset is at least this far above the item's */
    int64_t down; /* and if it lies below, this far below */
};

struct bth_contacts {
    const struct bth_problem *problem;
    struct bth_contact *all;
    uint32_t *first; /* by item, and one more: where its contacts start, the pinned ones first */
    uint32_t *twin;  /* by item: the first that could swap places with it */
    uint64_t *most_padding; /* by section */
    double *log_durations;  /* by item */
    double *log_sizes;
};

enum berth_status bth_contacts_create(const struct bth_problem *problem, struct bth_region *region,
                                      struct bth_contacts *out_contacts, struct berth_error *error);

/* By item: the logarithm of its duration, a share of that of its size, and up to `noise`. */
void bth_draw_priorities(const struct bth_contacts *contacts, double size_share, double noise,
                         uint64_t *seed, double *out_priorities);

/* The length of a search's run with this number: 1, 1, 2, 1, 1, 2, 4, ... for 1, 2, 3, ... */
uint64_t bth_luby(uint64_t index);

enum bth_verdict {
    BTH_GAVE_UP,
    BTH_FOUND,
    BTH_NONE_EXISTS,
    BTH_OUT_OF_MEMORY,
};

#endif
