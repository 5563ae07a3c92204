/* A recording's file and environment. */
#include "runtime/record/recording.h"

#include "base/ledger.h"
#include "runtime/record/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static enum berth_status make_journal(struct berth_recording *r, struct berth_error *error)
{
    const struct bth_journal_head head = {BTH_JOURNAL_MAGIC};
    const char *folder = getenv("TMPDIR");
    char absolute[PATH_MAX];
    char *path = NULL;
    int fd = -1;

    folder = folder && folder[0] ? folder : "/tmp";
    /* The program may change its working directory. */
    if (realpath(folder, absolute)) {
        BTH_KEEP(path, bth_region_printf(&r->region, "%s/berth-record-XXXXXX", absolute), error);
        fd = mkostemp(path, O_CLOEXEC);
    }
    r->path = fd >= 0 ? path : NULL;
    const bool written = fd >= 0 && write(fd, &head, sizeof head) == (ssize_t)sizeof head;
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    return written ? BERTH_OK
                   : BTH_FAIL(error, BERTH_IO_ERROR,
                              "%s: cannot keep a recording there: %s; TMPDIR names the folder",
                              folder, strerror(cause));
}

static bool sets(const char *entry, const char *name)
{
    return strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=';
}

/* The layer goes first, next to the driver, where it also sees what other layers allocate. */
static enum berth_status make_environment(struct berth_recording *r, const char *layer,
                                          struct berth_error *error)
{
    static const char *const names[] = {BTH_LAYERS_VARIABLE, BTH_LAYERS_COPY_VARIABLE,
                                        BTH_JOURNAL_VARIABLE};
    const char *others = getenv(BTH_LAYERS_VARIABLE);
    const char *layers = layer;
    size_t count = 0;

    if (others && others[0])
        BTH_KEEP(layers, bth_region_printf(&r->region, "%s:%s", layer, others), error);
    const char *const values[] = {layers, layers, r->path};
    while (environ && environ[count])
        count++;
    BTH_NEW(r->environment, &r->region, count + BTH_COUNT(names) + 1, error);
    char **next = r->environment;
    for (size_t i = 0; i < count; i++) {
        if (sets(environ[i], names[0]) || sets(environ[i], names[1]) || sets(environ[i], names[2]))
            continue;
        BTH_KEEP(*next, bth_region_string(&r->region, environ[i]), error);
        next++;
    }
    for (size_t i = 0; i < BTH_COUNT(names); i++)
        BTH_KEEP(next[i], bth_region_printf(&r->region, "%s=%s", names[i], values[i]), error);
    return BERTH_OK;
}

static enum berth_status prepare(struct berth_recording *r, const char *layer_path,
                                 struct berth_error *error)
{
    char layer[PATH_MAX];

    if (!realpath(layer_path, layer) || access(layer, R_OK) != 0)
        return BTH_FAIL(error, BERTH_IO_ERROR, "%s: cannot read the layer: %s", layer_path,
                        strerror(errno));
    if (strchr(layer, ':'))
        return BTH_FAIL(error, BERTH_UNSUPPORTED,
                        "%s: " BTH_LAYERS_VARIABLE " cannot hold a path with a colon", layer);
    BTH_TRY(make_journal(r, error));
    return make_environment(r, layer, error);
}

enum berth_status berth_recording_create(const char *layer_path,
                                         struct berth_recording **out_recording,
                                         struct berth_error *error)
{
    struct berth_recording *recording = NULL;

    BTH_REQUIRE(out_recording, error);
    *out_recording = NULL;
    BTH_REQUIRE(layer_path, error);
    BTH_KEEP(recording, calloc(1, sizeof *recording), error);
    const enum berth_status status = prepare(recording, layer_path, error);
    if (status == BERTH_OK)
        *out_recording = recording;
    else
        berth_recording_destroy(recording);
    return status;
}

static void remove_journal(struct berth_recording *recording)
{
    if (recording->path)
        unlink(recording->path);
    recording->path = NULL;
}

void berth_recording_destroy(struct berth_recording *recording)
{
    if (!recording)
        return;
    remove_journal(recording);
    berth_lifetimes_destroy(recording->lifetimes);
    bth_ledger_destroy(recording->ledger);
    bth_region_free(&recording->region);
    free(recording);
}

char *const *berth_recording_environment(const struct berth_recording *recording)
{
    return recording->environment;
}

enum berth_status berth_recording_finish(struct berth_recording *recording,
                                         struct berth_error *error)
{
    BTH_REQUIRE(recording, error);
    if (!recording->path)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "the recording has been finished before");
    const enum berth_status status = bth_recording_tally(recording, error);
    remove_journal(recording);
    recording->finished = status == BERTH_OK;
    return status;
}

const struct berth_recording_info *berth_recording_info(const struct berth_recording *recording)
{
    return recording->finished ? &recording->info : NULL;
}

const struct berth_recorded *berth_recording_get(const struct berth_recording *recording,
                                                 size_t index)
{
    return recording->finished && index < recording->info.recorded_count
               ? &recording->recorded[index]
               : NULL;
}
