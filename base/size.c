/* Sizes as people write and read them. */
#include "base/checked.h"
#include "base/text.h"

#include <stdio.h>

static int64_t unit_bytes(const char *name)
{
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {
        {"", 1},
        {"B", 1},
        {"KB", INT64_C(1000)},
        {"MB", INT64_C(1000000)},
        {"GB", INT64_C(1000000000)},
        {"TB", INT64_C(1000000000000)},
        {"KiB", INT64_C(1) << 10},
        {"MiB", INT64_C(1) << 20},
        {"GiB", INT64_C(1) << 30},
        {"TiB", INT64_C(1) << 40},
    };

    for (size_t i = 0; i < BTH_COUNT(units); i++)
        if (bth_text_equal_nocase(name, units[i].name))
            return units[i].bytes;
    return 0;
}

enum berth_status berth_size_parse(const char *text, uint64_t *out_bytes, struct berth_error *error)
{
    BTH_REQUIRE(text && out_bytes, error);
    const char *at = text;
    bool overflow = false;
    int64_t whole = 0;

    for (; bth_is_digit(*at); at++)
        whole = bth_add(bth_mul(whole, 10, &overflow), *at - '0', &overflow);
    const char *point = at;
    if (*at == '.' && bth_is_digit(at[1]))
        for (at++; bth_is_digit(*at);)
            at++;
    const int64_t unit = unit_bytes(*at == ' ' && at[1] ? at + 1 : at);
    if (point == text || unit == 0 || (unit == 1 && at != point))
        return BTH_BAD(error, "\"%s\" is not a size; write one like 4096, 64KiB or 1.5GB", text);

    /* Long multiplication from the last decimal, which keeps it exact. */
    int64_t fraction = 0;
    while (--at > point)
        fraction = (fraction + (*at - '0') * unit) / 10;
    const int64_t bytes = bth_add(bth_mul(whole, unit, &overflow), fraction, &overflow);
    if (overflow)
        return BTH_BAD(error, "the size %s overflows: the limit is 2^63 - 1 bytes", text);
    *out_bytes = (uint64_t)bytes;
    return BERTH_OK;
}

struct berth_size_text berth_size_format(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct berth_size_text result;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1023.995; unit++)
        value /= 1024;
    /* Printed as integers, since the locale must not choose the decimal point. */
    const unsigned hundredths = (unsigned)(value * 100 + 0.5);
    if (unit == 0)
        snprintf(result.text, sizeof result.text, "%u B", (unsigned)bytes);
    else
        snprintf(result.text, sizeof result.text, "%u.%02u %s", hundredths / 100, hundredths % 100,
                 units[unit]);
    return result;
}
