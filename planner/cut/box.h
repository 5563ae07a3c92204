/* Boxes of a tensor's elements. */
#ifndef BTH_CUT_BOX_H
#define BTH_CUT_BOX_H

#include "base/checked.h"
#include "planner/graph/params.h"

/* From element `start`, as much as `type` has. */
struct bth_box {
    struct berth_type type;
    int64_t start[BERTH_MAX_RANK];
};

/* Of the terms that a product adds up: [first, end). All zeros is all of them. */
struct bth_terms {
    int64_t first;
    int64_t end;
};

/* What one stay on the device, or one copy on the host, has of one of the graph's tensors. */
struct bth_part {
    const struct bth_tensor *whole;
    struct bth_box box;
    struct bth_terms terms;
};

static inline struct bth_box bth_box_all(const struct bth_tensor *tensor)
{
    return (struct bth_box){tensor->type};
}

static inline uint64_t bth_box_size(const struct bth_box *box)
{
    return (uint64_t)bth_type_count(&box->type) * bth_dtype_size(box->type.dtype);
}

/* These take boxes of one tensor. */
bool bth_boxes_equal(const struct bth_box *a, const struct bth_box *b);
bool bth_box_holds(const struct bth_box *outer, const struct bth_box *inner);
int64_t bth_boxes_shared(const struct bth_box *a, const struct bth_box *b); /* elements */
void bth_box_widen(struct bth_box *box, const struct bth_box *other);

/* The copy of `inner` out of a plain tensor that has `outer`, into a plain one of its own. It
 * returns the first element that is read. */
int64_t bth_box_walk(const struct bth_box *outer, const struct bth_box *inner,
                     struct bth_walk *out_walk);

#endif
