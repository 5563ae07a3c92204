#include "base/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `more` bytes and a terminator. */
static bool reserve(struct bth_text *text, size_t more)
{
    if (text->failed || more < text->capacity - text->length)
        return !text->failed;
    const size_t capacity = 2 * (text->length + more) + 64;
    char *data = more < PTRDIFF_MAX / 4 ? realloc(text->data, capacity) : NULL;
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void bth_text_add(struct bth_text *text, const void *bytes, size_t length)
{
    if (!reserve(text, length))
        return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void bth_text_add_varint(struct bth_text *text, uint64_t value)
{
    do {
        const unsigned char byte = (value & 0x7F) | (value > 0x7F ? 0x80 : 0);

        bth_text_add(text, &byte, 1);
    } while (value >>= 7);
}

void bth_text_printf(struct bth_text *text, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const int length = bth_format(NULL, 0, format, args);
    va_end(args);
    text->failed |= length < 0;
    if (!reserve(text, (size_t)length))
        return;
    va_start(args, format);
    bth_format(text->data + text->length, (size_t)length + 1, format, args);
    va_end(args);
    text->length += (size_t)length;
}

enum berth_status bth_text_finish(struct bth_text *text, char **out_string,
                                  struct berth_error *error)
{
    bth_text_add(text, "", 0);
    const struct bth_text done = *text;
    *text = (struct bth_text){0};
    if (done.failed) {
        free(done.data);
        *out_string = NULL;
        return BTH_NO_MEMORY(error);
    }
    *out_string = done.data;
    return BERTH_OK;
}

size_t bth_utf8_length(const char *text, size_t length)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (length == 0 || bytes[0] < 0x80)
        return length > 0;
    const size_t count = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || count > length)
        return 0;
    uint32_t code = bytes[0] & (0x7FU >> count);
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[count] || code > 0x10FFFF || surrogate ? 0 : count;
}

bool bth_utf8_valid(const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        const size_t length = bth_utf8_length(text, left);

        if (length == 0)
            return false;
        text += length;
        left -= length;
    }
    return true;
}

size_t bth_utf8_bom(const char *text, size_t length)
{
    return length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

bool bth_is_utf16(const char *text, size_t length)
{
    return length >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0);
}

bool bth_text_equal_nocase(const char *a, const char *b)
{
    while (*a && bth_to_lower(*a) == bth_to_lower(*b)) {
        a++;
        b++;
    }
    return *a == *b;
}

bool bth_text_ends_with(const char *text, const char *ending)
{
    const size_t length = strlen(text);
    const size_t tail = strlen(ending);

    return length >= tail && bth_text_equal_nocase(text + length - tail, ending);
}

/* The C locale is built in, so it takes no memory. Returns the thread's own. */
static locale_t use_plain_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void restore_locale(locale_t own)
{
    locale_t plain = uselocale(own);

    if (plain != own)
        freelocale(plain);
}

int bth_format(char *buffer, size_t size, const char *format, va_list args)
{
    locale_t own = use_plain_locale();
    const int length = vsnprintf(buffer, size, format, args);

    restore_locale(own);
    return length;
}

double bth_text_to_real(const char *text, char **out_end)
{
    locale_t own = use_plain_locale();
    const double value = strtod(text, out_end);

    restore_locale(own);
    return value;
}
