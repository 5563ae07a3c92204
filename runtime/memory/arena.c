#include <berth/arena.h>

#include "base/options.h"
#include "runtime/memory/buffer.h"
#include "runtime/memory/keepers.h"

struct arena {
    uint64_t id;
    char *label;
    enum berth_owner owner;
    struct bth_link scratch; /* of grants */
    struct bth_link retained;
};

static void free_arena(struct berth_runtime *runtime, struct arena *arena)
{
    bth_host_free(runtime->ledger, arena->label);
    bth_host_free(runtime->ledger, arena);
}

enum berth_status berth_arena_create(struct berth_runtime *runtime,
                                     const struct berth_arena_options *options,
                                     struct berth_arena *out_arena, struct berth_error *error)
{
    struct berth_arena_options own;
    struct arena *arena = NULL;

    BTH_REQUIRE(out_arena, error);
    out_arena->id = 0;
    BTH_REQUIRE(runtime, error);
    BTH_TRY(bth_options_read(&own, sizeof own, options, error));
    BTH_TRY(bth_check_owner(own.owner, error));
    BTH_HOST_NEW(arena, runtime->ledger, error);
    arena->owner = own.owner ? own.owner : BERTH_OWNER_SCRATCH;
    bth_list_init(&arena->scratch);
    bth_list_init(&arena->retained);
    enum berth_status status = bth_host_label(runtime->ledger, own.label, &arena->label, error);
    if (status == BERTH_OK)
        status = BTH_LOCKED(runtime, bth_handles_open(&runtime->arenas, arena, &arena->id, error));
    if (status == BERTH_OK)
        out_arena->id = arena->id;
    else
        free_arena(runtime, arena);
    return status;
}

/* Buffers that are being added. They join the arena together, at the end. */
struct batch {
    struct berth_runtime *runtime;
    uint64_t arena;
    struct berth_buffer_options *options;
    struct berth_buffer *buffers;
    size_t count;
    char *label; /* a copy of the arena's, which another thread may destroy */
    enum berth_owner owner;
    struct berth_error *error;
};

static enum berth_status look_at_arena(struct batch *b, uint64_t bytes)
{
    const struct arena *arena = bth_handles_find(&b->runtime->arenas, b->arena);

    if (!arena)
        return BTH_STALE(b->error, "arena", b->arena);
    b->owner = arena->owner;
    BTH_TRY(bth_check_hope(b->runtime, bytes,
                           b->count == 1 && b->options->label ? b->options->label : arena->label,
                           b->error));
    return bth_host_label(b->runtime->ledger, arena->label, &b->label, b->error);
}

static enum berth_status join(const struct batch *b)
{
    struct arena *arena = bth_handles_find(&b->runtime->arenas, b->arena);

    if (!arena)
        return BTH_STALE(b->error, "arena", b->arena);
    for (size_t i = 0; i < b->count; i++) {
        struct bth_grant *grant = bth_handles_find(&b->runtime->buffers, b->buffers[i].id);

        bth_list_insert(b->options[i].flags & BERTH_BUFFER_RETAINED ? &arena->retained
                                                                    : &arena->scratch,
                        &grant->task.link);
    }
    return BERTH_OK;
}

static enum berth_status blame(const struct batch *b, size_t index, enum berth_status status)
{
    if (status != BERTH_OK && b->count > 1)
        bth_error_prefix(b->error, "buffer %zu of %zu", index, b->count);
    return status;
}

/* The caller's array has its own stride, since its structs may be older or newer. */
static enum berth_status add(struct batch *b, const struct berth_buffer_options *given)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < b->count; i++) {
        BTH_TRY(
            blame(b, i,
                  bth_buffer_read_options(b->runtime, (const char *)given + i * given->struct_size,
                                          &b->options[i], b->error)));
        bytes = bth_saturated_sum(bytes, bth_buffer_bytes(b->runtime, &b->options[i]));
    }
    BTH_TRY(BTH_LOCKED(b->runtime, look_at_arena(b, bytes)));
    for (size_t i = 0; i < b->count; i++) {
        struct berth_buffer_options *options = &b->options[i];

        options->label = options->label ? options->label : b->label;
        options->owner = options->owner ? options->owner : b->owner;
        BTH_TRY(blame(b, i, bth_buffer_create(b->runtime, options, &b->buffers[i], b->error)));
    }
    return BTH_LOCKED(b->runtime, join(b));
}

enum berth_status berth_arena_add(struct berth_runtime *runtime, const struct berth_arena *arena,
                                  const struct berth_buffer_options *options, size_t count,
                                  struct berth_buffer *out_buffers, struct berth_error *error)
{
    BTH_REQUIRE(out_buffers || count == 0, error);
    for (size_t i = 0; i < count; i++)
        out_buffers[i] = (struct berth_buffer){0};
    BTH_REQUIRE(runtime && arena && (options || count == 0), error);

    struct batch b = {runtime, arena->id, NULL, out_buffers, count, .error = error};
    BTH_KEEP(b.options, bth_host_alloc(runtime->ledger, count, sizeof *b.options), error);
    const enum berth_status status = add(&b, options);
    if (status != BERTH_OK) {
        bth_lock(runtime);
        bth_take_back(runtime, out_buffers, count);
        bth_unlock(runtime);
    }
    bth_host_free(runtime->ledger, b.label);
    bth_host_free(runtime->ledger, b.options);
    return status;
}

static void end_all(struct berth_runtime *runtime, struct bth_link *grants, struct bth_fence *fence)
{
    for (struct bth_link *link = NULL; (link = bth_list_pop(grants));)
        bth_grant_end(runtime, BTH_OUTER(link, struct bth_grant, task.link), fence);
}

static void end_scratch(struct berth_runtime *runtime, void *item, struct bth_fence *fence)
{
    end_all(runtime, &((struct arena *)item)->scratch, fence);
}

static void end_arena(struct berth_runtime *runtime, void *item, struct bth_fence *fence)
{
    struct arena *arena = item;

    end_all(runtime, &arena->scratch, fence);
    end_all(runtime, &arena->retained, fence);
    bth_handles_close(&runtime->arenas, arena->id);
    free_arena(runtime, arena);
}

enum berth_status berth_arena_release_scratch(struct berth_runtime *runtime,
                                              const struct berth_arena *arena,
                                              const struct berth_work *after,
                                              struct berth_error *error)
{
    BTH_REQUIRE(runtime && arena, error);
    return bth_end_after(runtime, &runtime->arenas, "arena", arena->id, after, end_scratch, error);
}

enum berth_status berth_arena_destroy(struct berth_runtime *runtime, struct berth_arena *arena,
                                      const struct berth_work *after, struct berth_error *error)
{
    if (!arena || arena->id == 0)
        return BERTH_OK;
    BTH_REQUIRE(runtime, error);
    BTH_TRY(bth_end_after(runtime, &runtime->arenas, "arena", arena->id, after, end_arena, error));
    arena->id = 0;
    return BERTH_OK;
}

void bth_arenas_clear(struct berth_runtime *runtime)
{
    for (size_t i = 0; i < runtime->arenas.capacity; i++)
        if (bth_handles_at(&runtime->arenas, i))
            end_arena(runtime, bth_handles_at(&runtime->arenas, i), NULL);
}
