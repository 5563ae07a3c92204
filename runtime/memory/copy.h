/* Copies between the host and a memory that the caller holds. These are called without the lock. */
#ifndef BTH_MEMORY_COPY_H
#define BTH_MEMORY_COPY_H

#include "runtime/memory/memory.h"

#include <berth/transfer.h>

/* A download has a `target`, and an upload a `source`. With neither, it writes zeros. */
struct bth_copy {
    struct bth_memory *memory;
    uint64_t offset;
    uint64_t size;
    const void *source;
    void *target;
    cl_command_queue queue;
};

/* Puts the copy on its queue as it stands, without blocking. */
cl_int bth_copy_enqueue(const struct berth_runtime *runtime, const struct bth_copy *copy,
                        cl_event *out_event);

/* With the lock. */
void bth_copy_count(struct berth_runtime *runtime, const struct bth_copy *copy);

enum berth_status bth_copy_status(const struct bth_copy *copy, cl_int code,
                                  struct berth_error *error);

enum berth_status bth_copy_now(struct berth_runtime *runtime, const struct bth_copy *copy,
                               struct berth_error *error);

/* Gives all of a memory that no queue is using its data, or zeros for NULL. */
enum berth_status bth_fill(struct berth_runtime *runtime, struct bth_memory *memory,
                           const void *data, struct berth_error *error);

/* The same with the lock, which it leaves meanwhile, for a resident or a cache entry. Other
 * requests wait for such memory rather than fail, since they may be able to evict it next. */
enum berth_status bth_fill_kept(struct berth_runtime *runtime, struct bth_memory *memory,
                                const void *data, struct berth_error *error);

/* ---- transfer.c ---- */

/* Keeps the memory from being reused until the copy is done. `out_transfer` may be NULL. */
enum berth_status bth_copy_later(struct berth_runtime *runtime, const struct bth_copy *copy,
                                 struct berth_transfer *out_transfer, struct berth_error *error);

/* Ends the handles that nobody has waited for. */
void bth_transfers_clear(struct berth_runtime *runtime);

#endif
