/* A trace in Chrome's JSON: one process, with a thread for the ledger's events, and one for each
 * queue. Slices on a thread must not cross, so commands that overlap get further threads. */
#include "base/checked.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/device/trace.h"

#include <stdlib.h>
#include <string.h>

#define LANES 16
#define MEMORY_THREAD 1

struct entry {
    const struct bth_record *record;
    int64_t at;
    size_t order;
};

struct writer {
    const struct berth_trace *trace;
    struct bth_text text;
    size_t lane_counts[BTH_TRACKS];
    int64_t lane_ends[BTH_TRACKS][LANES];
};

/* Bytes that are not UTF-8 are taken as Latin-1. */
static void add_string(struct bth_text *text, const char *string)
{
    const char *end = string + strlen(string);

    bth_text_add(text, "\"", 1);
    while (string < end) {
        const size_t length = bth_utf8_length(string, (size_t)(end - string));
        const unsigned char first = (unsigned char)*string;

        if (length == 0 || first < ' ' || first == '"' || first == '\\')
            bth_text_printf(text, "\\u%04x", first);
        else
            bth_text_add(text, string, length);
        string += BTH_MAX(length, 1);
    }
    bth_text_add(text, "\"", 1);
}

/* Microseconds, written as integers so that no locale changes them. */
static void add_time(struct bth_text *text, const char *key, int64_t nanoseconds)
{
    bth_text_printf(text, ",\"%s\":%" PRId64 ".%03" PRId64, key, nanoseconds / 1000,
                    nanoseconds % 1000);
}

static void begin(struct writer *w, char phase, const char *name, size_t thread, int64_t at)
{
    bth_text_printf(&w->text, ",\n{\"ph\":\"%c\",\"name\":", phase);
    add_string(&w->text, name);
    bth_text_printf(&w->text, ",\"pid\":1,\"tid\":%zu%s", thread,
                    phase == 'i' ? ",\"s\":\"t\"" : "");
    add_time(&w->text, "ts", at);
}

static void name_thread(struct writer *w, size_t thread, const char *name, size_t number)
{
    begin(w, 'M', "thread_name", thread, 0);
    bth_text_printf(&w->text, ",\"args\":{\"name\":\"%s", name);
    if (number > 0)
        bth_text_printf(&w->text, " %zu", number);
    bth_text_printf(&w->text, "\"}}");
}

/* The first lane of its track that is free then, or else the last. */
static size_t thread_for(struct writer *w, size_t track, int64_t start, int64_t end)
{
    const char *name = w->trace->tracks[track].name;
    size_t lane = 0;

    while (lane < LANES - 1 && w->lane_ends[track][lane] > start)
        lane++;
    const size_t thread = (track + 1) * 100 + lane;
    if (lane == w->lane_counts[track]) {
        w->lane_counts[track]++;
        name_thread(w, thread, name ? name : "queue", name ? 0 : track + 1);
    }
    w->lane_ends[track][lane] = BTH_MAX(w->lane_ends[track][lane], end);
    return thread;
}

/* One with no times is an instant, at its enqueue. */
static void add_command(struct writer *w, const struct bth_record *r, int64_t at)
{
    const int64_t duration = r->command.end - r->command.start;
    const size_t thread = thread_for(w, r->command.track, at, at + duration);

    begin(w, r->command.profiled ? 'X' : 'i', r->note.name ? r->note.name : r->note.kind, thread,
          at);
    if (r->command.profiled)
        add_time(&w->text, "dur", duration);
    bth_text_printf(&w->text, ",\"cat\":\"%s\",\"args\":{", r->note.kind);
    if (r->note.detail) {
        bth_text_printf(&w->text, "\"op\":");
        add_string(&w->text, r->note.detail);
    } else if (r->note.bytes > 0) {
        bth_text_printf(&w->text, "\"bytes\":%" PRIu64, r->note.bytes);
    }
    if (r->command.outcome != CL_COMPLETE)
        bth_text_printf(&w->text, "%s\"error\":%d", r->note.detail || r->note.bytes ? "," : "",
                        r->command.outcome);
    bth_text_printf(&w->text, "}}");
}

static void add_counter(struct writer *w, int64_t at, const char *name, const char *key,
                        uint64_t value)
{
    begin(w, 'C', name, MEMORY_THREAD, at);
    bth_text_printf(&w->text, ",\"args\":{\"%s\":%" PRIu64 "}}", key, value);
}

static void add_change(struct writer *w, const struct bth_record *r, int64_t at)
{
    const enum berth_event_kind kind = r->change.kind;
    const char *owner = berth_owner_name(r->change.owner);

    if (kind == BERTH_EVENT_UPLOAD || kind == BERTH_EVENT_DOWNLOAD) {
        add_counter(w, at, kind == BERTH_EVENT_UPLOAD ? "uploaded" : "downloaded", "bytes",
                    r->change.total);
        return;
    }
    begin(w, 'i', r->note.kind, MEMORY_THREAD, at);
    bth_text_printf(&w->text, ",\"cat\":\"memory\",\"args\":{\"label\":");
    add_string(&w->text, r->note.name);
    bth_text_printf(&w->text, ",\"owner\":\"%s\",\"bytes\":%" PRIu64 "}}", owner, r->note.bytes);
    if (kind == BERTH_EVENT_EVICT) {
        add_counter(w, at, "evicted", "bytes", r->change.total);
        return;
    }
    begin(w, 'C', "ledger", MEMORY_THREAD, at);
    bth_text_printf(&w->text,
                    ",\"args\":{\"live_bytes\":%" PRIu64 ",\"retired_bytes\":%" PRIu64
                    ",\"idle_bytes\":%" PRIu64 "}}",
                    r->change.live_bytes, r->change.retired_bytes, r->change.idle_bytes);
    if (kind == BERTH_EVENT_CREATE || kind == BERTH_EVENT_RELEASE)
        add_counter(w, at, "held", "bytes",
                    r->change.live_bytes + r->change.retired_bytes + r->change.idle_bytes);
    else if (kind != BERTH_EVENT_RECLAIM)
        add_counter(w, at, owner, "live_bytes", r->change.owner_live_bytes);
}

static int earlier_first(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;

    return a->at != b->at ? BTH_COMPARE(a->at, b->at) : BTH_COMPARE(a->order, b->order);
}

/* With the mutex. The tightest of the commands' bounds puts the device's times on our clock. */
static struct entry *list_entries(const struct berth_trace *trace, size_t *out_count)
{
    int64_t lead = INT64_MAX;
    size_t count = 0;

    BTH_EACH (link, &trace->ended) {
        const struct bth_record *r = BTH_OUTER(link, struct bth_record, link);

        if (r->is_command && r->command.profiled)
            lead = BTH_MIN(lead, r->command.most_lead);
        count++;
    }
    struct entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries)
        return NULL;
    *out_count = 0;
    BTH_EACH (link, &trace->ended) {
        const struct bth_record *r = BTH_OUTER(link, struct bth_record, link);
        const int64_t at =
            r->is_command && r->command.profiled ? r->command.start + lead : r->noted_at;

        entries[*out_count] = (struct entry){r, BTH_MAX(at, 0), *out_count};
        ++*out_count;
    }
    qsort(entries, count, sizeof *entries, earlier_first);
    return entries;
}

/* With the mutex. */
static void write_all(struct writer *w)
{
    size_t count = 0;
    struct entry *entries = list_entries(w->trace, &count);

    w->text.failed = entries == NULL;
    bth_text_printf(
        &w->text,
        "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"berth\":\"%s\",\"dropped\":%" PRIu64
        "},\"traceEvents\":[\n"
        "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,\"args\":{\"name\":",
        berth_version(), w->trace->dropped);
    add_string(&w->text, w->trace->device);
    bth_text_printf(&w->text, "}}");
    name_thread(w, MEMORY_THREAD, "memory", 0);
    if (w->trace->dropped > 0) {
        begin(w, 'i', "records were dropped", MEMORY_THREAD, count > 0 ? entries[0].at : 0);
        bth_text_printf(&w->text, ",\"args\":{\"count\":%" PRIu64 "}}", w->trace->dropped);
    }
    for (size_t i = 0; i < count; i++)
        (entries[i].record->is_command ? add_command : add_change)(w, entries[i].record,
                                                                   entries[i].at);
    bth_text_printf(&w->text, "\n]}\n");
    free(entries);
}

enum berth_status berth_trace_to_json(struct berth_trace *trace, char **out_json,
                                      struct berth_error *error)
{
    struct writer w = {trace};

    BTH_REQUIRE(out_json, error);
    *out_json = NULL;
    BTH_REQUIRE(trace, error);
    bth_trace_gather(trace);
    pthread_mutex_lock(&trace->lock);
    write_all(&w);
    pthread_mutex_unlock(&trace->lock);
    return bth_text_finish(&w.text, out_json, error);
}

enum berth_status berth_trace_save(struct berth_trace *trace, const char *path,
                                   struct berth_error *error)
{
    char *json = NULL;

    BTH_REQUIRE(path, error);
    BTH_TRY(berth_trace_to_json(trace, &json, error));
    const enum berth_status status = berth_file_write(path, json, strlen(json), error);
    free(json);
    return status;
}
