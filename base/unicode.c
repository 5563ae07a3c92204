#include "base/unicode.h"

#include "base/text.h"

#include <string.h>

#define MAX_SPELLED 64 /* characters */

uint32_t bth_utf8_code(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    const size_t count = bth_utf8_length(text, length);
    uint32_t code = count == 0 ? 0 : bytes[0] & (count == 1 ? 0x7FU : 0x7FU >> count);

    for (size_t i = 1; i < count; i++)
        code = code << 6 | (bytes[i] & 0x3FU);
    return code;
}

/* Unicode's White_Space and Default_Ignorable_Code_Point, with the controls above ASCII. */
enum bth_appearance bth_appearance_of(uint32_t code)
{
    static const struct {
        uint32_t first;
        uint32_t last;
        enum bth_appearance appearance;
    } ranges[] = {
        {0x80, 0x9F, BTH_INVISIBLE},       {0xA0, 0xA0, BTH_SPACE},
        {0xAD, 0xAD, BTH_INVISIBLE},       {0x34F, 0x34F, BTH_JOINER},
        {0x61C, 0x61C, BTH_INVISIBLE},     {0x115F, 0x1160, BTH_INVISIBLE},
        {0x1680, 0x1680, BTH_SPACE},       {0x17B4, 0x17B5, BTH_INVISIBLE},
        {0x180B, 0x180F, BTH_JOINER},      {0x2000, 0x200A, BTH_SPACE},
        {0x200B, 0x200B, BTH_INVISIBLE},   {0x200C, 0x200D, BTH_JOINER},
        {0x200E, 0x200F, BTH_INVISIBLE},   {0x2028, 0x202E, BTH_INVISIBLE},
        {0x202F, 0x202F, BTH_SPACE},       {0x205F, 0x205F, BTH_SPACE},
        {0x2060, 0x206F, BTH_INVISIBLE},   {0x3000, 0x3000, BTH_SPACE},
        {0x3164, 0x3164, BTH_INVISIBLE},   {0xFE00, 0xFE0F, BTH_JOINER},
        {0xFEFF, 0xFEFF, BTH_SPACE},       {0xFFA0, 0xFFA0, BTH_INVISIBLE},
        {0xFFF0, 0xFFFB, BTH_INVISIBLE},   {0x1BCA0, 0x1BCA3, BTH_INVISIBLE},
        {0x1D173, 0x1D17A, BTH_INVISIBLE}, {0xE0000, 0xE00FF, BTH_INVISIBLE},
        {0xE0100, 0xE01EF, BTH_JOINER},    {0xE01F0, 0xE0FFF, BTH_INVISIBLE},
    };

    for (size_t i = 0; i < BTH_COUNT(ranges) && ranges[i].first <= code; i++)
        if (code <= ranges[i].last)
            return ranges[i].appearance;
    return BTH_VISIBLE;
}

void bth_error_spell(struct berth_error *error, const char *name)
{
    const char *end = name + strlen(name);
    const char *at = name;

    while (at < end && (unsigned char)*at < 0x80)
        at++;
    if (at == end || !bth_utf8_valid(name))
        return;
    bth_error_append(error, " (spelled ");
    for (size_t count = 0; name < end && count < MAX_SPELLED; count++) {
        const uint32_t code = bth_utf8_code(name, (size_t)(end - name));

        if (code < 0x80)
            bth_error_append(error, "%c", *name);
        else
            bth_error_append(error, "<U+%04" PRIX32 ">", code);
        name += bth_utf8_length(name, (size_t)(end - name));
    }
    bth_error_append(error, "%s)", name < end ? "..." : "");
}
