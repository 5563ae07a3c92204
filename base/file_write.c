/* Writing a file whole or not at all. */
#include "base/checked.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40

/* These functions return 0 or an errno. */
static int write_parts(int fd, const struct bth_bytes *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t done = 0; done < parts[i].size;) {
            const ssize_t written =
                write(fd, (const char *)parts[i].data + done, parts[i].size - done);

            if (written < 0 && errno != EINTR)
                return errno;
            done += (size_t)BTH_MAX(written, 0);
        }
    }
    return 0;
}

/* A closed pipe and a limit on the size of files each raise a signal, which would end the caller's
 * program. It is held back, and taken. */
static int write_and_close(int fd, const struct bth_bytes *parts, size_t count)
{
    sigset_t signals;
    sigset_t before;

    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    const int code = write_parts(fd, parts, count);
    sigdelset(&signals, code == EPIPE ? SIGXFSZ : SIGPIPE);
    if (code == EPIPE || code == EFBIG)
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return close(fd) != 0 && code == 0 ? errno : code;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? (int)(slash - path + 1) : 0;
}

/* Writes a new file in the same folder, and renames it. `old` is NULL if there is no file yet. */
static int replace(const char *path, const struct stat *old, const struct bth_bytes *parts,
                   size_t count)
{
    char temporary[PATH_MAX + 64];
    int fd = -1;

    if (old && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return errno;
    for (unsigned attempt = 0; fd < 0; attempt++) {
        snprintf(temporary, sizeof temporary, "%.*s.berth-%ld-%u.tmp", folder_length(path), path,
                 (long)getpid(), attempt);
        fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd < 0 && (errno != EEXIST || attempt == 1000))
            return errno;
    }
    if (old)
        fchmod(fd, old->st_mode & 0777);
    int code = write_and_close(fd, parts, count);
    if (code == 0 && rename(temporary, path) != 0)
        code = errno;
    if (code != 0)
        unlink(temporary);
    return code;
}

/* The open file of this process that a path such as /dev/fd/1 names, or -1. */
static int descriptor_of(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    char *end = NULL;

    for (size_t i = 0; i < BTH_COUNT(folders); i++) {
        const size_t length = strlen(folders[i]);
        const long fd = strncmp(path, folders[i], length) ? -1 : strtol(path + length, &end, 10);

        if (fd >= 0 && fd <= INT_MAX && end > path + length && !*end)
            return (int)fd;
    }
    return -1;
}

/* Leaves in `path` what its last part is a link to, which need not exist. */
static int follow_links(char path[PATH_MAX])
{
    char target[PATH_MAX];

    for (int i = 0; i < MAX_LINKS; i++) {
        const ssize_t length = descriptor_of(path) < 0 ? readlink(path, target, PATH_MAX - 1) : -1;

        if (length <= 0)
            return 0;
        const int kept = target[0] == '/' ? 0 : folder_length(path);
        if (kept + length >= PATH_MAX)
            return ENAMETOOLONG;
        memcpy(path + kept, target, (size_t)length);
        path[kept + length] = '\0';
    }
    return ELOOP;
}

/* A descriptor, a pipe or a device is written where it stands. */
static int write_to(const char *given, const struct bth_bytes *parts, size_t count)
{
    char path[PATH_MAX];
    struct stat old;

    const int code =
        snprintf(path, sizeof path, "%s", given) < PATH_MAX ? follow_links(path) : ENAMETOOLONG;
    if (code != 0)
        return code;
    const int descriptor = descriptor_of(path);
    const bool exists = stat(given, &old) == 0;
    if (descriptor < 0 && (!exists || S_ISREG(old.st_mode)))
        return replace(path, exists ? &old : NULL, parts, count);
    const int fd =
        descriptor < 0 ? open(given, O_WRONLY | O_CLOEXEC) : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? errno : write_and_close(fd, parts, count);
}

enum berth_status bth_file_write(const char *path, const struct bth_bytes *parts, size_t count,
                                 struct berth_error *error)
{
    const int code = write_to(path, parts, count);

    return code == 0 ? BERTH_OK : BTH_FAIL_IO(path, "write", code, error);
}

enum berth_status bth_file_save_text(const char *path, char *text, struct berth_error *error)
{
    const enum berth_status status =
        bth_file_write(path, &(struct bth_bytes){text, strlen(text)}, 1, error);

    free(text);
    return status;
}

enum berth_status berth_file_write(const char *path, const void *data, size_t size,
                                   struct berth_error *error)
{
    BTH_REQUIRE(path && (data || size == 0), error);
    return bth_file_write(path, &(struct bth_bytes){data, size}, 1, error);
}
