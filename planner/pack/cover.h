/* Ranges in a binary tree that is kept in an array: node n has the children 2n and 2n + 1. */
#ifndef BTH_PACK_COVER_H
#define BTH_PACK_COVER_H

#include <stddef.h>

#define BTH_MOST_COVER 64 /* nodes, in a tree of up to 2^31 leaves */

/* Lists the fewest nodes that cover the leaves [left, right), from right to left. Returns how many.
 */
static inline size_t bth_cover(size_t left, size_t right, size_t *out_nodes)
{
    size_t lefts[BTH_MOST_COVER / 2];
    size_t left_count = 0;
    size_t count = 0;

    for (; left < right; left /= 2, right /= 2) {
        if (left % 2)
            lefts[left_count++] = left++;
        if (right % 2)
            out_nodes[count++] = --right;
    }
    while (left_count > 0)
        out_nodes[count++] = lefts[--left_count];
    return count;
}

#endif
