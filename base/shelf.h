/* Memory for values that are needed for a moment, and may be far larger than the heap should grow.
 */
#ifndef BTH_BASE_SHELF_H
#define BTH_BASE_SHELF_H

#include "base/temporary.h"

/* All zeros keeps everything on the heap. */
struct bth_shelf {
    bool on_disk; /* all but the first few values lie in `temporary` */
    struct bth_temporary temporary;
    struct bth_shelf_block *blocks;
    struct bth_region heap;
    uint64_t heap_bytes;
};

/* Zeroed, and aligned for any type. It lasts until the shelf is cleared. */
enum berth_status bth_shelf_take(struct bth_shelf *shelf, uint64_t size, void **out_data,
                                 struct berth_error *error);

void bth_shelf_clear(struct bth_shelf *shelf);
void bth_shelf_free(struct bth_shelf *shelf);

#endif
