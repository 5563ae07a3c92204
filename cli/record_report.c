/* What berth record found, for people and as JSON. */
#include "cli/record.h"

#include <string.h>

#define SHOWN 8

enum group {
    AT_PEAK,
    LEAKED,
    UNUSED,
    HOST_POINTER,
    GROUPS
};

struct sum {
    size_t count;
    uint64_t bytes;
    const struct berth_recorded *largest[SHOWN];
};

struct report {
    const struct findings *findings;
    const struct berth_recording_info *info;
    struct berth_ledger_snapshot ledger;
    struct sum sums[GROUPS];
    const char *notes[3];
    size_t note_count;
};

static bool is_in(const struct berth_recorded *memory, enum group group)
{
    const bool answers[] = {memory->at_peak, memory->leaked, !memory->first_use,
                            memory->host_pointer};

    return answers[group];
}

static struct sum sum_of(const struct berth_recording *recording, enum group group)
{
    struct sum sum = {0};

    for (size_t i = 0; i < berth_recording_info(recording)->recorded_count; i++) {
        const struct berth_recorded *memory = berth_recording_get(recording, i);

        if (!is_in(memory, group))
            continue;
        size_t place = sum.count < SHOWN ? sum.count : SHOWN;
        for (; place > 0 && sum.largest[place - 1]->size < memory->size; place--)
            if (place < SHOWN)
                sum.largest[place] = sum.largest[place - 1];
        if (place < SHOWN)
            sum.largest[place] = memory;
        sum.count++;
        sum.bytes += memory->size;
    }
    return sum;
}

static void add_notes(struct report *r)
{
    const struct berth_recording_info *info = r->info;

    if (info->incomplete)
        r->notes[r->note_count++] = "The recording is incomplete: the layer ran out of memory, or "
                                    "of room under TMPDIR.";
    else if (info->process_count == 0)
        r->notes[r->note_count++] =
            "No process loaded the layer: the program made no OpenCL call, found no driver, or "
            "uses a loader without layers. ocl-icd has them from version 2.3.";
    if (info->concurrent)
        r->notes[r->note_count++] = "Commands may have overlapped, on several queues or out of "
                                    "order. The plan holds if they run in the order of their "
                                    "enqueues.";
    if (info->command_buffers)
        r->notes[r->note_count++] = "Command buffers hide their uses from a layer, so lifetimes "
                                    "run from creation to release.";
}

static json_t *group_json(const struct berth_recording *recording, enum group group)
{
    json_t *list = json_array();

    for (size_t i = 0; list && i < berth_recording_info(recording)->recorded_count; i++) {
        const struct berth_recorded *m = berth_recording_get(recording, i);

        if (is_in(m, group))
            list =
                with_item(list, json_pack("{ss sI sI so}", "id", m->id, "size", (json_int_t)m->size,
                                          "process", (json_int_t)m->process_id, "first_use",
                                          m->first_use ? json_of_text(m->first_use) : json_null()));
    }
    return list;
}

static json_t *notes_json(const struct report *r)
{
    json_t *list = json_array();

    for (size_t i = 0; i < r->note_count; i++)
        list = with_item(list, json_string(r->notes[i]));
    return list;
}

static json_t *report_json(const struct report *r)
{
    const struct findings *f = r->findings;
    const struct berth_recording_info *info = r->info;

    return json_pack(
        "{so si si sI sI sI sI sI sI sI sI sb sI sI sI sf so so so so so}", "program",
        json_of_text(f->program), "exit_status", f->ending.status, "signal", f->ending.signal,
        "processes", (json_int_t)info->process_count, "buffers", (json_int_t)info->recorded_count,
        "views", (json_int_t)info->view_count, "refused", (json_int_t)info->refused_count, "steps",
        (json_int_t)info->step_count, "peak_bytes", (json_int_t)r->ledger.high_water_bytes,
        "plan_bytes", (json_int_t)f->packing->height, "lower_bound_bytes",
        (json_int_t)f->packing->lower_bound, "optimal", f->packing->optimal, "leaked_bytes",
        (json_int_t)r->sums[LEAKED].bytes, "unused_bytes", (json_int_t)r->sums[UNUSED].bytes,
        "host_pointer_bytes", (json_int_t)r->sums[HOST_POINTER].bytes, "allocation_ms",
        (double)r->ledger.driver_nanoseconds / 1e6, "at_peak", group_json(f->recording, AT_PEAK),
        "leaks", group_json(f->recording, LEAKED), "unused", group_json(f->recording, UNUSED),
        "notes", notes_json(r), "ledger", ledger_json(&r->ledger));
}

static void say_sum(FILE *stream, const char *label, const struct sum *sum)
{
    say(stream, "%-12s%11s  %" PRIu64 " bytes in %zu buffer%s\n", label,
        berth_size_format(sum->bytes).text, sum->bytes, sum->count, PLURAL(sum->count));
}

static void say_largest(FILE *stream, const char *title, const struct sum *sum)
{
    if (sum->count > 0)
        say(stream, "\n%s:\n", title);
    for (size_t i = 0; i < sum->count && i < SHOWN; i++) {
        const struct berth_recorded *m = sum->largest[i];

        say(stream, "%12s  %s, %s%s\n", berth_size_format(m->size).text, m->id,
            m->first_use ? "first used by " : "never used", m->first_use ? m->first_use : "");
    }
    if (sum->count > SHOWN)
        say(stream, "and %zu more, which --json lists\n", sum->count - SHOWN);
}

static void say_figures(FILE *stream, const struct report *r)
{
    const struct berth_ledger_snapshot *ledger = &r->ledger;
    const uint64_t plan = r->findings->packing->height;

    fputc('\n', stream);
    say_sum(stream, "peak", &r->sums[AT_PEAK]);
    if (ledger->held_high_water_bytes - ledger->high_water_bytes > ledger->high_water_bytes / 100)
        say(stream, "%-12s%11s  with what was released, but still in use\n", "held",
            berth_size_format(ledger->held_high_water_bytes).text);
    say(stream, "%-12s%11s  %" PRIu64 " bytes: %.1f%% of the peak%s\n", "plan needs",
        berth_size_format(plan).text, plan,
        ledger->high_water_bytes ? 100 * (double)plan / (double)ledger->high_water_bytes : 100,
        r->findings->packing->optimal ? ", optimal" : "");
    say_sum(stream, "leaked", &r->sums[LEAKED]);
    if (r->sums[UNUSED].count > 0)
        say_sum(stream, "never used", &r->sums[UNUSED]);
    if (r->sums[HOST_POINTER].count > 0)
        say_sum(stream, "host pointer", &r->sums[HOST_POINTER]);
    say(stream, "%-12s%8.3f ms  to create and release %s in all", "allocating",
        (double)ledger->driver_nanoseconds / 1e6, berth_size_format(ledger->created_bytes).text);
    if (r->info->refused_count > 0)
        say(stream, "; the driver refused %" PRIu64, r->info->refused_count);
    fputc('\n', stream);
    say_largest(stream, "At the peak", &r->sums[AT_PEAK]);
    say_largest(stream, "Leaked", &r->sums[LEAKED]);
}

static void say_report(FILE *stream, const struct report *r)
{
    const struct berth_recording_info *info = r->info;
    const struct ending ending = r->findings->ending;

    say(stream, "berth recorded %s: %zu buffer%s over %" PRIu64 " step%s", r->findings->program,
        info->recorded_count, PLURAL(info->recorded_count), info->step_count,
        PLURAL(info->step_count));
    if (info->process_count > 1)
        say(stream, ", in %zu processes", info->process_count);
    if (ending.signal)
        say(stream, "; signal %d ended it (%s)", ending.signal, strsignal(ending.signal));
    else if (ending.status)
        say(stream, "; its exit status is %d", ending.status);
    fputc('\n', stream);
    if (info->process_count > 0)
        say_figures(stream, r);
    for (size_t i = 0; i < r->note_count; i++)
        say(stream, "\n%s\n", r->notes[i]);
}

enum berth_status write_findings(FILE *stream, const struct findings *findings, bool json,
                                 struct berth_error *error)
{
    struct report r = {findings, berth_recording_info(findings->recording), {sizeof r.ledger}};

    TRY(berth_ledger_read(r.info->ledger, BERTH_OWNER_ALL, &r.ledger, error));
    for (enum group group = 0; group < GROUPS; group++)
        r.sums[group] = sum_of(findings->recording, group);
    add_notes(&r);
    if (json)
        return write_json(stream, report_json(&r), error);
    say_report(stream, &r);
    return BERTH_OK;
}
