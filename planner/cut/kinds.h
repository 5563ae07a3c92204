/* The kinds of operator that are cut alike. */
#ifndef BTH_CUT_KINDS_H
#define BTH_CUT_KINDS_H

#include "planner/cut/box.h"

bool bth_is_convolution(const struct bth_node *node);
bool bth_has_window(const struct bth_node *node);
bool bth_is_resize(const struct bth_node *node);

/* Whether its result may be a view of its operand: see selection.h. */
bool bth_is_selection(const struct bth_node *node);

int64_t bth_channels_in_group(const struct bth_node *norm);

/* The rows of the operand that a range of the result draws on, and how far the first window starts
 * before them. */
struct bth_band {
    int64_t start;
    int64_t end;
    int64_t pad;
};

struct bth_band bth_band_of(const struct bth_node *node, const struct bth_box *result, size_t axis);

#endif
