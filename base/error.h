/* Raising errors, and adding context to them on the way up. */
#ifndef BTH_BASE_ERROR_H
#define BTH_BASE_ERROR_H

#include <berth/base.h>

#include <inttypes.h>

#define BTH_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define BTH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define BTH_PLURAL(count) ((count) == 1 ? "" : "s")

/* A place in a text file. Line 0 is no place. */
struct bth_place {
    uint32_t line;
    uint32_t column;
};

void bth_error_set(struct berth_error *error, enum berth_status status, const char *format, ...)
    BTH_PRINTF(3, 4);

/* Puts "<context>: " before the message. */
void bth_error_prefix(struct berth_error *error, const char *format, ...) BTH_PRINTF(2, 3);

void bth_error_append(struct berth_error *error, const char *format, ...) BTH_PRINTF(2, 3);

/* Shortens a message that long names have filled, so that a last clause still fits. */
void bth_error_leave_room(struct berth_error *error);

/* Puts "path:line:column: ", or "path: ", before the message. */
void bth_error_locate(struct berth_error *error, const char *path, struct bth_place place);

/* Sets the error and yields `status`. A macro, so that analysers can see the value. */
#define BTH_FAIL(error, status, ...)                                                               \
    (bth_error_set((error), (status), __VA_ARGS__), (enum berth_status)(status))
#define BTH_BAD(error, ...) BTH_FAIL((error), BERTH_BAD_INPUT, __VA_ARGS__)
#define BTH_NO_MEMORY(error) BTH_FAIL((error), BERTH_NO_MEMORY, "the host is out of memory")

/* Returns from the calling function if `call` fails. */
#define BTH_TRY(call)                                                                              \
    do {                                                                                           \
        const enum berth_status try_status = (call);                                               \
        if (try_status != BERTH_OK)                                                                \
            return try_status;                                                                     \
    } while (0)

/* Returns from a public function whose caller broke `condition`. */
#define BTH_REQUIRE(condition, error)                                                              \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return BTH_FAIL((error), BERTH_BAD_ARGUMENT, "%s requires %s", __func__, #condition);  \
    } while (0)

#endif
