/* What the parts of the level search share: level.c branches, and level_choice.c chooses. */
#ifndef BTH_PACK_LEVEL_STATE_H
#define BTH_PACK_LEVEL_STATE_H

#include "planner/pack/level.h"

#define BTH_ALLOWED (-1)

/* An item that is not placed yet lies above all the placed ones that it meets. */
struct bth_standing {
    int64_t floor; /* its lowest offset */
    int64_t
        banned; /* where it may not lie, so that it must rest on an item to come; or BTH_ALLOWED */
    uint64_t saved; /* the frame that last saved this */
    bool placed;
    bool moved; /* its floor has changed since its list was sorted */
};

struct bth_saved {
    uint32_t item;
    struct bth_standing standing;
};

struct bth_column {
    int64_t load;      /* the padded bytes that are still to be placed in this section */
    int64_t ceiling;   /* the capacity, and the padding that the topmost may spare */
    uint32_t crossing; /* the items still to be placed that reach from here to the next section */
    uint32_t candidates;
    double failures;
};

/* Items that are still to be placed, and that meet no others. */
struct bth_cluster {
    uint16_t *items; /* by floor, highest first */
    uint32_t count;
    uint32_t first; /* its sections */
    uint32_t end;
};

/* How one run chooses. */
struct bth_style {
    double snugness;   /* the worth of an edge that meets a wall */
    double tightness;  /* how much a section's slack counts against it */
    bool counts_waste; /* leaving a section empty counts as one of its candidates */
    bool heavy_first;  /* items in the fullest sections come first */
};

struct bth_level_search {
    const struct bth_contacts *contacts;
    const struct bth_problem *problem;
    struct bth_standing *standings;
    struct bth_column *columns;
    int64_t *rooms;   /* by section, for one check */
    int64_t *changes; /* likewise, and zeros between its steps */
    int64_t *bytes;   /* by piece, padded */
    double *priorities;
    uint16_t *lists; /* a stack of the groups' items */
    struct bth_saved *trail;
    size_t trail_count;
    size_t trail_capacity;
    struct bth_region *region;
    bool out_of_memory;
    uint64_t frames;
    struct bth_style style;
    uint64_t seed;
    uint64_t runs;
    /* Of one run: */
    int64_t capacity;
    uint64_t nodes_left;
    uint64_t last_work;
    struct bth_effort *effort;
    uint64_t *offsets;
};

/* Draws the next run's style and priorities, and lets old failures fade. */
void bth_level_restyle(struct bth_level_search *search);

/* Which of the group's last `count` items, whose floors are at the level, to branch on. */
uint32_t bth_level_choose(struct bth_level_search *search, const struct bth_cluster *group,
                          uint32_t count, int64_t level);

#endif
