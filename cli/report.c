#include "cli/report.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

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

void say(FILE *stream, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    for (const unsigned char *c = (unsigned char *)text; *c; c++) {
        const bool is_c1 = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;

        if (is_c1 || *c == 0x7F || (*c < ' ' && *c != '\n' && *c != '\t'))
            fprintf(stream, "\\x%02x", is_c1 ? *++c : *c);
        else
            fputc(*c, stream);
    }
    free(text);
}

void say_size(const char *label, uint64_t bytes, const char *remark)
{
    say(stdout, "%-12s%11s%s%s\n", label, berth_size_format(bytes).text, remark[0] ? "  " : "",
        remark);
}

enum berth_status print_json(json_t *json, struct berth_error *error)
{
    char *text = json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(9));

    json_decref(json);
    if (!text)
        return NO_MEMORY(error);
    puts(text);
    free(text);
    return BERTH_OK;
}
