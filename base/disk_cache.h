/* Folders of files that can be made again. Nothing here fails: without its folder, a cache keeps
 * nothing. */
#ifndef BTH_BASE_DISK_CACHE_H
#define BTH_BASE_DISK_CACHE_H

#include "base/region.h"

/* The folder `kind` in `root`, which this makes if need be. A NULL root is $BERTH_CACHE_DIR, or
 * else berth's folder in $XDG_CACHE_HOME or ~/.cache. The path is absolute.
 *
 * NULL if the root is empty, if there is no such folder, or if another user could write in it. */
const char *bth_disk_cache_folder(const char *root, const char *kind, struct bth_region *region);

/* Marks a file as just used. */
void bth_disk_cache_touch(const char *path);

/* Of the files whose names have this ending, removes the least recently used until at most `bytes`
 * are left. */
void bth_disk_cache_trim(const char *folder, const char *ending, uint64_t bytes);

#endif
