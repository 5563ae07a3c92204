/* Text: a growing buffer, UTF-8, and numbers that ignore the locale. */
#ifndef BTH_BASE_TEXT_H
#define BTH_BASE_TEXT_H

#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>

/* All zeros is empty. A failed allocation is remembered, so that only the end needs a check. */
struct bth_text {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

void bth_text_add(struct bth_text *text, const void *bytes, size_t length);
void bth_text_printf(struct bth_text *text, const char *format, ...) BTH_PRINTF(2, 3);

/* Seven bits a byte, the lowest first, as Protocol Buffers spell an integer. */
void bth_text_add_varint(struct bth_text *text, uint64_t value);

/* Hands the string to the caller, who frees it. The buffer is empty afterwards. */
enum berth_status bth_text_finish(struct bth_text *text, char **out_string,
                                  struct berth_error *error);

/* The length of the character that starts the text, or 0 if that is not valid UTF-8. */
size_t bth_utf8_length(const char *text, size_t length);

bool bth_utf8_valid(const char *text);

/* The length of the byte order mark that starts the text: 3 or 0. */
size_t bth_utf8_bom(const char *text, size_t length);

/* Whether the text starts with a byte order mark of UTF-16. */
bool bth_is_utf16(const char *text, size_t length);

/* These compare without regard to the case of ASCII letters. */
bool bth_text_equal_nocase(const char *a, const char *b);
bool bth_text_ends_with(const char *text, const char *ending);

/* vsnprintf in the C locale, whichever the program has set. */
int bth_format(char *buffer, size_t size, const char *format, va_list args) BTH_PRINTF(3, 0);

/* strtod in the C locale. */
double bth_text_to_real(const char *text, char **out_end);

static inline bool bth_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline char bth_to_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

#endif
