/* Moving bytes between the host and a buffer.
 *
 * Each call acts after the work that `queue` has so far; NULL is the runtime's queue. Offsets count
 * from the buffer's start. Copies go through reused, pinned staging where that helps and the
 * ceiling has room for it; no copy evicts anything. A stage in flight is retired memory.
 *
 * A buffer that was made for one queue may not be ready for another yet. A copy there blocks the
 * caller until it is, even one that is asynchronous.
 */
#ifndef BERTH_TRANSFER_H
#define BERTH_TRANSFER_H

#include <berth/buffer.h>

BERTH_BEGIN_DECLARATIONS

/* These two return when the copy is done. */
enum berth_status berth_buffer_write(struct berth_runtime *runtime,
                                     const struct berth_buffer *buffer, uint64_t offset,
                                     const void *data, uint64_t size, cl_command_queue queue,
                                     struct berth_error *error);
enum berth_status berth_buffer_read(struct berth_runtime *runtime,
                                    const struct berth_buffer *buffer, uint64_t offset, void *data,
                                    uint64_t size, cl_command_queue queue,
                                    struct berth_error *error);

/* A handle on a copy in flight. */
struct berth_transfer {
    uint64_t id;
    cl_event event; /* for commands to wait on. It belongs to berth, and ends with the handle. */
};

/* These two do not wait for the device, and the buffer may be released meanwhile. An upload has
 * taken its `data` when the call returns. That of a read-back must last, and is filled when
 * berth_transfer_wait or berth_runtime_wait says so; the event alone does not tell that.
 *
 * `out_transfer` may be NULL. Otherwise the caller ends it with berth_transfer_wait. */
enum berth_status berth_buffer_write_async(struct berth_runtime *runtime,
                                           const struct berth_buffer *buffer, uint64_t offset,
                                           const void *data, uint64_t size, cl_command_queue queue,
                                           struct berth_transfer *out_transfer,
                                           struct berth_error *error);
enum berth_status berth_buffer_read_async(struct berth_runtime *runtime,
                                          const struct berth_buffer *buffer, uint64_t offset,
                                          void *data, uint64_t size, cl_command_queue queue,
                                          struct berth_transfer *out_transfer,
                                          struct berth_error *error);

/* Returns how the copy went, and ends the handle, unless the status is BERTH_TIMED_OUT. */
enum berth_status berth_transfer_wait(struct berth_runtime *runtime,
                                      const struct berth_transfer *transfer, double timeout_seconds,
                                      struct berth_error *error);

/* ---- Storage that the host can see. These wait. ---- */

/* Gives a mapped or a wrapped buffer to the host. Until it is unmapped, no command may use it.
 * Releasing it unmaps it. */
enum berth_status berth_buffer_map(struct berth_runtime *runtime, const struct berth_buffer *buffer,
                                   cl_command_queue queue, void **out_host,
                                   struct berth_error *error);
enum berth_status berth_buffer_unmap(struct berth_runtime *runtime,
                                     const struct berth_buffer *buffer, cl_command_queue queue,
                                     struct berth_error *error);

enum berth_direction {
    BERTH_TO_DEVICE = 0,
    BERTH_TO_HOST = 1,
};

/* Makes one copy of a managed buffer equal to the other, over these bytes. Nothing else changes
 * the host's copy: reads and writes go to the device's. */
enum berth_status berth_buffer_sync(struct berth_runtime *runtime,
                                    const struct berth_buffer *buffer,
                                    enum berth_direction direction, uint64_t offset, uint64_t size,
                                    cl_command_queue queue, struct berth_error *error);

BERTH_END_DECLARATIONS
#endif
