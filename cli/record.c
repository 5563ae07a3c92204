/* berth record: runs a program under the layer, and reports on its device memory. The standard
 * output is the program's, so the report goes to the standard error, or to a file. */
#include "cli/record.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LAYER "berth-layer.so"

struct record {
    const struct options *options;
    struct berth_recording *recording;
    struct berth_packing *packing;
    struct ending ending;
    struct berth_error *error;
};

/* The way from the folder of programs to the layer's, which holds when a prefix is moved. */
static void find_way(char *way, size_t room)
{
    const char *from = BINDIR "/";
    const char *to = PKGLIBDIR;
    size_t shared = 0;
    size_t length = 0;

    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    for (size_t i = shared; from[i] && length + sizeof "../" < room; i++)
        if (from[i] == '/' && i > 0 && from[i - 1] != '/')
            length += (size_t)snprintf(way + length, room - length, "../");
    snprintf(way + length, room - length, "%s", to + shared);
}

/* In a build tree it lies beside the command, which libtool may have put into .libs. */
static enum berth_status open_recording(struct record *r)
{
    char self[PATH_MAX];
    char way[PATH_MAX];
    char path[2 * PATH_MAX + 32];
    const char *folder = realpath("/proc/self/exe", self) ? dirname(self) : BINDIR;
    const char *last = strrchr(folder, '/');
    const char *const ways[] = {last && strcmp(last, "/.libs") == 0 ? ".." : ".", way};

    find_way(way, sizeof way);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        snprintf(path, sizeof path, "%s/%s/" LAYER, folder, ways[i]);
        if (access(path, F_OK) == 0)
            return berth_recording_create(path, &r->recording, r->error);
    }
    return berth_recording_create(PKGLIBDIR "/" LAYER, &r->recording, r->error);
}

static enum berth_status report(const struct record *r)
{
    const struct findings findings = {r->options->operands[0], r->ending, r->recording,
                                      berth_packing_info(r->packing)};
    const char *path = r->options->report;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);

    if (!stream)
        return NO_MEMORY(r->error);
    /* Such a stream tells of a want of memory by errno alone. */
    errno = 0;
    enum berth_status status = write_findings(stream, &findings, r->options->json, r->error);
    if ((fclose(stream) != 0 || errno == ENOMEM) && status == BERTH_OK)
        status = NO_MEMORY(r->error);
    if (status == BERTH_OK && path)
        status = berth_file_write(path, text, size, r->error);
    else if (status == BERTH_OK && (fputs(text, stderr) == EOF || fflush(stderr) != 0))
        status =
            FAIL(r->error, BERTH_IO_ERROR, "cannot write the standard error: %s", strerror(errno));
    free(text);
    return status;
}

/* The pictures come even if the report is lost. */
static enum berth_status pack_and_report(struct record *r, const struct berth_lifetimes *lifetimes)
{
    const struct options *options = r->options;
    const struct berth_pack_options packing = {
        sizeof packing, .time_limit_seconds = options->planning.time_limit_seconds,
        .threads = options->planning.threads};
    struct berth_error drawing = {BERTH_OK};

    TRY(berth_pack(lifetimes, &packing, &r->packing, r->error));
    const enum berth_status status = report(r);
    draw_packing(r->packing, lifetimes, options, &drawing);
    return join_failures(status, &drawing, r->error);
}

static enum berth_status record(struct record *r)
{
    const struct options *options = r->options;

    TRY(open_recording(r));
    r->ending =
        run_child((char *const *)options->operands, berth_recording_environment(r->recording));
    if (r->ending.failure)
        return FAIL(r->error, BERTH_IO_ERROR, "%.2000s: cannot run it: %s", options->operands[0],
                    strerror(r->ending.failure));
    TRY(berth_recording_finish(r->recording, r->error));
    const struct berth_lifetimes *lifetimes = berth_recording_info(r->recording)->lifetimes;
    /* The file comes first, in case the search is interrupted; and the report comes without it. */
    struct berth_error saving = {BERTH_OK};
    if (options->output)
        berth_lifetimes_save(lifetimes, NULL, options->output, &saving);
    return join_failures(pack_and_report(r, lifetimes), &saving, r->error);
}

enum berth_status record_command(const struct options *options, struct berth_error *error)
{
    struct record r = {options, .error = error};
    const enum berth_status status = record(&r);

    berth_packing_destroy(r.packing);
    berth_recording_destroy(r.recording);
    if (r.ending.status == 0)
        return status;
    if (status != BERTH_OK)
        say_error(error);
    end_like(r.ending);
}
