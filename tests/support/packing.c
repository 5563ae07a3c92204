#include "tests/support/packing.h"

#include <stdlib.h>

/* For calls in long loops: Check's own assertions write to a file each time that they pass. */
static void must(enum berth_status status)
{
    if (status != BERTH_OK)
        ck_abort_msg("%s", fault.message);
}

static void destroy_lifetimes(void *lifetimes)
{
    berth_lifetimes_destroy(lifetimes);
}

static void destroy_packing(void *packing)
{
    berth_packing_destroy(packing);
}

struct berth_lifetimes *keep_lifetimes(struct berth_lifetimes *lifetimes)
{
    return defer(lifetimes, destroy_lifetimes);
}

struct berth_lifetimes *no_lifetimes(void)
{
    struct berth_lifetimes *lifetimes = NULL;

    must(berth_lifetimes_create("test", &lifetimes, &fault));
    return keep_lifetimes(lifetimes);
}

struct berth_lifetimes *lifetimes_of(const char *csv)
{
    struct berth_lifetimes *lifetimes = NULL;

    OK(berth_lifetimes_parse(csv, "t.csv", &lifetimes, &fault));
    return keep_lifetimes(lifetimes);
}

void add_lifetime(struct berth_lifetimes *lifetimes, struct berth_lifetime buffer)
{
    buffer.struct_size = sizeof buffer;
    must(berth_lifetimes_add(lifetimes, &buffer, &fault));
}

const struct berth_packing_info *packed(const struct berth_lifetimes *lifetimes,
                                        struct berth_pack_options options)
{
    struct berth_packing *packing = NULL;

    options.struct_size = sizeof options;
    must(berth_pack(lifetimes, &options, &packing, &fault));
    return berth_packing_info(defer(packing, destroy_packing));
}

const struct berth_packing_info *pack_checked(const struct berth_lifetimes *lifetimes,
                                              struct berth_pack_options options)
{
    const struct berth_packing_info *info = packed(lifetimes, options);
    uint64_t height = 0;
    char *csv = NULL;

    ck_assert_ptr_nonnull(info->offsets);
    OK(berth_lifetimes_to_csv(lifetimes, info->offsets, &csv, &fault));
    OK(berth_lifetimes_check(lifetimes_of(defer(csv, free)), UINT64_MAX, &height, &fault));
    ck_assert_uint_eq(height, info->height);
    ck_assert_uint_le(info->lower_bound, height);
    for (size_t i = 0; i < info->count; i++) {
        const struct berth_lifetime *buffer = berth_lifetimes_get(lifetimes, i);

        if (buffer->has_offset && buffer->offset != info->offsets[i])
            ck_abort_msg("\"%s\" has left its pin", buffer->id);
    }
    return info;
}

struct berth_lifetimes *tangle(uint64_t seed, int64_t count, int64_t longest, bool features)
{
    struct berth_lifetimes *lifetimes = no_lifetimes();

    for (int64_t i = 0; i < count; i++) {
        struct berth_lifetime b = {.lower = i + roll(&seed, 3),
                                   .size = 2 + (uint64_t)roll(&seed, 1000)};
        const struct berth_gap gap = {b.lower + 1, b.lower + 3, 0, (uint64_t)roll(&seed, 2)};

        b.upper = b.lower + 4 + roll(&seed, longest);
        if (features) {
            b.alignment = UINT64_C(1) << roll(&seed, 4);
            b.gaps = &gap;
            b.gap_count = i % 5 == 0;
            b.has_offset = i % (longest + 8) == 0;
            b.offset = 8 * (uint64_t)roll(&seed, 40 * longest);
        }
        add_lifetime(lifetimes, b);
    }
    return lifetimes;
}
