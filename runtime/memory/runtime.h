#ifndef BTH_MEMORY_RUNTIME_H
#define BTH_MEMORY_RUNTIME_H

#include "base/ledger.h"
#include "runtime/device/programs.h"
#include "runtime/memory/reaper.h"

struct berth_runtime {
    struct bth_context context;
    struct bth_programs programs;
    struct bth_reaper reaper;
    struct berth_ledger *ledger;
};

/* berth_runtime_create, on any driver. */
enum berth_status bth_runtime_create(const struct bth_driver *cl,
                                     const struct berth_runtime_options *options,
                                     struct berth_runtime **out_runtime, struct berth_error *error);

#endif
