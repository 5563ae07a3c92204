#include "runtime/memory/blocks.h"

#include <stdlib.h>

struct block {
    cl_mem buffer;
    enum berth_owner owner;
    uint64_t size;
};

struct bth_blocks {
    struct bth_pending pending; /* first, so that `release` can find the rest */
    struct berth_runtime *runtime;
    size_t count;
    struct block items[];
};

enum berth_status bth_blocks_create(struct berth_runtime *runtime, size_t capacity,
                                    struct bth_blocks **out_blocks, struct berth_error *error)
{
    BTH_KEEP(*out_blocks, calloc(1, sizeof **out_blocks + capacity * sizeof(struct block)), error);
    (*out_blocks)->runtime = runtime;
    return BERTH_OK;
}

/* Drivers create buffers lazily, and may fail at the first use. Filling makes that now. */
static cl_int create_filled(const struct bth_context *c, uint64_t size, cl_mem *out_buffer)
{
    static const cl_uint zeros[4] = {0};
    cl_event event = NULL;
    cl_int code = CL_SUCCESS;

    *out_buffer = c->cl->CreateBuffer(c->context, CL_MEM_READ_WRITE, size, NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    code =
        c->cl->EnqueueFillBuffer(c->queue, *out_buffer, zeros,
                                 size % sizeof zeros ? 1 : sizeof zeros, 0, size, 0, NULL, &event);
    if (code == CL_SUCCESS)
        code = bth_event_finish(c->cl, event);
    if (code != CL_SUCCESS)
        c->cl->ReleaseMemObject(*out_buffer);
    return code;
}

static enum berth_status try_add(struct bth_blocks *blocks, struct block block,
                                 struct berth_error *error)
{
    struct berth_runtime *runtime = blocks->runtime;

    BTH_TRY(bth_ledger_reserve(runtime->ledger, block.size, error));
    const cl_int code = create_filled(&runtime->context, block.size, &block.buffer);
    if (code != CL_SUCCESS) {
        bth_ledger_cancel(runtime->ledger, block.size);
        return bth_driver_status(code, "create a buffer", error);
    }
    bth_ledger_commit(runtime->ledger, block.owner, block.size);
    blocks->items[blocks->count++] = block;
    return BERTH_OK;
}

enum berth_status bth_blocks_add(struct bth_blocks *blocks, enum berth_owner owner, uint64_t size,
                                 cl_mem *out_buffer, struct berth_error *error)
{
    const struct block block = {NULL, owner, size};

    if (try_add(blocks, block, NULL) != BERTH_OK) {
        bth_reaper_drain(&blocks->runtime->reaper);
        BTH_TRY(try_add(blocks, block, error));
    }
    *out_buffer = blocks->items[blocks->count - 1].buffer;
    return BERTH_OK;
}

static void release(struct bth_pending *pending)
{
    struct bth_blocks *blocks = (struct bth_blocks *)pending;
    const struct berth_runtime *runtime = blocks->runtime;

    for (size_t i = 0; i < blocks->count; i++) {
        runtime->context.cl->ReleaseMemObject(blocks->items[i].buffer);
        bth_ledger_refund(runtime->ledger, blocks->items[i].owner, BTH_RETIRED,
                          blocks->items[i].size);
    }
    free(blocks);
}

void bth_blocks_retire(struct bth_blocks *blocks)
{
    if (!blocks)
        return;
    for (size_t i = 0; i < blocks->count; i++)
        bth_ledger_retire(blocks->runtime->ledger, blocks->items[i].owner, blocks->items[i].size);
    blocks->pending.settle = release;
    bth_reaper_defer(&blocks->runtime->reaper, &blocks->pending);
}
