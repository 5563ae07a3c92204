/* Jansson's object is a seeded hash table, so crafted names cannot make it slow. */
#include "base/names.h"

#include <jansson.h>

size_t bth_names_find(const struct bth_names *names, const char *name)
{
    const json_t *entry = json_object_get(names->table, name);

    return entry ? (size_t)json_integer_value(entry) : BERTH_NONE;
}

enum berth_status bth_names_put(struct bth_names *names, const char *name, size_t index,
                                struct berth_error *error)
{
    if (!names->table)
        names->table = json_object();
    if (json_object_set_new_nocheck(names->table, name, json_integer((json_int_t)index)) != 0)
        return BTH_NO_MEMORY(error);
    return BERTH_OK;
}

void bth_names_remove(struct bth_names *names, const char *name)
{
    json_object_del(names->table, name);
}

void bth_names_free(struct bth_names *names)
{
    json_decref(names->table);
    names->table = NULL;
}
