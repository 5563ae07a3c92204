#include "layer/layer.h"

#include "base/checked.h"

#include <search.h>
#include <stdlib.h>

static int by_key(const void *left, const void *right)
{
    return BTH_COMPARE((uintptr_t)((const struct handle *)left)->key,
                       (uintptr_t)((const struct handle *)right)->key);
}

void *handles_find(const struct handles *handles, const void *key)
{
    void *const *node = tfind(&(struct handle){key}, &handles->tree, by_key);

    return node ? *node : NULL;
}

void *handles_add(struct handles *handles, const void *key, size_t size)
{
    struct handle *stale = handles_find(handles, key);
    struct handle *handle = calloc(1, size);

    if (stale)
        handles_remove(handles, stale);
    if (handle)
        *handle = (struct handle){key, 1};
    if (handle && tsearch(handle, &handles->tree, by_key))
        return handle;
    free(handle);
    journal->incomplete = true;
    return NULL;
}

void handles_remove(struct handles *handles, struct handle *handle)
{
    tdelete(handle, &handles->tree, by_key);
    free(handle);
}

void handles_clear(struct handles *handles)
{
    tdestroy(handles->tree, free);
    handles->tree = NULL;
}

void handles_retain(struct handles *handles, const void *key)
{
    journal_lock();
    struct handle *handle = handles_find(handles, key);
    if (handle)
        handle->holders++;
    journal_unlock();
}
