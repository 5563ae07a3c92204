/* The upload cache: data that goes to the device once, and is never written there.
 *
 * The least recently used entries leave when the cache passes its bounds, and unused ones also to
 * keep the ceiling. An entry that has left lasts for as long as it is lent.
 */
#ifndef BERTH_CACHE_H
#define BERTH_CACHE_H

#include <berth/buffer.h>

BERTH_BEGIN_DECLARATIONS

enum berth_cache_form {
    BERTH_CACHE_BUFFER = 0,
    /* Floats, four to a pixel and row by row, in a read-only 2D image of CL_RGBA and CL_FLOAT.
     * Zeros fill the last row. The loan's `range.buffer` is the image. */
    BERTH_CACHE_RGBA_IMAGE = 1,
};

/* One of an entry's buffers. */
struct berth_cache_part {
    size_t struct_size;
    const void *data;
    uint64_t size; /* bytes, not 0 */
    enum berth_cache_form form;
    uint64_t image_width; /* pixels; 0 selects one row, or rows as wide as the device allows */
};

/* The key is the parts' sizes and forms, with `id` and `version` if `id` is not 0, and otherwise
 * with a 128-bit hash of their contents. It is never an address. */
struct berth_cache_request {
    size_t struct_size;
    const struct berth_cache_part *parts;
    size_t part_count;
    uint64_t id;
    uint64_t version;
    const char *label;      /* copied */
    double timeout_seconds; /* of the wait for retired bytes */
};

/* Finds or uploads the entry, and lends each part, ready for any queue. berth_buffer_release ends
 * each loan. An entry above the cache's bound is lent, but not kept.
 *
 * With an id, the parts' `data` may be NULL. Then a miss is BERTH_NOT_FOUND. */
enum berth_status berth_cache_borrow(struct berth_runtime *runtime,
                                     const struct berth_cache_request *request,
                                     struct berth_buffer *out_loans, struct berth_error *error);

struct berth_cache_snapshot {
    size_t struct_size;
    uint64_t retained_entries;
    uint64_t retained_bytes; /* with padding */
    uint64_t hits;
    uint64_t misses;
    uint64_t bypasses; /* the misses that were too large to keep */
    uint64_t uploaded_bytes;
    uint64_t evictions;
};

/* Fills `snapshot`, whose `struct_size` the caller sets. */
enum berth_status berth_cache_read(struct berth_runtime *runtime,
                                   struct berth_cache_snapshot *snapshot,
                                   struct berth_error *error);

BERTH_END_DECLARATIONS
#endif
