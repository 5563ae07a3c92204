/* Scoped arenas: buffers that end together.
 *
 * An arena's buffers are its scratch, but for those with BERTH_BUFFER_RETAINED. One may also be
 * released by itself. `after` is as for berth_buffer_release, and costs one event callback however
 * many buffers it covers.
 */
#ifndef BERTH_ARENA_H
#define BERTH_ARENA_H

#include <berth/buffer.h>

BERTH_BEGIN_DECLARATIONS

/* A handle. All zeros is no arena. */
struct berth_arena {
    uint64_t id;
};

struct berth_arena_options {
    size_t struct_size;
    /* For those of its buffers that have none. */
    enum berth_owner owner; /* 0 selects BERTH_OWNER_SCRATCH */
    const char *label;
};

/* The caller destroys the arena. */
enum berth_status berth_arena_create(struct berth_runtime *runtime,
                                     const struct berth_arena_options *options,
                                     struct berth_arena *out_arena, struct berth_error *error);

/* Creates `count` buffers from as many options: all of them, or none. */
enum berth_status berth_arena_add(struct berth_runtime *runtime, const struct berth_arena *arena,
                                  const struct berth_buffer_options *options, size_t count,
                                  struct berth_buffer *out_buffers, struct berth_error *error);

/* Releases the scratch, if there is any. The arena may be filled again. */
enum berth_status berth_arena_release_scratch(struct berth_runtime *runtime,
                                              const struct berth_arena *arena,
                                              const struct berth_work *after,
                                              struct berth_error *error);

/* Releases all its buffers, and zeroes *arena, so a second call does nothing. A copy of the handle
 * is stale from then on. */
enum berth_status berth_arena_destroy(struct berth_runtime *runtime, struct berth_arena *arena,
                                      const struct berth_work *after, struct berth_error *error);

BERTH_END_DECLARATIONS
#endif
