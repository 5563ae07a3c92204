/* Stages: pinned host memory, kept mapped and reused, since pinning is slower than the copy that it
 * serves. Their sizes are powers of two. */
#include "runtime/memory/keepers.h"

#define SMALLEST_STAGE (UINT64_C(4) << 10)

static struct bth_memory *stage_of(struct bth_link *link)
{
    return BTH_OUTER(link, struct bth_memory, grant.task.link);
}

/* The smallest idle stage with `size` bytes, or NULL. */
static struct bth_memory *find(const struct bth_staging *staging, uint64_t size)
{
    struct bth_memory *best = NULL;

    BTH_EACH (link, &staging->idle)
        if (stage_of(link)->bytes >= size && (!best || stage_of(link)->bytes < best->bytes))
            best = stage_of(link);
    return best;
}

bool bth_staging_drop(struct berth_runtime *runtime)
{
    struct bth_link *link = bth_list_pop(&runtime->staging.idle);

    if (link) {
        runtime->staging.bytes -= stage_of(link)->bytes;
        bth_memory_destroy(runtime, stage_of(link));
    }
    return link != NULL;
}

static uint64_t room(const struct berth_runtime *runtime)
{
    return BTH_MIN(bth_ledger_room(runtime->ledger),
                   runtime->options.staging_bytes - runtime->staging.bytes);
}

/* Idle stages, all too small, make way for it if that is enough. */
static struct bth_memory *make(struct berth_runtime *runtime, uint64_t size)
{
    static const struct bth_memory_recipe recipe = {CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                                    .stays_mapped = true};
    const struct berth_ledger_snapshot *account = &runtime->ledger->accounts[BERTH_OWNER_STAGING];
    struct bth_memory *stage = NULL;

    while (size > room(runtime) && size <= room(runtime) + account->idle_bytes &&
           bth_staging_drop(runtime))
        bth_do_chores(runtime);
    if (size > room(runtime) ||
        bth_memory_new(runtime, BERTH_OWNER_STAGING, "stage", &stage, NULL) != BERTH_OK)
        return NULL;
    stage->bytes = size;
    runtime->staging.bytes += size;
    if (bth_memory_create(runtime, stage, &recipe, NULL) == BERTH_OK)
        return stage;
    runtime->staging.bytes -= size;
    bth_memory_delete(runtime, stage);
    return NULL;
}

struct bth_memory *bth_staging_take(struct berth_runtime *runtime, uint64_t least, uint64_t most)
{
    struct bth_memory *stage = NULL;
    uint64_t size = SMALLEST_STAGE;

    if (!find(&runtime->staging, most) &&
        runtime->ledger->accounts[BERTH_OWNER_STAGING].retired_bytes > 0)
        bth_collect(runtime, BTH_GLANCE);
    while (size < most && size <= runtime->options.staging_bytes / 2)
        size *= 2;
    for (; !stage && size >= BTH_MAX(least, SMALLEST_STAGE); size /= 2) {
        stage = find(&runtime->staging, size);
        stage = stage ? stage : make(runtime, size);
    }
    if (!stage)
        return NULL;
    bth_list_remove(&stage->grant.task.link);
    stage->released = false;
    bth_memory_post(runtime, stage, BERTH_EVENT_ALLOCATE, stage->bytes);
    bth_memory_set_evictable(runtime, stage, true);
    return stage;
}
