/* The graph readers. Each fills the empty graph `dims->graph`; its errors name file and place. */
#ifndef BTH_FORMATS_READERS_H
#define BTH_FORMATS_READERS_H

#include "base/file.h"
#include "planner/formats/dims.h"

enum berth_status bth_dsl_read(struct bth_bytes file, struct bth_dims *dims,
                               struct berth_error *error);
enum berth_status bth_onnx_read(struct bth_bytes file, struct bth_dims *dims,
                                struct berth_error *error);

#endif
