#include "base/file.h"

#include "base/checked.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The most that is read from a pipe or a device, which may never end. */
#define STREAM_LIMIT ((size_t)1 << 31)

void bth_file_report(const char *path, const char *verb, int code, struct berth_error *error)
{
    char buffer[128];

    bth_error_set(error, BERTH_IO_ERROR, "%s: cannot %s: %s", path, verb,
                  strerror_r(code, buffer, sizeof buffer));
}

/* Reads until `size` bytes have come or the file ends. Returns 0 or an errno. */
static int read_up_to(int fd, char *data, size_t size, size_t *out_count)
{
    for (*out_count = 0; *out_count < size;) {
        const ssize_t count = read(fd, data + *out_count, size - *out_count);

        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return errno;
        *out_count += (size_t)BTH_MAX(count, 0);
    }
    return 0;
}

/* Grows *data, which the caller frees in any case, until it holds the rest of the file. */
static int read_all(int fd, char **data, size_t *out_size)
{
    struct stat about;

    if (fstat(fd, &about) != 0)
        return errno;
    for (size_t capacity = (size_t)BTH_MAX(about.st_size, 4095) + 1;; capacity *= 2) {
        char *larger = realloc(*data, capacity);
        size_t count = 0;

        if (!larger)
            return ENOMEM;
        *data = larger;
        const int code = read_up_to(fd, *data + *out_size, capacity - *out_size, &count);
        *out_size += count;
        if (code != 0)
            return code;
        if (*out_size < capacity) {
            (*data)[*out_size] = '\0';
            return 0;
        }
        if (capacity >= STREAM_LIMIT)
            return EFBIG;
    }
}

enum berth_status bth_file_read(const char *path, char **out_data, size_t *out_size,
                                struct berth_error *error)
{
    *out_data = NULL;
    *out_size = 0;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return BTH_FAIL_IO(path, "open", errno, error);
    const int code = read_all(fd, out_data, out_size);
    close(fd);
    if (code == 0 && *out_data)
        return BERTH_OK;
    free(*out_data);
    *out_data = NULL;
    if (code == EFBIG)
        return BTH_FAIL(error, BERTH_IO_ERROR,
                        "%s: it is too long: the limit for a pipe or a device is %zu GiB; save it "
                        "as a file",
                        path, STREAM_LIMIT >> 30);
    return code == ENOMEM ? BTH_NO_MEMORY(error) : BTH_FAIL_IO(path, "read", code, error);
}

static enum berth_status read_span(int fd, const char *path, uint64_t offset, char *data,
                                   uint64_t size, struct berth_error *error)
{
    for (uint64_t done = 0; done < size;) {
        const ssize_t count = pread(fd, data + done, size - done, (off_t)(offset + done));

        if (count < 0 && errno != EINTR)
            return BTH_FAIL_IO(path, "read", errno, error);
        if (count == 0)
            return BTH_BAD(error,
                           "%s: the file is truncated: it has %" PRIu64 " of the %" PRIu64
                           " bytes at offset %" PRIu64,
                           path, done, size, offset);
        done += (uint64_t)BTH_MAX(count, 0);
    }
    return BERTH_OK;
}

enum berth_status bth_file_read_part(const char *path, uint64_t offset, void *data, uint64_t size,
                                     struct berth_error *error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return BTH_FAIL_IO(path, "open", errno, error);
    const enum berth_status status = read_span(fd, path, offset, data, size, error);
    close(fd);
    return status;
}

enum berth_status bth_file_open(const char *path, struct bth_open_file *out_file,
                                struct berth_error *error)
{
    struct stat about;

    *out_file = (struct bth_open_file){.path = path};
    if (stat(path, &about) != 0)
        return BTH_FAIL_IO(path, "open", errno, error);
    if (!S_ISREG(about.st_mode))
        return BERTH_OK;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return BTH_FAIL_IO(path, "open", errno, error);
    *out_file = (struct bth_open_file){path, true, fd, (uint64_t)about.st_size, about.st_mtim};
    return BERTH_OK;
}

enum berth_status bth_file_read_at(const struct bth_open_file *file, uint64_t offset, void *data,
                                   uint64_t size, struct berth_error *error)
{
    const enum berth_status status = read_span(file->fd, file->path, offset, data, size, error);
    struct stat about;

    if (fstat(file->fd, &about) != 0)
        return BTH_FAIL_IO(file->path, "read", errno, error);
    if ((uint64_t)about.st_size != file->size || about.st_mtim.tv_sec != file->modified.tv_sec ||
        about.st_mtim.tv_nsec != file->modified.tv_nsec)
        return BTH_FAIL(error, BERTH_IO_ERROR, "%s: the file has changed since it was loaded",
                        file->path);
    return status;
}

void bth_file_close(struct bth_open_file *file)
{
    if (file->is_open)
        close(file->fd);
    file->is_open = false;
}

bool bth_file_is_missing(const char *path)
{
    return path && access(path, F_OK) != 0 && errno == ENOENT;
}

const char *bth_path_beside(struct bth_region *region, const char *beside, const char *name)
{
    const char *slash = strrchr(beside, '/');
    char resolved[PATH_MAX];

    if (name[0] == '/')
        return bth_region_string(region, name);
    const char *folder =
        slash ? bth_region_copy(region, beside, (size_t)(slash - beside) + 1, 1) : ".";
    if (!folder)
        return NULL;
    if (realpath(folder, resolved))
        folder = resolved;
    return bth_region_printf(region, "%s%s%s", folder, bth_text_ends_with(folder, "/") ? "" : "/",
                             name);
}

/* Cuts `file` down to its folder. `resolved` has no links. */
static bool is_under_folder_of(char *file, const char *resolved)
{
    char *slash = strrchr(file, '/');
    char folder[PATH_MAX];

    if (slash)
        slash[1] = '\0';
    if (!realpath(slash ? file : ".", folder))
        return false;
    const size_t length = folder[1] ? strlen(folder) : 0;
    return strncmp(folder, resolved, length) == 0 && resolved[length] == '/';
}

bool bth_path_stays_beside(const char *beside, const char *path)
{
    char resolved[PATH_MAX];
    char file[PATH_MAX];

    if (!realpath(path, resolved))
        return access(path, F_OK) != 0;
    snprintf(file, sizeof file, "%s", beside);
    return is_under_folder_of(file, resolved) ||
           (realpath(beside, file) && is_under_folder_of(file, resolved));
}
