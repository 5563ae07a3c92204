#include "base/options.h"

#include "base/checked.h"

#include <string.h>

/* Far above any real struct: a larger `struct_size` was never set. */
#define LARGEST_STRUCT 4096

static enum berth_status stated_size(const void *theirs, size_t *out_size,
                                     struct berth_error *error)
{
    memcpy(out_size, theirs, sizeof *out_size);
    if (*out_size < sizeof *out_size || *out_size > LARGEST_STRUCT)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "struct_size is %zu; set it to the sizeof of its struct", *out_size);
    return BERTH_OK;
}

enum berth_status bth_options_read(void *ours, size_t size, const void *theirs,
                                   struct berth_error *error)
{
    size_t stated = 0;

    memset(ours, 0, size);
    if (theirs) {
        BTH_TRY(stated_size(theirs, &stated, error));
        for (size_t i = size; i < stated; i++)
            if (((const unsigned char *)theirs)[i] != 0)
                return BTH_FAIL(error, BERTH_UNSUPPORTED,
                                "a struct sets a field at byte %zu, which berth %s does not know",
                                i, berth_version());
        memcpy(ours, theirs, BTH_MIN(size, stated));
    }
    memcpy(ours, &size, sizeof size);
    return BERTH_OK;
}

enum berth_status bth_options_write(void *theirs, const void *ours, size_t size,
                                    struct berth_error *error)
{
    size_t stated = 0;

    BTH_TRY(stated_size(theirs, &stated, error));
    memset(theirs, 0, stated);
    memcpy(theirs, ours, BTH_MIN(size, stated));
    memcpy(theirs, &stated, sizeof stated);
    return BERTH_OK;
}
