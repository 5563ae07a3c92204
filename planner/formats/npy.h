/* NumPy's .npy format. */
#ifndef BTH_FORMATS_NPY_H
#define BTH_FORMATS_NPY_H

#include "base/file.h"

#include <berth/array.h>

bool bth_npy_recognize(struct bth_bytes file);

/* Checks the header, and the size against it. Errors do not name the file. */
enum berth_status bth_npy_screen(const struct bth_file_start *start, struct berth_error *error);

/* Takes any version, either byte order, and C or Fortran order. Errors do not name the file. */
enum berth_status bth_npy_decode(struct bth_bytes file, struct berth_array **out_array,
                                 struct berth_error *error);

/* True if the file ends with an array of this type, in the bytes that it has in memory. */
bool bth_npy_locate(const char *path, const struct berth_type *type, uint64_t *out_offset);

/* The array is not bf16. */
enum berth_status bth_npy_save(const struct berth_array *array, const char *path,
                               struct berth_error *error);

/* In a file, any byte but 0 is true; kernels count on 1. Other dtypes are left as they are. */
void bth_tidy_booleans(const struct berth_type *type, void *data);

#endif
