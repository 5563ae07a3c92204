/* Reads lifetimes, then packs them, and checks the packing as it is written. */
#include "tests/fuzz/harness.h"

#include <stdlib.h>

static void pack_and_check(const struct berth_lifetimes *lifetimes, size_t choice)
{
    const struct berth_pack_options options = {.struct_size = sizeof options,
                                               .flags = choice % 3 ? 0 : BERTH_PACK_WITHIN_CAPACITY,
                                               .capacity_bytes = choice,
                                               .time_limit_seconds = 0.002,
                                               .threads = 1};
    struct berth_packing *packing = NULL;
    struct berth_lifetimes *packed = NULL;
    uint64_t height = 0;
    char *csv = NULL;

    if (berth_pack(lifetimes, &options, &packing, &fault) != BERTH_OK) {
        HOLDS(fault.status != BERTH_NO_MEMORY);
        return;
    }
    const struct berth_packing_info *info = berth_packing_info(packing);
    if (info->offsets) {
        HOLDS(berth_lifetimes_to_csv(lifetimes, info->offsets, &csv, &fault) == BERTH_OK);
        HOLDS(berth_lifetimes_parse(csv, "packed", &packed, &fault) == BERTH_OK);
        HOLDS(berth_lifetimes_check(packed, UINT64_MAX, &height, &fault) == BERTH_OK);
        HOLDS(height == info->height && info->lower_bound <= height);
    }
    free(csv);
    berth_lifetimes_destroy(packed);
    berth_packing_destroy(packing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file("input.csv", data, size);
    struct berth_lifetimes *lifetimes = NULL;

    if (accepted(berth_lifetimes_load(path, &lifetimes, &fault), path)) {
        berth_lifetimes_check(lifetimes, UINT64_MAX, NULL, &fault);
        pack_and_check(lifetimes, size);
    }
    berth_lifetimes_destroy(lifetimes);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_text(data, size, capacity, seed);
}
