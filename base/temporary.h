/* Files without a name, which end with their last mapping. The system can drop a file's pages when
 * memory is short, as it cannot drop the heap's. */
#ifndef BTH_BASE_TEMPORARY_H
#define BTH_BASE_TEMPORARY_H

#include "base/file.h"

/* Set `cache_root`, as for bth_disk_cache_folder, and zero the rest. The file is made when it first
 * grows: in the cache, or else in a folder for temporary files, and on a tmpfs only if nothing else
 * can be written. */
struct bth_temporary {
    const char *cache_root;
    struct bth_open_file file; /* its path is its folder's */
    struct bth_region region;
};

/* Adds `size` bytes, at a multiple of `alignment`. They are zeros until they are written. */
enum berth_status bth_temporary_grow(struct bth_temporary *temporary, uint64_t size,
                                     uint64_t alignment, uint64_t *out_offset,
                                     struct berth_error *error);

enum berth_status bth_temporary_write(const struct bth_temporary *temporary, uint64_t offset,
                                      struct bth_bytes bytes, struct berth_error *error);

/* Maps the file from `offset`, a multiple of the page size, to its end. The disk has room for all
 * of that from now on, so no access can fail for want of it. */
enum berth_status bth_temporary_map(const struct bth_temporary *temporary, uint64_t offset,
                                    bool writable, void **out_data, struct berth_error *error);

void bth_temporary_close(struct bth_temporary *temporary);

#endif
