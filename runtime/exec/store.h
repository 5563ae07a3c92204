/* The weights that an executor keeps on the host. They lie in mapped files: their own, where those
 * have the bytes as the device needs them, and otherwise one temporary file. */
#ifndef BTH_EXEC_STORE_H
#define BTH_EXEC_STORE_H

#include "base/temporary.h"
#include "planner/graph/graph.h"

#define BTH_MAX_MAPPED_FILES 32 /* each stays open, and a model may have one for each weight */

struct bth_mapped_file {
    struct bth_open_file file;
    char *data;
};

/* Set `temporary.cache_root`, and zero the rest. */
struct bth_store {
    struct bth_temporary temporary;
    struct bth_mapped_file packed; /* the temporary file, once the store is sealed */
    struct bth_mapped_file originals[BTH_MAX_MAPPED_FILES];
    size_t original_count;
    struct bth_region region;
};

struct bth_stored {
    const struct bth_mapped_file *file;
    uint64_t offset;
    bool whole; /* it is all of the weight, plain, and not only the part that was asked for */
};

/* The store is sealed. */
static inline const char *bth_stored_data(struct bth_stored stored)
{
    return stored.file->data + stored.offset;
}

/* Maps the weight's own file. False if that does not serve: reading it then tells why. */
bool bth_store_find(struct bth_store *store, const struct bth_tensor *weight,
                    struct bth_stored *out_stored);

/* Makes room in the temporary file, for bth_temporary_write. */
enum berth_status bth_store_add(struct bth_store *store, uint64_t size,
                                struct bth_stored *out_stored, struct berth_error *error);

/* Nothing can be added afterwards. */
enum berth_status bth_store_seal(struct bth_store *store, struct berth_error *error);

/* Fails if one of the weights' own files has been written since it was opened. Its mapping would
 * then give other values, or a signal. */
enum berth_status bth_store_check(const struct bth_store *store, struct berth_error *error);

void bth_store_free(struct bth_store *store);

#endif
