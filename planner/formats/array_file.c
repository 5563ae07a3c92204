/* Arrays to and from files. A file's format is told by its contents, and chosen by its name. */
#include "base/text.h"
#include "planner/formats/impostor.h"
#include "planner/formats/npy.h"
#include "planner/formats/onnx_tensor.h"

#include <stdlib.h>

static enum berth_status decode(const char *path, struct bth_bytes file,
                                struct berth_array **out_array, struct berth_error *error)
{
    if (bth_npy_recognize(file))
        return bth_npy_decode(file, out_array, error);
    if (bth_text_ends_with(path, ".npz"))
        return BTH_FAIL(error, BERTH_UNSUPPORTED,
                        ".npz archives are unsupported; save one array as .npy");
    BTH_TRY(bth_refuse_impostor(file, error));
    if (bth_text_ends_with(path, ".npy"))
        return BTH_BAD(error, "byte 0: the file is truncated, or is no .npy file");
    return bth_pb_decode(file, out_array, error);
}

enum berth_status berth_array_load(const char *path, struct berth_array **out_array,
                                   struct berth_error *error)
{
    char *data = NULL;
    size_t size = 0;

    BTH_REQUIRE(out_array, error);
    *out_array = NULL;
    BTH_REQUIRE(path, error);
    BTH_TRY(bth_file_read(path, &data, &size, error));
    const enum berth_status status = decode(path, (struct bth_bytes){data, size}, out_array, error);
    free(data);
    if (status != BERTH_OK) {
        bth_error_prefix(error, "%s", path);
        return status;
    }
    bth_tidy_booleans(berth_array_type(*out_array), berth_array_data(*out_array));
    return BERTH_OK;
}

enum berth_status berth_array_save(const struct berth_array *array, const char *name,
                                   const char *path, struct berth_error *error)
{
    struct berth_array *wide = NULL;

    BTH_REQUIRE(array && path, error);
    if (bth_text_ends_with(path, ".pb"))
        return bth_pb_save(array, name, path, error);
    if (berth_array_type(array)->dtype == BERTH_BF16)
        BTH_TRY(berth_array_convert(array, BERTH_F32, &wide, error));
    const enum berth_status status = bth_npy_save(wide ? wide : array, path, error);
    berth_array_destroy(wide);
    return status;
}
