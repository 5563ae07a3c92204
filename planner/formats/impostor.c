#include "planner/formats/impostor.h"

#include <string.h>

enum berth_status bth_refuse_impostor(struct bth_bytes start, struct berth_error *error)
{
    /* None of these begins a file that berth reads. */
    static const char *const kinds[][2] = {
        {"version https://git-lfs", "a Git LFS pointer, not the data; run \"git lfs pull\""},
        {"<!DOCTYPE", "a web page; download the file itself"},
        {"<!doctype", "a web page; download the file itself"},
        {"<html", "a web page; download the file itself"},
        {"\x1F\x8B", "compressed with gzip; unpack it"},
        {"PK\x03\x04", "a zip archive; unpack it, or if PyTorch saved it, export ONNX or .npy"},
    };

    for (size_t i = 0; i < BTH_COUNT(kinds); i++)
        if (start.size >= strlen(kinds[i][0]) &&
            memcmp(start.data, kinds[i][0], strlen(kinds[i][0])) == 0)
            return BTH_BAD(error, "the file is %s", kinds[i][1]);
    return BERTH_OK;
}
