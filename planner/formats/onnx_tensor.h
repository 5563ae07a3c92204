/* ONNX's TensorProto: in a model, and as a .pb file. Errors give only the cause. */
#ifndef BTH_FORMATS_ONNX_TENSOR_H
#define BTH_FORMATS_ONNX_TENSOR_H

#include "base/file.h"
#include "onnx.pb-c.h"
#include "planner/graph/graph.h"

/* The source may point into `proto` and into `region`. External data is looked for beside
 * `model_path`; where that is NULL, it is an error. */
enum berth_status bth_onnx_tensor(const Onnx__TensorProto *proto, const char *model_path,
                                  struct bth_region *region, struct berth_type *out_type,
                                  struct bth_source *out_source, struct berth_error *error);

enum berth_status bth_pb_decode(struct bth_bytes file, struct berth_array **out_array,
                                struct berth_error *error);

/* Its errors name the file. */
enum berth_status bth_pb_save(const struct berth_array *array, const char *name, const char *path,
                              struct berth_error *error);

#endif
