#include "base/disk_cache.h"

#include "base/checked.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEAST_BYTES 4096 /* that a file takes */

/* The XDG specification has a relative path ignored. */
static const char *absolute_variable(const char *name)
{
    const char *value = secure_getenv(name);

    return value && value[0] == '/' ? value : NULL;
}

/* False if there is none. */
static bool name_folder(const char *root, const char *kind, char *path)
{
    const char *under = "";

    root = root ? root : secure_getenv("BERTH_CACHE_DIR");
    if (!root) {
        root = absolute_variable("XDG_CACHE_HOME");
        under = root ? "/berth" : "/.cache/berth";
        root = root ? root : absolute_variable("HOME");
    }
    return root && root[0] && snprintf(path, PATH_MAX, "%s%s/%s", root, under, kind) < PATH_MAX;
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

const char *bth_disk_cache_folder(const char *root, const char *kind, struct bth_region *region)
{
    char path[PATH_MAX];
    char resolved[PATH_MAX];
    struct stat about;

    if (!name_folder(root, kind, path))
        return NULL;
    make_folders(path);
    if (!realpath(path, resolved) || stat(resolved, &about) != 0 || !S_ISDIR(about.st_mode) ||
        (about.st_uid != geteuid() && about.st_uid != 0) || about.st_mode & (S_IWGRP | S_IWOTH))
        return NULL;
    return bth_region_string(region, resolved);
}

void bth_disk_cache_touch(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

struct entry {
    const char *name;
    uint64_t bytes;
    struct timespec used;
};

static int newest_first(const void *left, const void *right)
{
    const struct timespec *a = &((const struct entry *)left)->used;
    const struct timespec *b = &((const struct entry *)right)->used;

    if (a->tv_sec != b->tv_sec)
        return a->tv_sec < b->tv_sec ? 1 : -1;
    return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

/* As many as memory allows. */
static size_t list(DIR *folder, const char *ending, struct bth_region *region,
                   struct entry **entries)
{
    size_t count = 0;
    struct stat about;

    for (const struct dirent *file = NULL; (file = readdir(folder));) {
        if (!bth_text_ends_with(file->d_name, ending) ||
            fstatat(dirfd(folder), file->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        const char *name = bth_region_string(region, file->d_name);
        struct entry *grown = bth_region_grow(region, *entries, count, sizeof *grown);
        if (!name || !grown)
            break;
        *entries = grown;
        grown[count++] =
            (struct entry){name, (uint64_t)BTH_MAX(about.st_size, LEAST_BYTES), about.st_mtim};
    }
    return count;
}

void bth_disk_cache_trim(const char *folder, const char *ending, uint64_t bytes)
{
    DIR *open_folder = opendir(folder);
    struct bth_region region = {0};
    struct entry *entries = NULL;
    size_t kept = 0;

    if (!open_folder)
        return;
    const size_t count = list(open_folder, ending, &region, &entries);
    if (count > 0)
        qsort(entries, count, sizeof *entries, newest_first);
    for (; kept < count && entries[kept].bytes <= bytes; kept++)
        bytes -= entries[kept].bytes;
    for (size_t i = kept; i < count; i++)
        unlinkat(dirfd(open_folder), entries[i].name, 0);
    closedir(open_folder);
    bth_region_free(&region);
}
