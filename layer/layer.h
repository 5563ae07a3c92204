/* A layer of the OpenCL loader, which runs inside the recorded program. Each hook passes its call
 * on unchanged, and notes it if it succeeds. The layer prints nothing, and calls no driver under
 * its lock. */
#ifndef LAYER_LAYER_H
#define LAYER_LAYER_H

/* It has to name the calls of every version. */
#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include "runtime/record/journal.h"

/* The calls below this layer. */
extern const cl_icd_dispatch *next;

/* The last parameters of every enqueue. */
#define EVENT_PARAMETERS cl_uint wait_count, const cl_event *waits, cl_event *event
#define EVENTS wait_count, waits, event

/* ---- journal.c. But for the first three, the caller holds the lock. ---- */

extern struct bth_journal_head *journal;

/* False unless a recording is under way. */
bool journal_open(void);
void journal_lock(void);
void journal_unlock(void);

/* This process's slot, or NULL if there is no room. */
struct bth_process_slot *journal_process(void);
struct bth_moment journal_now(void);

/* NULL if there is no room. */
struct bth_memory_slot *journal_add(enum bth_slot_kind kind, uint64_t size, uint32_t alignment);

/* Notes that the driver has freed it. This needs no lock. */
void journal_freed(struct bth_memory_slot *slot);

/* Returns the step of a new command; then each memory that it uses is noted, or NULL ignored. */
uint64_t journal_step(void);
void journal_use(struct bth_memory_slot *slot, uint64_t step, const char *name);

/* In the child of a fork, which is a new process. */
void journal_leave(void);

/* ---- handles.c: what the layer knows of the program's objects. The caller holds the lock. ---- */

/* It begins a block from malloc. */
struct handle {
    const void *key;
    uint64_t holders;
};

struct handles {
    void *tree;
};

void *handles_find(const struct handles *handles, const void *key);

/* A zeroed block of `size` bytes with one holder, in place of any with that key; or NULL. */
void *handles_add(struct handles *handles, const void *key, size_t size);
void handles_remove(struct handles *handles, struct handle *handle);
void handles_clear(struct handles *handles);

/* This one takes the lock. */
void handles_retain(struct handles *handles, const void *key);

/* ---- The hooks ---- */

void hook_memory(cl_icd_dispatch *hooks);
void hook_kernels(cl_icd_dispatch *hooks);
void hook_transfers(cl_icd_dispatch *hooks);

/* The caller holds the lock. A view has the slot of the memory under it. NULL if it is unknown. */
struct bth_memory_slot *slot_of(const void *memory);

/* In the child of a fork, whose parent's objects are not its own. */
void forget_memory(void);
void forget_kernels(void);

/* Notes a queue that has been given a command. */
void note_queue(cl_command_queue queue);

#endif
