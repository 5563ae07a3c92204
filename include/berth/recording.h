/* Recording the device memory of other programs, through a layer of the OpenCL loader.
 *
 * Create a recording, run programs with its environment, and finish it when they have ended.
 */
#ifndef BERTH_RECORDING_H
#define BERTH_RECORDING_H

#include <berth/ledger.h>
#include <berth/lifetimes.h>

BERTH_BEGIN_DECLARATIONS

/* For one thread at a time. */
struct berth_recording;

/* Memory that a program allocated. Its sub-buffers, and images over it, count as part of it. */
struct berth_recorded {
    const char *id; /* "buffer", "image", "pipe" or "svm", and its number in order of creation */
    uint64_t size;  /* bytes */
    int64_t process_id;
    const char *first_use; /* a kernel's name or an OpenCL call's; NULL if it was never used */
    bool host_pointer;     /* made with CL_MEM_USE_HOST_PTR */
    bool at_peak;          /* live when the ledger first reached its high water */
    bool leaked;           /* live when its process ended */
};

struct berth_recording_info {
    size_t process_count; /* that loaded the layer */
    size_t recorded_count;
    uint64_t view_count;    /* sub-buffers, and images over other memory */
    uint64_t step_count;    /* commands that used memory */
    uint64_t refused_count; /* allocations that the driver refused */
    bool concurrent;        /* there were several queues, or one was out of order */
    bool command_buffers;   /* these hide uses, so lifetimes run from creation to release */
    bool incomplete;        /* the layer ran out of memory or of disk */
    /* All of it is the pool's. It ends at zero, since the end of a process frees its leaks. */
    const struct berth_ledger *ledger;
    const struct berth_lifetimes *lifetimes; /* of what was used, from first step to last */
};

/* `layer_path` is the module berth-layer.so, in pkg-config's variable `layer`. The recording
 * keeps a file under $TMPDIR. The caller owns it. */
enum berth_status berth_recording_create(const char *layer_path,
                                         struct berth_recording **out_recording,
                                         struct berth_error *error);
void berth_recording_destroy(struct berth_recording *recording);

/* The caller's environment as it was at creation, with the layer added, in the form of `environ`.
 * It lasts as long as the recording. */
char *const *berth_recording_environment(const struct berth_recording *recording);

/* Reads what the programs did, however they ended, and removes the file. Call it once. */
enum berth_status berth_recording_finish(struct berth_recording *recording,
                                         struct berth_error *error);

/* Both last as long as the recording, and are NULL until it is finished, or past the end. */
const struct berth_recording_info *berth_recording_info(const struct berth_recording *recording);
const struct berth_recorded *berth_recording_get(const struct berth_recording *recording,
                                                 size_t index);

BERTH_END_DECLARATIONS
#endif
