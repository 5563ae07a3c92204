#ifndef BTH_RECORD_RECORDING_H
#define BTH_RECORD_RECORDING_H

#include "base/file.h"

#include <berth/recording.h>

struct berth_recording {
    struct bth_region region;
    char *path; /* of the journal; NULL once it is removed */
    char **environment;
    bool finished;
    struct berth_recording_info info;
    struct berth_recorded *recorded;
    struct berth_ledger *ledger;
    struct berth_lifetimes *lifetimes;
};

/* Fills the recording from its journal. */
enum berth_status bth_recording_tally(struct berth_recording *recording, struct berth_error *error);

#endif
