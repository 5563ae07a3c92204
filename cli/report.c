#include "cli/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define BUILD_FAILURE (-11) /* CL_BUILD_PROGRAM_FAILURE, in a build that may have no OpenCL */

enum berth_status in_context(enum berth_status status, const char *context,
                             struct berth_error *error)
{
    char *joined = NULL;

    if (status != BERTH_OK && asprintf(&joined, "%s: %s", context, error->message) >= 0) {
        snprintf(error->message, sizeof error->message, "%s", joined);
        free(joined);
    }
    return status;
}

bool answer_is_no(enum berth_status status)
{
    return status == BERTH_DOES_NOT_FIT || status == BERTH_INVALID_PLAN || status == BERTH_MISMATCH;
}

enum berth_status join_failures(enum berth_status status, const struct berth_error *later,
                                struct berth_error *error)
{
    if (later->status == BERTH_OK)
        return status;
    if (status != BERTH_OK)
        say_error(error);
    *error = *later;
    return status == BERTH_OK || answer_is_no(status) ? later->status : status;
}

/* The length of the character at `at`, or 0 if its first byte is to be spelled out. */
static size_t shown_length(const unsigned char *at)
{
    static const uint32_t shown[][3] = {
        /* A length in UTF-8, and the first and the last of a range of characters. */
        {1, 0x20, 0x7E},     {2, 0xA0, 0x7FF},    {3, 0x800, 0x2027},    {3, 0x202F, 0x2065},
        {3, 0x206A, 0xD7FF}, {3, 0xE000, 0xFFFD}, {4, 0x10000, 0x10FFFF}};
    const size_t length = 1U + (*at >= 0xC0) + (*at >= 0xE0) + (*at >= 0xF0);
    uint32_t code = length > 1 ? *at & (0xFFU >> length) : *at;

    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    for (size_t i = 0; i < sizeof shown / sizeof *shown; i++)
        if (length == shown[i][0] && code >= shown[i][1] && code <= shown[i][2])
            return length;
    return 0;
}

/* Its first `lead` bytes, and its last `trail`, are line ends of the command's own. */
static void show(FILE *stream, const char *text, size_t lead, size_t trail)
{
    const size_t size = strlen(text);

    for (size_t at = 0; at < size;) {
        const unsigned char *c = (const unsigned char *)text + at;
        const bool is_own = *c == '\n' && (at < lead || at + trail >= size);
        const size_t length = is_own ? 1 : shown_length(c);

        if (length > 0)
            fwrite(c, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", *c);
        at += length + (length == 0);
    }
}

void say(FILE *stream, const char *format, ...)
{
    char brief[2 * sizeof(struct berth_error)]; /* so that a want of memory can be reported */
    char *text = NULL;
    size_t end = strlen(format);
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(brief, sizeof brief, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    if (length >= (int)sizeof brief && vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    while (end > 0 && format[end - 1] == '\n')
        end--;
    show(stream, text ? text : brief, strspn(format, "\n"), strlen(format + end));
    free(text);
}

void say_error(const struct berth_error *error)
{
    const char *line_ends = error->driver_code == BUILD_FAILURE ? "\n" : "";
    const char *lead = "berth: ";

    for (const char *line = error->message; *line; lead = "") {
        const size_t length = strcspn(line, line_ends);

        say(stderr, "%s%.*s\n", lead, (int)length, line);
        line += length + (line[length] != '\0');
    }
}

void say_size(const char *label, uint64_t bytes, const char *remark)
{
    say(stdout, "%-12s%11s%s%s\n", label, berth_size_format(bytes).text, remark[0] ? "  " : "",
        remark);
}

json_t *with_item(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

json_t *without_null(json_t *object, const char *key)
{
    if (json_is_null(json_object_get(object, key)))
        json_object_del(object, key);
    return object;
}

/* Not with json_dumps, which leaves out a key that it has no memory for. */
enum berth_status write_json(FILE *stream, json_t *json, struct berth_error *error)
{
    const size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(9);
    const size_t size = json_dumpb(json, NULL, 0, flags);
    char *text = size > 0 ? calloc(size + 1, 1) : NULL;
    const bool whole = text && json_dumpb(json, text, size, flags) == size;

    json_decref(json);
    if (whole)
        fprintf(stream, "%s\n", text);
    free(text);
    return whole ? BERTH_OK : NO_MEMORY(error);
}

json_t *json_of_text(const char *text)
{
    errno = 0;
    json_t *json = json_string(text);
    unsigned char *wide = json || errno == ENOMEM ? NULL : calloc(strlen(text) + 1, 2);
    size_t length = 0;

    for (const unsigned char *c = (const unsigned char *)text; wide && *c; c++) {
        if (*c >= 0x80)
            wide[length++] = 0xC0 | *c >> 6;
        wide[length++] = *c >= 0x80 ? *c & 0xBF : *c;
    }
    json = wide ? json_string((char *)wide) : json;
    free(wide);
    return json;
}

json_t *ledger_json(const struct berth_ledger_snapshot *snapshot)
{
    /* clang-format off */
#define FIELD(name) {#name, snapshot->name}
    /* clang-format on */
    const struct {
        const char *key;
        uint64_t value;
    } fields[] = {
        FIELD(held_high_water_bytes),
        FIELD(high_water_bytes),
        FIELD(submitted_high_water_bytes),
        FIELD(held_bytes),
        FIELD(live_bytes),
        FIELD(retired_bytes),
        FIELD(idle_bytes),
        FIELD(live_buffers),
        FIELD(retired_buffers),
        FIELD(host_bytes),
        FIELD(allocations),
        FIELD(allocated_bytes),
        FIELD(frees),
        FIELD(freed_bytes),
        FIELD(buffers_created),
        FIELD(created_bytes),
        FIELD(buffers_released),
        FIELD(released_bytes),
        FIELD(evictions),
        FIELD(evicted_bytes),
        FIELD(uploaded_bytes),
        FIELD(downloaded_bytes),
        FIELD(driver_nanoseconds),
        FIELD(wait_nanoseconds),
        FIELD(host_allocations),
        FIELD(host_allocated_bytes),
    };
#undef FIELD
    json_t *json = json_object();

    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (json_object_set_new(json, fields[i].key, json_integer((json_int_t)fields[i].value)) !=
            0) {
            json_decref(json);
            return NULL;
        }
    }
    return json;
}
