/* The two calls that a program makes most, with a short way for plain ranges of the pool.
 *
 * A small one that is released is parked: it is idle in the ledger, but keeps its record and its
 * span for the next request of its size, so that neither is merged, cut or cleared. The pool frees
 * what is parked before it decides anything.
 */
#include "runtime/memory/keepers.h"
#include "runtime/memory/pool.h"

BTH_INLINE void post(struct berth_ledger *ledger, enum berth_event_kind kind, uint64_t bytes)
{
    bth_ledger_post(ledger, (struct bth_posting){kind, BERTH_OWNER_POOL, bytes});
}

static __attribute__((noinline)) enum berth_status take_anew(struct berth_runtime *runtime,
                                                             uint64_t size, cl_command_queue queue,
                                                             struct berth_buffer *out_buffer,
                                                             struct berth_error *error)
{
    const struct bth_request request = {size, NULL, BERTH_OWNER_POOL, queue};
    struct bth_memory *memory = NULL;

    *out_buffer = (struct berth_buffer){0};
    BTH_TRY(bth_obtain(runtime, &request, &memory, error));
    memory->grant.plain = size > 0 && !memory->behind;
    return bth_grant(runtime, memory, out_buffer, error);
}

enum berth_status berth_pool_take(struct berth_runtime *runtime, uint64_t size,
                                  cl_command_queue queue, struct berth_buffer *out_buffer,
                                  struct berth_error *error)
{
    struct bth_memory *memory = NULL;

    BTH_REQUIRE(out_buffer, error);
    if (!runtime)
        *out_buffer = (struct berth_buffer){0};
    BTH_REQUIRE(runtime, error);
    const uint64_t bytes = bth_padded(runtime, size);
    const bool small = bytes > 0 && bytes <= BTH_LARGEST_SMALL;
    bth_lock(runtime);
    if (small && bth_handles_have_room(&runtime->buffers))
        memory = bth_pool_unpark(&runtime->pool, bth_bin_of(bytes));
    if (!memory)
        return bth_unlock_and_tell(runtime, take_anew(runtime, size, queue, out_buffer, error));
    memory->range.size = size;
    memory->grant.id = bth_handles_add(&runtime->buffers, &memory->grant);
    *out_buffer =
        (struct berth_buffer){memory->grant.id, {memory->range.buffer, memory->range.offset, size}};
    post(runtime->ledger, BERTH_EVENT_ALLOCATE, bytes);
    return bth_unlock_with(runtime, BERTH_OK);
}

static bool release_plain(struct berth_runtime *runtime, uint64_t id)
{
    struct bth_grant *grant = bth_handles_find(&runtime->buffers, id);

    if (!grant || !grant->plain)
        return false;
    struct bth_memory *memory = BTH_OUTER(grant, struct bth_memory, grant);
    const uint64_t bytes = memory->bytes;
    if (bytes <= BTH_LARGEST_SMALL) {
        struct bth_link **parked = &runtime->pool.parked[bth_bin_of(bytes)];

        grant->task.link.next = *parked;
        *parked = &grant->task.link;
        runtime->pool.parked_count++;
    } else {
        bth_pool_give(runtime, memory);
    }
    bth_handles_close(&runtime->buffers, id);
    post(runtime->ledger, BERTH_EVENT_FREE, bytes);
    bth_announce(runtime);
    return true;
}

enum berth_status berth_buffer_release(struct berth_runtime *runtime,
                                       const struct berth_buffer *buffer,
                                       const struct berth_work *after, struct berth_error *error)
{
    BTH_REQUIRE(runtime && buffer, error);
    if (!after) {
        bth_lock(runtime);
        const bool done = release_plain(runtime, buffer->id);
        bth_unlock(runtime);
        if (done)
            return BERTH_OK;
    }
    return bth_end_after(runtime, &runtime->buffers, "buffer", buffer->id, after, bth_grant_end,
                         error);
}
