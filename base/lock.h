/* A lock for short turns. Taking and leaving it costs one atomic exchange, half of what a mutex
 * does, since leaving wakes nobody: threads that find it taken queue on a mutex, and only the first
 * of them watches the lock. */
#ifndef BTH_BASE_LOCK_H
#define BTH_BASE_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct bth_lock {
    atomic_bool taken;
    atomic_bool watched; /* newcomers then queue too, so that the watcher gets its turn */
    pthread_mutex_t queue;
    pthread_mutex_t sleep; /* for the signals' conditions */
};

/* What holders of one lock wait for. */
struct bth_signal {
    uint32_t sleepers; /* under the lock */
    uint64_t count;    /* under its `sleep` */
    pthread_cond_t condition;
};

void bth_lock_init(struct bth_lock *lock);
void bth_lock_free(struct bth_lock *lock);
void bth_lock_take_slowly(struct bth_lock *lock);

static inline void bth_lock_take(struct bth_lock *lock)
{
    if (atomic_load_explicit(&lock->watched, memory_order_relaxed) ||
        atomic_exchange_explicit(&lock->taken, true, memory_order_acquire))
        bth_lock_take_slowly(lock);
}

static inline void bth_lock_leave(struct bth_lock *lock)
{
    atomic_store_explicit(&lock->taken, false, memory_order_release);
}

void bth_signal_init(struct bth_signal *signal);
void bth_signal_free(struct bth_signal *signal);

/* The caller holds the lock. This leaves it until the signal is sent, or for at most `seconds`. */
void bth_signal_await(struct bth_signal *signal, struct bth_lock *lock, double seconds);
void bth_signal_wake(struct bth_signal *signal, struct bth_lock *lock);

/* The caller holds the lock. */
static inline void bth_signal_send(struct bth_signal *signal, struct bth_lock *lock)
{
    if (signal->sleepers)
        bth_signal_wake(signal, lock);
}

#endif
