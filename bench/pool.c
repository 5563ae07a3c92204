/* Times the pool against the driver, and against the Vulkan Memory Allocator's virtual block, on
 * one sequence of replacements. docs/benchmarks.md has the method.
 *
 *     pool [LIBVMA.so]
 */
#include "base/clock.h"
#include "base/random.h"

#include <berth/berth.h>

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LIVE 1000
#define SMALLEST 256.0
#define LARGEST (4.0 * 1024 * 1024)
#define REPLACEMENTS 1000000
#define DRIVER_REPLACEMENTS 5000
#define SEEDS 5
#define ROUNDS 3

static struct replacement {
    uint32_t slot;
    uint32_t size;
} sequence[LIVE + REPLACEMENTS];

/* An allocator under test. It has LIVE slots, and is told whether this one is full. */
typedef void replacer(struct replacement r, bool full);

static void require(bool condition, const char *message)
{
    if (!condition) {
        fprintf(stderr, "pool: %s\n", message);
        exit(EXIT_FAILURE);
    }
}

static struct berth_runtime *runtime;
static struct berth_error error;

static void replace_in_pool(struct replacement r, bool full)
{
    static struct berth_buffer slots[LIVE];

    if (full)
        require(berth_buffer_release(runtime, &slots[r.slot], NULL, &error) == BERTH_OK,
                error.message);
    if (r.size)
        require(berth_pool_take(runtime, r.size, NULL, &slots[r.slot], &error) == BERTH_OK,
                error.message);
}

static void replace_in_driver(struct replacement r, bool full)
{
    static cl_mem slots[LIVE];
    static const cl_uint zeros[4];
    cl_command_queue queue = berth_runtime_queue(runtime);

    if (full)
        clReleaseMemObject(slots[r.slot]);
    if (!r.size)
        return;
    slots[r.slot] =
        clCreateBuffer(berth_runtime_context(runtime), CL_MEM_READ_WRITE, r.size, NULL, NULL);
    require(clEnqueueFillBuffer(queue, slots[r.slot], zeros, sizeof zeros, 0,
                                r.size - r.size % sizeof zeros, 0, NULL, NULL) == CL_SUCCESS &&
                clFinish(queue) == CL_SUCCESS,
            "the driver failed");
}

/* What version 3 of the peer's interface takes. */
struct vma_block_info {
    uint64_t size;
    uint32_t flags;
    const void *callbacks;
};

struct vma_allocation_info {
    uint64_t size;
    uint64_t alignment;
    uint32_t flags;
    void *user_data;
};

static struct {
    int (*create)(const struct vma_block_info *, void **out_block);
    int (*allocate)(void *block, const struct vma_allocation_info *, uint64_t *out_handle,
                    uint64_t *out_offset);
    void (*free)(void *block, uint64_t handle);
    void *block;
    uint64_t alignment;
} vma;

static void load_vma(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);

    require(library, dlerror());
    *(void **)&vma.create = dlsym(library, "vmaCreateVirtualBlock");
    *(void **)&vma.allocate = dlsym(library, "vmaVirtualAllocate");
    *(void **)&vma.free = dlsym(library, "vmaVirtualFree");
    require(vma.create && vma.allocate && vma.free &&
                vma.create(&(struct vma_block_info){UINT64_C(1) << 30}, &vma.block) == 0,
            "that library has no virtual blocks");
}

static void replace_in_vma(struct replacement r, bool full)
{
    static uint64_t slots[LIVE];
    uint64_t offset = 0;

    if (full)
        vma.free(vma.block, slots[r.slot]);
    if (r.size)
        require(vma.allocate(vma.block, &(struct vma_allocation_info){r.size, vma.alignment},
                             &slots[r.slot], &offset) == 0,
                "the virtual block is full");
}

/* Returns the peak of the bytes that it asks for. */
static uint64_t make_sequence(uint64_t seed)
{
    uint32_t sizes[LIVE] = {0};
    uint64_t live = 0;
    uint64_t peak = 0;

    for (uint32_t i = 0; i < LIVE + REPLACEMENTS; i++) {
        struct replacement *r = &sequence[i];

        r->slot = i < LIVE ? i : (uint32_t)(bth_random_next(&seed) % LIVE);
        r->size = (uint32_t)(SMALLEST * pow(LARGEST / SMALLEST, bth_random_unit(&seed)));
        live = live - sizes[r->slot] + r->size;
        sizes[r->slot] = r->size;
        peak = live > peak ? live : peak;
    }
    return peak;
}

/* Nanoseconds for one replacement. */
static double play(replacer *replace, size_t count)
{
    for (size_t i = 0; i < LIVE; i++)
        replace(sequence[i], false);
    const double start = bth_clock_seconds();
    for (size_t i = LIVE; i < LIVE + count; i++)
        replace(sequence[i], true);
    const double seconds = bth_clock_seconds() - start;
    for (uint32_t slot = 0; slot < LIVE; slot++)
        replace((struct replacement){slot, 0}, true);
    return seconds * 1e9 / (double)count;
}

static void measure(uint64_t seed)
{
    const uint64_t peak = make_sequence(seed);
    struct berth_ledger_snapshot ledger = {sizeof ledger};
    double pool = INFINITY;
    double peer = INFINITY;

    require(berth_runtime_create(NULL, &runtime, &error) == BERTH_OK, error.message);
    vma.alignment = berth_runtime_device(runtime)->target->alignment;
    const double cold = play(replace_in_pool, REPLACEMENTS);
    berth_ledger_read(berth_runtime_ledger(runtime), BERTH_OWNER_ALL, &ledger, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        pool = fmin(pool, play(replace_in_pool, REPLACEMENTS));
        peer = vma.block ? fmin(peer, play(replace_in_vma, REPLACEMENTS)) : (double)NAN;
    }
    const double driver = play(replace_in_driver, DRIVER_REPLACEMENTS);
    printf("| %d | %.0f | %.0f | %.0f | %.2f | %.0f | %.0f | %.3f |\n", (int)seed, pool, cold, peer,
           peer / pool, driver, driver / pool, (double)ledger.held_high_water_bytes / (double)peak);
    require(berth_runtime_close(runtime, &error) == BERTH_OK, error.message);
}

int main(int argc, char **argv)
{
    require(argc <= 2, "usage: pool [LIBVMA.so]");
    if (argc == 2)
        load_vma(argv[1]);
    puts("| Seed | berth, ns | Growing, ns | VMA, ns | VMA / berth | Driver, ns | Driver / berth | "
         "Held / live |");
    puts("|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        measure(seed);
    return EXIT_SUCCESS;
}
