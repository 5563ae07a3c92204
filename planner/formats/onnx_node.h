/* ONNX nodes as calls of berth's operators. Errors give only the cause. */
#ifndef BTH_FORMATS_ONNX_NODE_H
#define BTH_FORMATS_ONNX_NODE_H

#include "onnx.pb-c.h"
#include "planner/graph/graph.h"

struct bth_onnx_context {
    struct berth_graph *graph;
    int64_t opset;
    struct bth_names read; /* the names that a node or the graph's outputs read */
    struct bth_region scratch;
    struct berth_error *error;
};

static inline const char *bth_onnx_text(const char *text)
{
    return text ? text : "";
}

bool bth_onnx_is_default_domain(const char *domain);
bool bth_onnx_is_supported(const Onnx__NodeProto *node);

/* Declares a weight. With `generated`, `name` is only a stem. `out_tensor` may be NULL. */
enum berth_status bth_onnx_weight(const struct bth_onnx_context *context,
                                  const Onnx__TensorProto *proto, const char *name, bool generated,
                                  struct bth_tensor **out_tensor);

/* The node is a supported one. */
enum berth_status bth_onnx_node(struct bth_onnx_context *context, const Onnx__NodeProto *node);

#endif
