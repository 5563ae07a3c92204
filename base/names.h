/* A map from names to indices. */
#ifndef BTH_BASE_NAMES_H
#define BTH_BASE_NAMES_H

#include "base/region.h"

/* All zeros is an empty map. */
struct bth_names {
    struct bth_name_slot *slots;
    size_t capacity;
    size_t count;
    struct bth_region region;
};

/* BERTH_NONE if the name is absent, or NULL. */
size_t bth_names_find(const struct bth_names *names, const char *name);

/* Makes room for so many names in all. */
enum berth_status bth_names_reserve(struct bth_names *names, size_t count,
                                    struct berth_error *error);

/* Adds or replaces. The name is copied. */
enum berth_status bth_names_put(struct bth_names *names, const char *name, size_t index,
                                struct berth_error *error);

void bth_names_remove(struct bth_names *names, const char *name);
void bth_names_free(struct bth_names *names);

#endif
