/* The pinned pieces of a problem, by time: which is the lowest that the skyline has not reached. */
#ifndef BTH_PACK_PINS_H
#define BTH_PACK_PINS_H

#include "planner/pack/problem.h"

#define BTH_NO_PIN UINT32_MAX

struct bth_pin {
    uint64_t bottom;
    uint64_t top;
    uint32_t first;
    uint32_t end;
};

/* A node of a tree over the sections. It lists the pins that cover it but not its parent. */
struct bth_pin_node {
    size_t start;    /* of its list, which the next node's ends */
    size_t next;     /* in its list: the first that is not laid */
    uint32_t own;    /* that pin */
    uint32_t lowest; /* of its own and those of the nodes below it */
};

struct bth_pins {
    struct bth_pin *all; /* by bottom */
    uint32_t count;
    size_t leaf_count;
    struct bth_pin_node *nodes;
    uint32_t *lists;
    uint64_t work; /* of one call */
};

/* It lives in `region`. Pinned pieces do not overlap. */
enum berth_status bth_pins_create(const struct bth_problem *problem, struct bth_region *region,
                                  struct bth_pins *out_pins, struct berth_error *error);

/* None is laid afterwards. */
void bth_pins_reset(struct bth_pins *pins);

/* The lowest pin in the sections [first, end) that is not laid, or BTH_NO_PIN. There is some pin.
 */
uint32_t bth_pins_lowest(const struct bth_pins *pins, uint32_t first, uint32_t end);

/* `pin` is the lowest in the item's way. Returns one, as high as a short search finds, below whose
 * top the item fits in no hole, and adds that search's work. */
uint32_t bth_pins_last_in_way(const struct bth_pins *pins, const struct bth_item *item,
                              uint32_t pin, uint64_t *work);

/* It is the lowest in its sections. */
void bth_pins_lay(struct bth_pins *pins, uint32_t pin);

#endif
