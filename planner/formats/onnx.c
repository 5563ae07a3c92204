/* Reads an ONNX model. Only the inputs' declared shapes are used; the others are inferred. */
#include "planner/formats/onnx_node.h"
#include "planner/formats/protobuf.h"
#include "planner/formats/readers.h"
#include "planner/graph/build.h"

#include <string.h>

#define OLDEST_OPSET 6

static enum berth_status blame(const char *what, const char *name, enum berth_status status,
                               struct berth_error *error)
{
    if (status != BERTH_OK)
        bth_error_prefix(error, "%s \"%s\"", what, name);
    return status;
}

static const char *name_of(const Onnx__NodeProto *node)
{
    return bth_onnx_text(node->name)[0] || node->n_output == 0 ? bth_onnx_text(node->name)
                                                               : node->output[0];
}

static enum berth_status find_opset(struct bth_onnx_context *context, const Onnx__ModelProto *model)
{
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (bth_onnx_is_default_domain(model->opset_import[i]->domain))
            context->opset = model->opset_import[i]->version;
    if (context->opset == 0)
        return BTH_BAD(context->error,
                       "the model names no version of ONNX's operators; the file may be truncated");
    if (context->opset < OLDEST_OPSET)
        return BTH_FAIL(context->error, BERTH_UNSUPPORTED,
                        "opset %" PRId64 " is unsupported; the oldest is %d", context->opset,
                        OLDEST_OPSET);
    return BERTH_OK;
}

/* Names each unsupported operator once, with the first node that has it. */
static enum berth_status list_unsupported(struct bth_onnx_context *context,
                                          const Onnx__GraphProto *proto, struct bth_names *listed)
{
    enum berth_status status = BERTH_OK;

    for (size_t i = 0; i < proto->n_node; i++) {
        const Onnx__NodeProto *node = proto->node[i];
        const bool plain = bth_onnx_is_default_domain(node->domain);
        const char *op = NULL;

        if (bth_onnx_is_supported(node))
            continue;
        BTH_KEEP(op,
                 bth_region_printf(&context->scratch, "%s%s%s", plain ? "" : node->domain,
                                   plain ? "" : ".", bth_onnx_text(node->op_type)),
                 context->error);
        if (bth_names_find(listed, op) != BERTH_NONE)
            continue;
        BTH_TRY(bth_names_put(listed, op, i, context->error));
        if (status == BERTH_OK)
            bth_error_set(context->error, BERTH_UNSUPPORTED, "unsupported operator");
        bth_error_append(context->error, "%s %s in node \"%s\"", status == BERTH_OK ? "" : ",", op,
                         name_of(node));
        status = BERTH_UNSUPPORTED;
    }
    return status;
}

static enum berth_status check_operators(struct bth_onnx_context *context,
                                         const Onnx__GraphProto *proto)
{
    struct bth_names listed = {0};
    const enum berth_status status = list_unsupported(context, proto, &listed);

    bth_names_free(&listed);
    return status;
}

static enum berth_status note_reads(struct bth_onnx_context *context, const Onnx__GraphProto *proto)
{
    for (size_t i = 0; i < proto->n_node; i++)
        for (size_t j = 0; j < proto->node[i]->n_input; j++)
            if (proto->node[i]->input[j][0])
                BTH_TRY(bth_names_put(&context->read, proto->node[i]->input[j], i, context->error));
    for (size_t i = 0; i < proto->n_output; i++)
        BTH_TRY(bth_names_put(&context->read, bth_onnx_text(proto->output[i]->name), i,
                              context->error));
    return BERTH_OK;
}

/* The name of a dimension that has no fixed value, or NULL for one that has. Some exporters write
 * -1 or "?" for a dimension that they leave open. */
static enum berth_status dim_name(struct bth_onnx_context *context,
                                  const Onnx__ValueInfoProto *input, size_t axis,
                                  const char **out_name)
{
    const Onnx__TensorShapeProto__Dimension *dim = input->type->tensor_type->shape->dim[axis];

    *out_name = NULL;
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        dim->dim_value >= 0)
        return BERTH_OK;
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
        dim->dim_param[0] && strcmp(dim->dim_param, "?") != 0)
        *out_name = dim->dim_param;
    else
        BTH_KEEP(*out_name,
                 bth_region_printf(&context->scratch, "%s:%zu", bth_onnx_text(input->name), axis),
                 context->error);
    return BERTH_OK;
}

static enum berth_status learn_dims(struct bth_onnx_context *context, struct bth_dims *dims,
                                    const Onnx__ValueInfoProto *input, size_t position)
{
    const struct berth_type *sample = NULL;
    const char *name = bth_onnx_text(input->name);

    if (!input->type || input->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return BTH_FAIL(context->error, BERTH_UNSUPPORTED, "only tensors are supported");
    const Onnx__TensorShapeProto *shape = input->type->tensor_type->shape;
    if (!shape)
        return BERTH_OK;
    if (shape->n_dim > BERTH_MAX_RANK)
        return BTH_FAIL(context->error, BERTH_UNSUPPORTED, "rank %zu is above the limit of %d",
                        shape->n_dim, BERTH_MAX_RANK);
    BTH_TRY(bth_dims_sample(dims, name, position, shape->n_dim, &sample, context->error));
    for (size_t axis = 0; sample && axis < shape->n_dim; axis++) {
        const char *dim = NULL;

        BTH_TRY(dim_name(context, input, axis, &dim));
        if (dim)
            BTH_TRY(bth_dims_learn(dims, dim, sample->dims[axis], name, context->error));
    }
    return BERTH_OK;
}

static enum berth_status read_dim(struct bth_onnx_context *context, struct bth_dims *dims,
                                  const Onnx__ValueInfoProto *input, size_t axis,
                                  int64_t *out_value)
{
    const char *name = NULL;

    BTH_TRY(dim_name(context, input, axis, &name));
    if (!name) {
        *out_value = input->type->tensor_type->shape->dim[axis]->dim_value;
        return BERTH_OK;
    }
    if (!bth_dims_given(dims, name, out_value))
        return BTH_BAD(context->error,
                       "the dim \"%s\" (axis %zu) is unbound; give it a value, as with --dim %s=1",
                       name, axis, name);
    return bth_dims_find(dims, name) ? BERTH_OK
                                     : bth_dims_define(dims, name, *out_value, context->error);
}

static enum berth_status declare_input(struct bth_onnx_context *context, struct bth_dims *dims,
                                       const Onnx__ValueInfoProto *input, size_t position)
{
    const Onnx__TypeProto__Tensor *declared = input->type->tensor_type;
    struct bth_declaration declaration = {.kind = BERTH_TENSOR_INPUT,
                                          .name = bth_onnx_text(input->name)};
    struct berth_type *type = &declaration.type;

    if (declared->shape) {
        for (; type->rank < declared->shape->n_dim; type->rank++)
            BTH_TRY(read_dim(context, dims, input, type->rank, &type->dims[type->rank]));
    } else {
        const struct berth_type *sample = NULL;

        BTH_TRY(
            bth_dims_sample(dims, declaration.name, position, BERTH_NONE, &sample, context->error));
        if (!sample)
            return BTH_BAD(context->error, "it has no shape, so it needs data to take one from");
        *type = *sample;
    }
    BTH_TRY(bth_dtype_from_code(declared->elem_type, &type->dtype, context->error));
    return bth_graph_declare(context->graph, &declaration, NULL, context->error);
}

/* Visits the inputs that a run must give. Old models list their weights as inputs too. */
static enum berth_status
for_inputs(struct bth_onnx_context *context, struct bth_dims *dims, const Onnx__GraphProto *proto,
           enum berth_status (*visit)(struct bth_onnx_context *, struct bth_dims *,
                                      const Onnx__ValueInfoProto *, size_t))
{
    size_t position = 0;

    for (size_t i = 0; i < proto->n_input; i++) {
        const char *name = bth_onnx_text(proto->input[i]->name);
        const struct bth_tensor *known = bth_graph_find(context->graph, name);

        if (!known || known->kind != BERTH_TENSOR_WEIGHT)
            BTH_TRY(blame("input", name, visit(context, dims, proto->input[i], position++),
                          context->error));
    }
    return BERTH_OK;
}

static enum berth_status read_graph(struct bth_onnx_context *context, struct bth_dims *dims,
                                    const Onnx__GraphProto *proto)
{
    struct berth_error *error = context->error;

    if (proto->n_sparse_initializer > 0)
        return BTH_FAIL(error, BERTH_UNSUPPORTED, "sparse weights are unsupported");
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const char *name = bth_onnx_text(proto->initializer[i]->name);

        BTH_TRY(blame("weight", name,
                      bth_onnx_weight(context, proto->initializer[i], name, false, NULL), error));
    }
    BTH_TRY(for_inputs(context, dims, proto, learn_dims));
    BTH_TRY(for_inputs(context, dims, proto, declare_input));
    for (size_t i = 0; i < proto->n_node; i++) {
        const enum berth_status status = bth_onnx_node(context, proto->node[i]);

        if (status != BERTH_OK) {
            bth_error_prefix(error, "node \"%s\" (%s)", name_of(proto->node[i]),
                             proto->node[i]->op_type);
            return status;
        }
    }
    for (size_t i = 0; i < proto->n_output; i++) {
        const char *name = bth_onnx_text(proto->output[i]->name);

        BTH_TRY(blame("output", name,
                      bth_graph_output(context->graph, name, false, (struct bth_place){0}, error),
                      error));
    }
    return BERTH_OK;
}

static enum berth_status read_model(struct bth_onnx_context *context, struct bth_bytes file,
                                    struct bth_dims *dims)
{
    void *message = NULL;

    /* The model lives as long as the graph, so that weights need no second copy. */
    BTH_TRY(bth_protobuf_decode(&onnx__model_proto__descriptor, file, &context->graph->region,
                                &message, context->error));
    const Onnx__ModelProto *model = message;
    if (!model->graph)
        return BTH_BAD(context->error, "the model has no graph; the file may be truncated");
    BTH_TRY(check_operators(context, model->graph));
    BTH_TRY(find_opset(context, model));
    BTH_TRY(note_reads(context, model->graph));
    return read_graph(context, dims, model->graph);
}

enum berth_status bth_onnx_read(struct bth_bytes file, struct bth_dims *dims,
                                struct berth_error *error)
{
    struct bth_onnx_context context = {.graph = dims->graph, .error = error};
    const enum berth_status status = read_model(&context, file, dims);

    bth_names_free(&context.read);
    bth_region_free(&context.scratch);
    if (status != BERTH_OK)
        bth_error_prefix(error, "%s", dims->graph->path);
    return status;
}
