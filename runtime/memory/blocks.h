/* Buffers that are created under the ledger, and released together. One thread at a time. */
#ifndef BTH_MEMORY_BLOCKS_H
#define BTH_MEMORY_BLOCKS_H

#include "runtime/memory/runtime.h"

struct bth_blocks;

enum berth_status bth_blocks_create(struct berth_runtime *runtime, size_t capacity,
                                    struct bth_blocks **out_blocks, struct berth_error *error);

/* Adds a buffer of zeros, whose memory the driver has really given. */
enum berth_status bth_blocks_add(struct bth_blocks *blocks, enum berth_owner owner, uint64_t size,
                                 cl_mem *out_buffer, struct berth_error *error);

/* Retires the buffers now, and releases them after the queue's work so far. It accepts NULL. */
void bth_blocks_retire(struct bth_blocks *blocks);

#endif
