#include "planner/formats/onnx_node.h"

#include "planner/formats/onnx_tensor.h"
#include "planner/graph/build.h"

#include <string.h>

static bool is_op(const Onnx__NodeProto *node, const char *name)
{
    return strcmp(bth_onnx_text(node->op_type), name) == 0;
}

bool bth_onnx_is_default_domain(const char *domain)
{
    return !domain || !domain[0] || strcmp(domain, "ai.onnx") == 0;
}

bool bth_onnx_is_supported(const Onnx__NodeProto *node)
{
    const struct bth_op *op = bth_op_find(bth_onnx_text(node->op_type));

    return bth_onnx_is_default_domain(node->domain) &&
           (is_op(node, "Constant") || (op && op != &bth_op_assign && !(op->traits & BTH_USER)));
}

enum berth_status bth_onnx_weight(const struct bth_onnx_context *context,
                                  const Onnx__TensorProto *proto, const char *name, bool generated,
                                  struct bth_tensor **out_tensor)
{
    struct berth_graph *graph = context->graph;
    struct bth_declaration weight = {
        .kind = BERTH_TENSOR_WEIGHT, .name = name, .generated = generated};

    BTH_TRY(bth_onnx_tensor(proto, graph->path, &graph->region, &weight.type, &weight.source,
                            context->error));
    return bth_graph_declare(graph, &weight, out_tensor, context->error);
}

static enum berth_status read_reals(struct bth_onnx_context *context, const float *values,
                                    size_t count, struct berth_attribute *literal)
{
    double *reals = NULL;

    BTH_NEW(reals, &context->scratch, count, context->error);
    for (size_t i = 0; i < count; i++)
        reals[i] = (double)values[i];
    *literal = (struct berth_attribute){.count = count, .reals = reals};
    return BERTH_OK;
}

/* A tensor becomes a weight named after `stem`. */
static enum berth_status read_attribute(struct bth_onnx_context *context,
                                        const Onnx__AttributeProto *proto, const char *stem,
                                        struct bth_argument *argument)
{
    const Onnx__AttributeProto__AttributeType type = proto->type;
    struct berth_attribute *literal = &argument->literal;

    argument->name = bth_onnx_text(proto->name);
    argument->is_list = type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS ||
                        type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
    if (type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT)
        return read_reals(context, &proto->f, 1, literal);
    if (type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS)
        return read_reals(context, proto->floats, proto->n_floats, literal);
    if (type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR && proto->t)
        return bth_onnx_weight(context, proto->t, stem, true, &argument->tensor);
    if (type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT)
        *literal = (struct berth_attribute){.count = 1, .integers = &proto->i};
    else if (type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS)
        *literal = (struct berth_attribute){.count = proto->n_ints,
                                            .integers = proto->n_ints ? proto->ints : &proto->i};
    else if (type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING)
        BTH_KEEP(literal->text, bth_region_copy(&context->scratch, proto->s.data, proto->s.len, 1),
                 context->error);
    else
        return BTH_FAIL(context->error, BERTH_UNSUPPORTED,
                        "the attribute \"%s\" is of an unsupported kind", argument->name);
    return BERTH_OK;
}

static enum berth_status read_constant(struct bth_onnx_context *context,
                                       const Onnx__NodeProto *node)
{
    struct bth_argument value = {0};

    if (node->n_attribute != 1 || node->n_output != 1)
        return BTH_BAD(context->error, "it needs one value and one result");
    if (node->attribute[0]->t)
        return bth_onnx_weight(context, node->attribute[0]->t, node->output[0], false, NULL);
    BTH_TRY(read_attribute(context, node->attribute[0], node->output[0], &value));
    if (value.literal.text)
        return BTH_FAIL(context->error, BERTH_UNSUPPORTED, "strings are unsupported");
    struct bth_declaration weight = {
        .kind = BERTH_TENSOR_WEIGHT,
        .name = node->output[0],
        .type = {value.literal.integers ? BERTH_I64 : BERTH_F32,
                 value.is_list,
                 {(int64_t)value.literal.count}},
    };
    BTH_TRY(bth_literal_source(context->graph, &value.literal, &weight.type, &weight.source,
                               context->error));
    return bth_graph_declare(context->graph, &weight, NULL, context->error);
}

static enum berth_status read_arguments(struct bth_onnx_context *context,
                                        const Onnx__NodeProto *node, struct bth_call *call)
{
    struct bth_argument *arguments = NULL;

    call->argument_count = node->n_input + node->n_attribute;
    BTH_NEW(arguments, &context->scratch, call->argument_count, context->error);
    call->arguments = arguments;
    for (size_t i = 0; i < node->n_input; i++)
        if (node->input[i][0])
            BTH_TRY(bth_graph_lookup(context->graph, node->input[i], &arguments[i].tensor,
                                     context->error));
    for (size_t i = 0; i < node->n_attribute; i++) {
        struct bth_argument *argument = &arguments[node->n_input + i];

        BTH_TRY(read_attribute(context, node->attribute[i], call->results[0].name, argument));
        if (is_op(node, "Pad") && strcmp(argument->name, "value") == 0)
            argument->name = "constant_value"; /* as it is called from opset 11 */
    }
    return BERTH_OK;
}

/* Optional results that nothing reads, such as Dropout's mask, are left out. */
static enum berth_status read_results(struct bth_onnx_context *context, const Onnx__NodeProto *node,
                                      struct bth_call *call)
{
    struct bth_result *results = NULL;
    size_t count = node->n_output;

    if (count == 0)
        return BTH_BAD(context->error, "it has no result");
    while (count > 1 && !(call->op->traits & BTH_MANY_RESULTS) &&
           !is_op(node, "BatchNormalization") &&
           bth_names_find(&context->read, node->output[count - 1]) == BERTH_NONE)
        count--;
    BTH_NEW(results, &context->scratch, count, context->error);
    for (size_t i = 0; i < count; i++) {
        results[i].generated = !node->output[i][0];
        results[i].name = results[i].generated ? call->op->name : node->output[i];
    }
    call->results = results;
    call->result_count = count;
    return BERTH_OK;
}

enum berth_status bth_onnx_node(struct bth_onnx_context *context, const Onnx__NodeProto *node)
{
    /* Resize in opset 10 is Upsample under a new name. */
    const bool upsample = is_op(node, "Resize") && context->opset < 11;
    struct bth_call call = {
        .op = bth_op_find(upsample ? "Upsample" : node->op_type),
        .name = bth_onnx_text(node->name)[0] ? node->name : NULL,
        .opset = context->opset,
    };

    if (is_op(node, "Constant"))
        return read_constant(context, node);
    BTH_TRY(read_results(context, node, &call));
    BTH_TRY(read_arguments(context, node, &call));
    return bth_graph_apply(context->graph, &call, NULL, context->error);
}
