/* Compiled programs on disk. Nothing here fails: what is missing, damaged or refused by the driver
 * is built from its source again. */
#ifndef BTH_DEVICE_BINARIES_H
#define BTH_DEVICE_BINARIES_H

#include "runtime/device/context.h"

#include <xxhash.h>

/* Set `context`, and zero the rest. One thread at a time. */
struct bth_binaries {
    const struct bth_context *context;
    bool opened;
    bool stores;
    const char *folder; /* NULL if there is none */
    struct bth_region region;
};

void bth_binaries_free(struct bth_binaries *binaries);

/* Names the program of these texts and options, on the context's device and driver. */
XXH128_hash_t bth_binary_key(const struct bth_binaries *binaries, const char *options,
                             const char *const *texts, size_t count);

/* A built program, which the caller releases; or NULL. */
cl_program bth_binary_load(struct bth_binaries *binaries, XXH128_hash_t key, const char *options);

/* Returns whether it wrote a file. */
bool bth_binary_store(struct bth_binaries *binaries, XXH128_hash_t key, cl_program program);

/* After a store, brings the folder within its bound. */
void bth_binaries_trim(const struct bth_binaries *binaries);

#endif
