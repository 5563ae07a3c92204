/* Buffers: taken from the pool or made apart, and released now or after the device's work.
 *
 * When a request would pass the ceiling, berth reclaims what has finished, drops idle memory,
 * evicts from the cache and then residents, and waits for retired bytes. Only then does it fail,
 * with BERTH_DOES_NOT_FIT and who holds what.
 */
#ifndef BERTH_BUFFER_H
#define BERTH_BUFFER_H

#include <berth/runtime.h>

BERTH_BEGIN_DECLARATIONS

/* A handle, to be copied freely. berth knows it by `id` alone, and once it is released every call
 * with it is BERTH_BAD_ARGUMENT. */
struct berth_buffer {
    uint64_t id;              /* never 0 */
    struct berth_range range; /* at the device's alignment; its buffer is NULL if its size is 0 */
    void *host;               /* of a managed or a wrapped buffer */
};

enum berth_storage {
    BERTH_STORAGE_DEVICE = 0,
    BERTH_STORAGE_MAPPED = 1,  /* host-visible, through berth_buffer_map */
    BERTH_STORAGE_MANAGED = 2, /* a copy on each side, and berth_buffer_sync between them */
    BERTH_STORAGE_WRAPPED = 3, /* the caller's own host memory; see berth_buffer_can_wrap */
};

/* What kernels may do. */
enum berth_access {
    BERTH_ACCESS_READ_WRITE = 0,
    BERTH_ACCESS_READ_ONLY = 1,
    BERTH_ACCESS_WRITE_ONLY = 2,
    BERTH_ACCESS_CONSTANT = 3, /* fits a `constant` argument, and is written once, from `data` */
};

enum berth_buffer_flags {
    BERTH_BUFFER_ZEROED = 1 << 0,
    BERTH_BUFFER_DEDICATED = 1 << 1, /* a cl_mem of its own */
    BERTH_BUFFER_RETAINED = 1 << 2,  /* in an arena: it outlasts the arena's scratch */
};

/* A buffer is a range of the pool, unless it is dedicated, mapped or wrapped, or its access is not
 * read-write. Then it is a cl_mem of its own, with those flags, at offset 0. */
struct berth_buffer_options {
    size_t struct_size;
    uint64_t size;     /* bytes */
    const char *label; /* copied; for the hook, and for messages */
    const void *data;  /* its first contents, which the caller may change after the call */
    uint64_t flags;    /* berth_buffer_flags */
    enum berth_storage storage;
    enum berth_access access;
    enum berth_owner owner; /* its account in the ledger; 0 selects the default */
    void *host;             /* what a wrapped buffer wraps; it must last until that is reclaimed */
    /* The buffer is ready for this queue's next command, and for other queues after that one. So
     * it may be memory that was just released there. With NULL it is ready for any queue. */
    cl_command_queue queue;
    double timeout_seconds; /* of the wait for retired bytes */
};

/* The caller releases the buffer. */
enum berth_status berth_buffer_create(struct berth_runtime *runtime,
                                      const struct berth_buffer_options *options,
                                      struct berth_buffer *out_buffer, struct berth_error *error);

/* berth_buffer_create with only `size` and `queue`. With room in the pool, it takes constant
 * time. */
enum berth_status berth_pool_take(struct berth_runtime *runtime, uint64_t size,
                                  cl_command_queue queue, struct berth_buffer *out_buffer,
                                  struct berth_error *error);

/* Ends the handle at once. The bytes stay retired until `after` is done, and berth's own transfers
 * too. NULL says that the device has finished with them. If `after` is only an in-order queue,
 * requests for that queue may have a range of the pool at once.
 *
 * This also ends a loan from a resident or the cache. After a failure the handle is as it was. */
enum berth_status berth_buffer_release(struct berth_runtime *runtime,
                                       const struct berth_buffer *buffer,
                                       const struct berth_work *after, struct berth_error *error);

/* The buffer as a cl_mem at offset 0, for APIs that take no offset: a sub-buffer, if it is a range
 * of the pool. It belongs to berth, and ends with the handle; do not retain it. No other request
 * gets the range before the sub-buffer is gone, since overlapping ones can crash NVIDIA's driver.
 */
enum berth_status berth_buffer_memory(struct berth_runtime *runtime,
                                      const struct berth_buffer *buffer, cl_mem *out_memory,
                                      struct berth_error *error);

/* Whether the device can use this host memory with no copy. It must share the host's memory, and
 * the address must have the device's alignment; a GPU needs 4096 bytes, and a multiple of 64. */
bool berth_buffer_can_wrap(const struct berth_runtime *runtime, const void *host, uint64_t size);

struct berth_pool_snapshot {
    size_t struct_size;
    uint64_t blocks;
    uint64_t block_bytes;
    uint64_t largest_free_bytes; /* in one piece, for any queue */
};

/* Fills `snapshot`, whose `struct_size` the caller sets. */
enum berth_status berth_pool_read(struct berth_runtime *runtime,
                                  struct berth_pool_snapshot *snapshot, struct berth_error *error);

BERTH_END_DECLARATIONS
#endif
