/* Open addressing, at most half full. A name that is removed keeps its slot, with no index. The
 * hash is seeded by where the library was loaded, so crafted names cannot make it slow. */
#include "base/names.h"

#include "base/checked.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY ((size_t)16)

struct entry {
    size_t index;
    char name[];
};

struct bth_name_slot {
    uint64_t hash;
    struct entry *entry;
};

static uint64_t hash_of(const char *name)
{
    static const char seed;
    uint64_t hash = (uintptr_t)&seed;

    while (*name) {
        for (unsigned shift = 0; shift < 64 && *name; shift += 8)
            hash ^= (uint64_t)(unsigned char)*name++ << shift;
        hash = bth_random_next(&hash);
    }
    return hash;
}

/* The name's slot, or the empty one where it belongs. */
static struct bth_name_slot *slot_for(const struct bth_names *names, uint64_t hash,
                                      const char *name)
{
    for (uint64_t at = hash;; at++) {
        struct bth_name_slot *slot = &names->slots[at & (names->capacity - 1)];

        if (!slot->entry || (slot->hash == hash && strcmp(slot->entry->name, name) == 0))
            return slot;
    }
}

static struct entry *entry_for(const struct bth_names *names, const char *name)
{
    return names->slots && name ? slot_for(names, hash_of(name), name)->entry : NULL;
}

size_t bth_names_find(const struct bth_names *names, const char *name)
{
    const struct entry *entry = entry_for(names, name);

    return entry ? entry->index : BERTH_NONE;
}

enum berth_status bth_names_reserve(struct bth_names *names, size_t count,
                                    struct berth_error *error)
{
    struct bth_names larger = *names;

    if (count <= names->capacity / 2)
        return BERTH_OK;
    larger.capacity = BTH_MAX(names->capacity, FIRST_CAPACITY);
    while (larger.capacity / 2 < count && larger.capacity <= SIZE_MAX / 2)
        larger.capacity *= 2;
    BTH_KEEP(larger.slots, calloc(larger.capacity, sizeof *larger.slots), error);
    for (size_t i = 0; i < names->capacity; i++)
        if (names->slots[i].entry)
            *slot_for(&larger, names->slots[i].hash, names->slots[i].entry->name) = names->slots[i];
    free(names->slots);
    *names = larger;
    return BERTH_OK;
}

enum berth_status bth_names_put(struct bth_names *names, const char *name, size_t index,
                                struct berth_error *error)
{
    const uint64_t hash = hash_of(name);

    BTH_TRY(bth_names_reserve(names, names->count + 1, error));
    struct bth_name_slot *slot = slot_for(names, hash, name);
    if (!slot->entry) {
        const size_t size = strlen(name) + 1;

        BTH_KEEP(slot->entry, bth_region_alloc(&names->region, 1, sizeof(struct entry) + size),
                 error);
        memcpy(slot->entry->name, name, size);
        slot->hash = hash;
        names->count++;
    }
    slot->entry->index = index;
    return BERTH_OK;
}

void bth_names_remove(struct bth_names *names, const char *name)
{
    struct entry *entry = entry_for(names, name);

    if (entry)
        entry->index = BERTH_NONE;
}

void bth_names_free(struct bth_names *names)
{
    free(names->slots);
    bth_region_free(&names->region);
    *names = (struct bth_names){0};
}
