/* What happens around the runtime's lock. */
#include "runtime/memory/runtime.h"

#include "base/clock.h"

void bth_do_chores(struct berth_runtime *runtime)
{
    while (!bth_list_is_empty(&runtime->chores)) {
        struct bth_link mine;

        /* All at once, or the next thread to unlock would be stuck with the rest. */
        bth_list_init(&mine);
        bth_list_splice(&mine, &runtime->chores, runtime->chores.next);
        runtime->threads_in_driver++;
        for (struct bth_link *link = NULL; (link = bth_list_pop(&mine));) {
            struct bth_task *task = BTH_OUTER(link, struct bth_task, link);

            task->run(runtime, task);
        }
        runtime->threads_in_driver--;
        bth_announce(runtime);
    }
}

void bth_await(struct berth_runtime *runtime, double seconds)
{
    if (bth_list_is_empty(&runtime->chores))
        bth_signal_await(&runtime->changed, &runtime->ledger->lock, seconds);
    else
        bth_do_chores(runtime);
}

double bth_enter_driver(struct berth_runtime *runtime)
{
    bth_unlock(runtime);
    return bth_clock_seconds();
}

void bth_leave_driver(struct berth_runtime *runtime, enum berth_owner owner, double since)
{
    const double seconds = bth_clock_seconds() - since;

    bth_lock(runtime);
    bth_ledger_time(runtime->ledger, owner, BTH_IN_DRIVER, seconds);
}
