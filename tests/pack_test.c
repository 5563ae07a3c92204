/* The packer, on plain buffers. */
#include "planner/pack/pack.h"
#include "tests/support/support.h"

static void free_region(void *region)
{
    bth_region_free(region);
}

static void expect_apart(const struct bth_buffer *a, const struct bth_buffer *b)
{
    if (a->arena == b->arena && a->lower < b->upper && b->lower < a->upper &&
        a->offset < b->offset + b->size && b->offset < a->offset + a->size)
        ck_abort_msg("two live buffers overlap");
}

static struct bth_packing pack(struct bth_buffer *buffers, size_t count,
                               struct bth_pack_options options)
{
    struct bth_packing packing;

    OK(bth_pack(buffers, count, &options, defer(zeros(sizeof(struct bth_region)), free_region),
                &packing, &fault));
    for (size_t i = 0; i < count; i++) {
        ck_assert_uint_le(buffers[i].offset + buffers[i].size, packing.heights[buffers[i].arena]);
        for (size_t j = 0; j < i; j++)
            expect_apart(&buffers[i], &buffers[j]);
    }
    ck_assert_uint_le(packing.lower_bound_bytes, packing.total_bytes);
    return packing;
}

static struct bth_buffer *random_buffers(uint64_t seed, size_t count)
{
    struct bth_buffer *buffers = zeros(count * sizeof *buffers);

    for (size_t i = 0; i < count; i++) {
        buffers[i].lower = roll(&seed, 60);
        buffers[i].upper = buffers[i].lower + 1 + roll(&seed, 20);
        buffers[i].size = 1 + (uint64_t)roll(&seed, 1000);
    }
    return buffers;
}

static uint64_t most_live(const struct bth_buffer *buffers, size_t count)
{
    uint64_t most = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t live = 0;

        for (size_t j = 0; j < count; j++)
            live += buffers[j].lower <= buffers[i].lower && buffers[i].lower < buffers[j].upper
                        ? buffers[j].size
                        : 0;
        most = live > most ? live : most;
    }
    return most;
}

START_TEST(a_pinned_buffer_stays)
{
    struct bth_buffer buffers[] = {{0, 1, 100, true, 100}, {0, 1, 100}, {0, 1, 100}};

    ck_assert_uint_eq(pack(buffers, COUNT(buffers), (struct bth_pack_options){0}).total_bytes, 300);
    ck_assert_uint_eq(buffers[0].offset, 100);
}
END_TEST

START_TEST(packings_are_valid_and_near_the_bound)
{
    const size_t count = 10 + 12 * (size_t)_i;
    struct bth_buffer *buffers = random_buffers((uint64_t)_i, count);
    const struct bth_packing packing = pack(buffers, count, (struct bth_pack_options){0});

    ck_assert_uint_eq(packing.lower_bound_bytes, most_live(buffers, count));
    ck_assert_uint_le(packing.total_bytes, packing.lower_bound_bytes * 103 / 100);
}
END_TEST

START_TEST(no_arena_passes_the_limit)
{
    const struct bth_packing packing =
        pack(random_buffers(7, 100), 100, (struct bth_pack_options){2500, 0.05});

    ck_assert_uint_gt(packing.arena_count, 1);
    for (size_t i = 0; i < packing.arena_count; i++)
        ck_assert_uint_le(packing.heights[i], 2500);
}
END_TEST

START_TEST(out_of_time_it_gives_its_best_and_the_gap)
{
    struct bth_buffer *buffers = random_buffers(3, 2000);
    const struct bth_packing packing = pack(buffers, 2000, (struct bth_pack_options){0, 1e-9});

    ck_assert_uint_eq(packing.lower_bound_bytes, most_live(buffers, 2000));
    ck_assert_uint_gt(packing.total_bytes, packing.lower_bound_bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_pinned_buffer_stays);
    tcase_add_loop_test(tests, packings_are_valid_and_near_the_bound, 0, 10);
    tcase_add_test(tests, no_arena_passes_the_limit);
    tcase_add_test(tests, out_of_time_it_gives_its_best_and_the_gap);
}
