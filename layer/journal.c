/* Writes the journal. Chunks stay mapped for good, so a slot outlives any late callback. No file
 * stays open, since the program may close what it does not know. */
#include "layer/layer.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct bth_journal_head *journal;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char path[PATH_MAX];
static struct bth_slot *free_slot;
static uint64_t free_index;
static size_t room;
static struct bth_process_slot *process;
static _Atomic uint64_t process_index = UINT64_MAX;

void journal_lock(void)
{
    pthread_mutex_lock(&lock);
}

void journal_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* The disk's blocks are reserved first, and the limit on files is heeded: either would otherwise
 * end the program with a signal. */
static void *map_part(uint64_t offset, size_t size)
{
    struct rlimit limit;
    void *part = MAP_FAILED;

    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || offset + size > limit.rlim_cur)
        return NULL;
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (offset == 0 ? lseek(fd, 0, SEEK_END) >= (off_t)size
                    : posix_fallocate(fd, (off_t)offset, (off_t)size) == 0)
        part = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    close(fd);
    return part == MAP_FAILED ? NULL : part;
}

static struct bth_slot *take_slot(void)
{
    if (room == 0 && !journal->incomplete) {
        const uint64_t chunk = journal->chunks++;

        free_slot = map_part((chunk + 1) * BTH_JOURNAL_CHUNK, BTH_JOURNAL_CHUNK);
        free_index = chunk * BTH_CHUNK_SLOTS;
        room = free_slot ? BTH_CHUNK_SLOTS : 0;
    }
    if (room == 0) {
        journal->incomplete = true;
        return NULL;
    }
    room--;
    free_index++;
    return free_slot++;
}

struct bth_process_slot *journal_process(void)
{
    struct bth_slot *slot = process ? NULL : take_slot();

    if (slot) {
        process = &slot->process;
        process->id = getpid();
        process_index = free_index - 1;
        slot->kind = BTH_SLOT_PROCESS;
    }
    return process;
}

bool journal_open(void)
{
    const char *name = secure_getenv(BTH_JOURNAL_VARIABLE);

    if (!name || snprintf(path, sizeof path, "%s", name) >= (int)sizeof path)
        return false;
    struct bth_journal_head *head = map_part(0, sizeof *head);
    if (!head || head->magic != BTH_JOURNAL_MAGIC)
        return false;
    journal_lock();
    journal = head;
    journal_process();
    journal_unlock();
    return true;
}

void journal_leave(void)
{
    process = NULL;
    process_index = UINT64_MAX;
    room = 0;
}

struct bth_moment journal_now(void)
{
    const struct bth_moment now = {++journal->ticks, journal->steps};

    if (process)
        process->last_seen = now;
    return now;
}

struct bth_memory_slot *journal_add(enum bth_slot_kind kind, uint64_t size, uint32_t alignment)
{
    struct bth_slot *slot = journal_process() ? take_slot() : NULL;

    if (!slot)
        return NULL;
    slot->memory.process = process_index;
    slot->memory.size = size;
    slot->memory.alignment = alignment;
    slot->memory.created = journal_now();
    slot->kind = kind;
    return &slot->memory;
}

void journal_freed(struct bth_memory_slot *slot)
{
    if (slot->process == process_index)
        slot->freed = ++journal->ticks;
}

uint64_t journal_step(void)
{
    const uint64_t step = journal->steps++;

    journal_now();
    return step;
}

void journal_use(struct bth_memory_slot *slot, uint64_t step, const char *name)
{
    if (!slot)
        return;
    if (slot->upper == 0) {
        slot->lower = step;
        snprintf(slot->first_use, sizeof slot->first_use, "%s", name);
    }
    slot->upper = step + 1;
}

/* What the process leaks, it holds until now. A signal's handler may exit with the lock taken. */
static __attribute__((destructor)) void at_exit(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    if (process)
        journal_now();
    journal_unlock();
}
