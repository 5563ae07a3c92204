/* Errors, and what the commands print. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <berth/ledger.h>

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const enum berth_status try_status = (call);                                               \
        if (try_status != BERTH_OK)                                                                \
            return try_status;                                                                     \
    } while (0)

#define FAIL(error, code, ...)                                                                     \
    (snprintf((error)->message, sizeof(error)->message, __VA_ARGS__), (error)->status = (code),    \
     (error)->driver_code = 0, (enum berth_status)(code))
#define USAGE(error, ...) FAIL(error, BERTH_BAD_ARGUMENT, __VA_ARGS__)
#define NO_MEMORY(error) FAIL(error, BERTH_NO_MEMORY, "the host is out of memory")

#define PLURAL(count) ((count) == 1 ? "" : "s")

/* Returns `status`. If that is a failure, puts "<context>: " before the message. */
enum berth_status in_context(enum berth_status status, const char *context,
                             struct berth_error *error);

/* For a write that is made even after a failure: `later` is how it went. If both failed, this
 * prints the first message, and the write's takes its place; so does its status, if the first was
 * only the answer no. */
enum berth_status join_failures(enum berth_status status, const struct berth_error *later,
                                struct berth_error *error);

/* Whether the command did its work, and the answer is no. */
bool answer_is_no(enum berth_status status);

/* As fprintf, for one line. Names come from files, and must neither command the terminal nor forge
 * a line. So all that does not show is spelled "\xNN", but the line ends around the format. */
void say(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* One line on the standard error, with a compiler's log below it if there is one. */
void say_error(const struct berth_error *error);

/* One line of a summary: a label, a size, and a remark. */
void say_size(const char *label, uint64_t bytes, const char *remark);

/* Prints the value and releases it. NULL means that memory ran out. */
enum berth_status write_json(FILE *stream, json_t *json, struct berth_error *error);

static inline enum berth_status print_json(json_t *json, struct berth_error *error)
{
    return write_json(stdout, json, error);
}

static inline double percent_above(uint64_t height, uint64_t bound)
{
    return bound > 0 ? 100 * (double)(height - bound) / (double)bound : 0;
}

/* Bytes that are not UTF-8 are taken as Latin-1. Both are NULL when memory runs out. */
json_t *json_of_text(const char *text);
json_t *ledger_json(const struct berth_ledger_snapshot *snapshot);

/* Takes over both. NULL if either is, or if memory runs out. */
json_t *with_item(json_t *list, json_t *item);

/* Removes the member if it is null. json_pack's "o*" would also drop one for want of memory. */
json_t *without_null(json_t *object, const char *key);

#endif
