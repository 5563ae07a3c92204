/* The file that the layer writes and a recording reads.
 *
 * Every recorded process maps it, so what is stored survives any end of the process, and a use
 * costs no system call. It is a row of chunks. The first holds the head; a process claims others,
 * and fills them with slots. It grows with the buffers, not with their uses.
 *
 * Two counters order all processes: ticks count the ledger's events, and steps count commands.
 */
#ifndef BTH_RECORD_JOURNAL_H
#define BTH_RECORD_JOURNAL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define BTH_JOURNAL_VARIABLE "BERTH_JOURNAL"
#define BTH_LAYERS_VARIABLE "OPENCL_LAYERS"
#define BTH_LAYERS_COPY_VARIABLE "BERTH_LAYERS"

/* It changes with the layout. */
#define BTH_JOURNAL_MAGIC UINT64_C(0x6265727468000001)
#define BTH_JOURNAL_CHUNK ((size_t)256 << 10)
#define BTH_CHUNK_SLOTS (BTH_JOURNAL_CHUNK / sizeof(struct bth_slot))

struct bth_journal_head {
    uint64_t magic;
    _Atomic uint64_t chunks; /* claimed, after the first */
    _Atomic uint64_t ticks;
    _Atomic uint64_t steps;
    _Atomic uint64_t views;
    _Atomic uint64_t refusals;
    _Atomic uint64_t uploaded_bytes;
    _Atomic uint64_t downloaded_bytes;
    _Atomic uint64_t driver_nanoseconds;
    _Atomic uint32_t concurrent;
    _Atomic uint32_t incomplete;
};

enum bth_slot_kind {
    BTH_SLOT_EMPTY,
    BTH_SLOT_PROCESS,
    BTH_SLOT_BUFFER,
    BTH_SLOT_IMAGE,
    BTH_SLOT_PIPE,
    BTH_SLOT_SVM,
};

/* A tick, which counts from 1, and how many steps came before it. */
struct bth_moment {
    uint64_t tick;
    uint64_t step;
};

struct bth_process_slot {
    int64_t id;
    struct bth_moment last_seen;
    uint32_t command_buffers;
};

struct bth_memory_slot {
    uint64_t process; /* the index of its slot, counted from the second chunk */
    uint64_t size;
    uint32_t alignment;
    uint32_t host_pointer;
    uint64_t mappings; /* while there is one, the host may use it at any time */
    struct bth_moment created;
    struct bth_moment released; /* by the program; tick 0 is never */
    _Atomic uint64_t freed;     /* by the driver: a tick */
    uint64_t lower;             /* used over the steps [lower, upper) */
    uint64_t upper;
    char first_use[64];
};

struct bth_slot {
    _Atomic uint32_t kind; /* stored last */
    union {
        struct bth_process_slot process;
        struct bth_memory_slot memory;
    };
};

#endif
