/* A block's unused bytes are lost to the ceiling, and each block costs driver calls. So:
 *
 *  - A block is a small share of what is taken. The pool then grows geometrically, with few calls,
 *    and never far past its need. It grows in smaller steps near the ceiling, and when it is
 *    fragmentation rather than demand that makes it grow.
 *  - A block is a multiple of the request that asks for it, since sizes repeat.
 *  - Empty blocks go before the pool would grow well past its peak. That undoes fragmentation.
 *  - A small request does not settle in a large empty block, which it would keep from going.
 */
#include "runtime/memory/pool.h"

#include "base/options.h"

#define MIB (UINT64_C(1) << 20)
#define EARLY_SHARE 5        /* a block is 1/5 of the taken bytes, from 1 MiB */
#define EARLY_MOST (8 * MIB) /* up to this, */
#define LATE_SHARE 24        /* and then 1/24 of them; */
#define FRAGMENTED_SHARE 128
#define ROOM_SHARE 3
#define FRAGMENTED_EXCESS 16 /* the blocks are 1/16 above the peak */
#define BLOATED_EXCESS 10
#define OVERSIZE 8

struct bth_block {
    struct bth_link link;
    struct bth_memory *memory;
    struct bth_span *lowest;
};

static uint64_t usual_block(const struct bth_pool *pool)
{
    return BTH_MAX(BTH_MAX(BTH_MIN(pool->taken_bytes / EARLY_SHARE, EARLY_MOST), MIB),
                   pool->taken_bytes / LATE_SHARE);
}

static uint64_t wanted_block(const struct berth_runtime *runtime, uint64_t bytes)
{
    const struct bth_pool *pool = &runtime->pool;
    const uint64_t peak = pool->peak_taken_bytes;
    uint64_t size = usual_block(pool);

    if (pool->block_bytes > peak + peak / FRAGMENTED_EXCESS)
        size = BTH_MIN(size, BTH_MAX(pool->taken_bytes / FRAGMENTED_SHARE, MIB));
    size = BTH_MIN(size, bth_ledger_room(runtime->ledger) / ROOM_SHARE);
    size = BTH_MIN(size, runtime->context.device.target.max_buffer_bytes);
    return BTH_MAX(size - size % bytes, bytes);
}

/* What the driver would add by rounding is better used than hidden. */
uint64_t bth_pool_block_size(const struct berth_runtime *runtime, uint64_t bytes)
{
    const struct berth_target *target = &runtime->context.device.target;
    const uint64_t size = wanted_block(runtime, bytes);
    bool overflow = false;

    if (target->round_to_bytes == 0 || size <= target->round_above_bytes)
        return size;
    const uint64_t rounded = bth_size_round(size, target->round_to_bytes, &overflow);
    return overflow || rounded > BTH_MIN(bth_ledger_room(runtime->ledger), target->max_buffer_bytes)
               ? size
               : rounded;
}

bool bth_pool_is_bloated(const struct berth_runtime *runtime, uint64_t bytes)
{
    const struct bth_pool *pool = &runtime->pool;
    const uint64_t peak = BTH_MAX(pool->peak_taken_bytes, pool->taken_bytes + bytes);

    return pool->block_bytes + wanted_block(runtime, bytes) > peak + peak / BLOATED_EXCESS;
}

static enum berth_status add_spares(struct berth_runtime *runtime, struct berth_error *error)
{
    while (runtime->pool.heap.spare_count < BTH_HEAP_SPARES) {
        struct bth_span *span = NULL;

        BTH_HOST_NEW(span, runtime->ledger, error);
        bth_heap_add_spare(&runtime->pool.heap, span);
    }
    return BERTH_OK;
}

static struct bth_span *find(struct berth_runtime *runtime, uint64_t bytes, cl_command_queue queue,
                             enum bth_search search)
{
    struct bth_pool *pool = &runtime->pool;
    const struct bth_lane *own = bth_lane_of(runtime, queue);
    struct bth_span *span = bth_heap_find(&pool->heap.idle, bytes, search != BTH_QUICK, NULL);

    if (own)
        span = bth_heap_find(&own->bins, bytes, search != BTH_QUICK, span);
    if (span && (!bth_span_is_free_block(span) || search == BTH_DESPERATE ||
                 span->size / OVERSIZE <= bytes || span->size / 2 <= usual_block(pool)))
        return span;
    BTH_EACH (link, &runtime->fences.lanes) {
        const struct bth_lane *lane = BTH_OUTER(link, struct bth_lane, link);

        if (search != BTH_QUICK && lane != own &&
            (span = bth_heap_find_clear(&pool->heap, &lane->bins, bytes)))
            return span;
    }
    return NULL;
}

/* The new memory takes the place of retired ones on its queue, and waits for what they did. */
static void inherit_debts(struct berth_runtime *runtime, struct bth_memory *memory)
{
    struct bth_debt *debt = NULL;
    uint64_t bytes = 0;

    while ((debt = bth_heap_forgive(memory->span, memory->bytes, &bytes))) {
        struct bth_memory *debtor = BTH_OUTER(debt, struct bth_memory, debt);

        bth_memory_follow(runtime, memory, debtor->behind);
        bth_ledger_post(runtime->ledger,
                        (struct bth_posting){BERTH_EVENT_RECLAIM, debtor->owner, bytes,
                                             debtor->label, true, debt->size > 0});
        if (debt->size == 0) {
            bth_list_remove(&debtor->grant.task.link);
            bth_memory_delete(runtime, debtor);
        }
    }
}

enum berth_status bth_pool_take(struct berth_runtime *runtime, struct bth_memory *memory,
                                cl_command_queue queue, enum bth_search search,
                                struct berth_error *error)
{
    struct bth_pool *pool = &runtime->pool;

    BTH_TRY(add_spares(runtime, error));
    struct bth_span *span = memory->span = find(runtime, memory->bytes, queue, search);
    if (!span)
        return BERTH_OK;
    if (span->bins != &pool->heap.idle)
        inherit_debts(runtime, memory);
    bth_heap_take(&pool->heap, span, memory->bytes);
    memory->range.buffer = span->block->memory->range.buffer;
    memory->range.offset = span->address - span->block->lowest->address;
    pool->taken_bytes += memory->bytes;
    pool->peak_taken_bytes = BTH_MAX(pool->peak_taken_bytes, pool->taken_bytes);
    bth_memory_post(runtime, memory, BERTH_EVENT_ALLOCATE, memory->bytes);
    return BERTH_OK;
}

void bth_pool_give(struct berth_runtime *runtime, struct bth_memory *memory)
{
    runtime->pool.taken_bytes -= memory->bytes;
    bth_heap_give(&runtime->pool.heap, memory->span, NULL, NULL);
    bth_memory_delete(runtime, memory);
}

static void pay_debt(struct berth_runtime *runtime, struct bth_task *task)
{
    struct bth_memory *memory = BTH_OUTER(task, struct bth_memory, grant.task);

    bth_memory_post(runtime, memory, BERTH_EVENT_RECLAIM, memory->debt.size);
    bth_heap_pay(&runtime->pool.heap, &memory->debt);
    bth_memory_delete(runtime, memory);
}

void bth_pool_give_owing(struct berth_runtime *runtime, struct bth_memory *memory)
{
    runtime->pool.taken_bytes -= memory->bytes;
    bth_heap_give(&runtime->pool.heap, memory->span, &memory->debt, &memory->behind->lane->bins);
    bth_fence_add_task(memory->behind, &memory->grant.task, pay_debt);
}

static enum berth_status make_block(struct berth_runtime *runtime, struct bth_block *block,
                                    uint64_t size, struct berth_error *error)
{
    static const struct bth_recipe recipe = {CL_MEM_READ_WRITE};
    struct bth_pool *pool = &runtime->pool;

    BTH_TRY(bth_memory_new(runtime, BERTH_OWNER_POOL, "pool block", &block->memory, error));
    block->memory->bytes = size;
    enum berth_status status = bth_memory_create(runtime, block->memory, &recipe, error);
    if (status != BERTH_OK) {
        bth_memory_delete(runtime, block->memory);
        return status;
    }
    if ((status = add_spares(runtime, error)) != BERTH_OK) {
        bth_memory_destroy(runtime, block->memory);
        return status;
    }
    block->lowest = bth_heap_add_block(&pool->heap, block, size);
    bth_list_insert(&pool->blocks, &block->link);
    pool->block_count++;
    pool->block_bytes += size;
    return BERTH_OK;
}

enum berth_status bth_pool_grow(struct berth_runtime *runtime, uint64_t size,
                                struct berth_error *error)
{
    struct bth_block *block = NULL;

    BTH_HOST_NEW(block, runtime->ledger, error);
    const enum berth_status status = make_block(runtime, block, size, error);
    if (status != BERTH_OK)
        bth_host_free(runtime->ledger, block);
    return status;
}

/* The largest block that is one free span in these bins, or NULL. */
static struct bth_block *free_block(const struct bth_pool *pool, const struct bth_bins *bins)
{
    struct bth_block *largest = NULL;

    BTH_EACH (link, &pool->blocks) {
        struct bth_block *block = BTH_OUTER(link, struct bth_block, link);

        if (block->lowest->bins == bins && bth_span_is_free_block(block->lowest) &&
            (!largest || block->lowest->size > largest->lowest->size))
            largest = block;
    }
    return largest;
}

bool bth_pool_drop_block(struct berth_runtime *runtime)
{
    struct bth_pool *pool = &runtime->pool;
    struct bth_block *block = free_block(pool, &pool->heap.idle);

    if (!block)
        return false;
    pool->block_count--;
    pool->block_bytes -= block->memory->bytes;
    bth_heap_remove_block(&pool->heap, block->lowest);
    bth_list_remove(&block->link);
    bth_memory_destroy(runtime, block->memory);
    bth_host_free(runtime->ledger, block);
    return true;
}

bool bth_pool_is_draining(struct berth_runtime *runtime, cl_command_queue queue)
{
    const struct bth_lane *lane = bth_lane_of(runtime, queue);

    return lane && free_block(&runtime->pool, &lane->bins);
}

void bth_pool_shrink(struct berth_runtime *runtime)
{
    struct bth_pool *pool = &runtime->pool;

    while (pool->heap.spare_count > 0)
        bth_host_free(runtime->ledger, bth_heap_take_spare(&pool->heap));
    pool->peak_taken_bytes = pool->taken_bytes;
}

enum berth_status berth_pool_read(struct berth_runtime *runtime,
                                  struct berth_pool_snapshot *snapshot, struct berth_error *error)
{
    BTH_REQUIRE(runtime && snapshot, error);
    const struct bth_pool *pool = &runtime->pool;
    bth_lock(runtime);
    const struct berth_pool_snapshot now = {sizeof now, pool->block_count, pool->block_bytes,
                                            bth_heap_largest(&pool->heap)};
    bth_unlock(runtime);
    return bth_options_write(snapshot, &now, sizeof now, error);
}
