/* The ONNX reader, on small models that are put together here. */
#include "onnx.pb-c.h"
#include "planner/graph/fold.h"
#include "tests/support/support.h"

#define UNNAMED (-1)

/* y = Concat(a, b, w), where w is f32[1, 2] in another file. */
struct model {
    Onnx__ModelProto model;
    Onnx__GraphProto graph;
    Onnx__NodeProto node;
    Onnx__TensorProto weight;
    Onnx__StringStringEntryProto location;
    Onnx__OperatorSetIdProto opset;
};

static void *make(const ProtobufCMessageDescriptor *descriptor)
{
    void *message = zeros(descriptor->sizeof_message);

    protobuf_c_message_init(descriptor, message);
    return message;
}

static void *list_of(void *a, void *b, void *c)
{
    void **list = zeros(3 * sizeof *list);

    list[0] = a;
    list[1] = b;
    list[2] = c;
    return list;
}

/* f32[rows, 2] */
static Onnx__ValueInfoProto *value(const char *name, int64_t rows)
{
    Onnx__ValueInfoProto *info = make(&onnx__value_info_proto__descriptor);
    Onnx__TypeProto__Tensor *tensor = make(&onnx__type_proto__tensor__descriptor);
    Onnx__TensorShapeProto__Dimension *dims[2];

    for (size_t i = 0; i < COUNT(dims); i++) {
        dims[i] = make(&onnx__tensor_shape_proto__dimension__descriptor);
        if (i > 0 || rows != UNNAMED)
            dims[i]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dims[i]->dim_value = i > 0 ? 2 : rows;
    }
    tensor->has_elem_type = true;
    tensor->elem_type = BERTH_F32;
    tensor->shape = make(&onnx__tensor_shape_proto__descriptor);
    tensor->shape->n_dim = 2;
    tensor->shape->dim = list_of(dims[0], dims[1], NULL);
    info->name = format("%s", name);
    info->type = make(&onnx__type_proto__descriptor);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    info->type->tensor_type = tensor;
    return info;
}

static void add_weight(struct model *m)
{
    static int64_t dims[] = {1, 2};

    m->location.key = format("location");
    m->location.value = format("w.data");
    m->weight.name = format("w");
    m->weight.n_dims = COUNT(dims);
    m->weight.dims = dims;
    m->weight.has_data_type = m->weight.has_data_location = true;
    m->weight.data_type = BERTH_F32;
    m->weight.data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    m->weight.n_external_data = m->graph.n_initializer = 1;
    m->weight.external_data = list_of(&m->location, NULL, NULL);
    m->graph.initializer = list_of(&m->weight, NULL, NULL);
}

static struct model *model_of(int64_t rows)
{
    struct model *m = zeros(sizeof *m);
    Onnx__AttributeProto *axis = make(&onnx__attribute_proto__descriptor);

    *m = (struct model){ONNX__MODEL_PROTO__INIT,
                        ONNX__GRAPH_PROTO__INIT,
                        ONNX__NODE_PROTO__INIT,
                        ONNX__TENSOR_PROTO__INIT,
                        ONNX__STRING_STRING_ENTRY_PROTO__INIT,
                        ONNX__OPERATOR_SET_ID_PROTO__INIT};
    axis->name = format("axis");
    axis->has_type = axis->has_i = m->opset.has_version = true;
    axis->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT;
    m->node.name = format("join");
    m->node.op_type = format("Concat");
    m->node.n_input = 3;
    m->node.input = list_of(format("a"), format("b"), format("w"));
    m->node.n_output = m->node.n_attribute = m->graph.n_node = m->graph.n_output =
        m->model.n_opset_import = 1;
    m->node.output = list_of(format("y"), NULL, NULL);
    m->node.attribute = list_of(axis, NULL, NULL);
    m->graph.node = list_of(&m->node, NULL, NULL);
    m->graph.n_input = 2;
    m->graph.input = list_of(value("a", rows), value("b", rows), NULL);
    m->graph.output = list_of(value("y", 999), NULL, NULL);
    m->opset.version = 17;
    m->model.graph = &m->graph;
    m->model.opset_import = list_of(&m->opset, NULL, NULL);
    add_weight(m);
    return m;
}

static struct berth_graph *graph;

static enum berth_status load(const struct model *m, const struct berth_dim *dims, size_t dim_count)
{
    const struct berth_load_options options = {sizeof options, dims, dim_count};
    uint8_t *bytes = zeros(onnx__model_proto__get_packed_size(&m->model));

    write_bytes("m.onnx", bytes, onnx__model_proto__pack(&m->model, bytes));
    const enum berth_status status = berth_graph_load("m.onnx", &options, &graph, &fault);
    if (status == BERTH_OK)
        keep_graph(graph);
    return status;
}

START_TEST(unnamed_dims_are_independent_and_never_guessed)
{
    const struct berth_dim dims[] = {{"a:0", 3}, {"b:0", 5}};

    FAILS(load(model_of(UNNAMED), dims, 0), BERTH_BAD_INPUT, "m.onnx", "input \"a\"", "\"a:0\"",
          "unbound");
    FAILS(load(model_of(UNNAMED), dims, 1), BERTH_BAD_INPUT, "input \"b\"", "\"b:0\"", "unbound");
    OK(load(model_of(UNNAMED), dims, 2));
    ck_assert_int_eq(berth_graph_output(graph, 0)->type.dims[0], 9);
}
END_TEST

START_TEST(external_data_is_needed_only_for_its_values)
{
    static const float values[] = {3, 4};
    const void *data = NULL;

    OK(load(model_of(1), NULL, 0));
    ck_assert_uint_eq(tensor_of(plan_with(graph, (struct berth_plan_options){0}), "w")->size,
                      sizeof values);

    struct bth_folder folder = {.graph = graph};
    FAILS(bth_folder_value(&folder, bth_graph_find(graph, "w"), &data, &fault), BERTH_IO_ERROR,
          "m.onnx", "\"w\"", "w.data");
    write_bytes("w.data", values, sizeof values - 1);
    FAILS(bth_folder_value(&folder, bth_graph_find(graph, "w"), &data, &fault), BERTH_BAD_INPUT,
          "w.data", "truncated");
    write_bytes("w.data", values, sizeof values);
    OK(bth_folder_value(&folder, bth_graph_find(graph, "w"), &data, &fault));
    for (size_t i = 0; i < COUNT(values); i++)
        ck_assert(((const float *)data)[i] == values[i]);
    bth_folder_free(&folder);
}
END_TEST

static const char *const escapes[] = {"../w.data", "/w.data", "a/../../w.data"};

START_TEST(external_data_stays_in_the_models_folder)
{
    struct model *m = model_of(1);

    m->location.value = format("%s", escapes[_i]);
    FAILS(load(m, NULL, 0), BERTH_BAD_INPUT, "weight \"w\"", "outside the model's folder");
}
END_TEST

START_TEST(errors_name_the_node)
{
    struct model *m = model_of(2);

    m->node.attribute[0]->i = 1;
    FAILS(load(m, NULL, 0), BERTH_BAD_INPUT, "m.onnx: node \"join\" (Concat)", "mismatched shapes",
          "f32[1, 2]");
    m->node.input[1] = format("c");
    FAILS(load(m, NULL, 0), BERTH_BAD_INPUT, "node \"join\"", "\"c\"");
    m->node.input[1] = format("b");
    m->graph.output[0]->type = NULL;
    m->node.op_type = format("Fourier");
    FAILS(load(m, NULL, 0), BERTH_UNSUPPORTED, "m.onnx", "unsupported operator Fourier",
          "\"join\"");
    FAILS(load(model_of(INT64_MAX / 2), NULL, 0), BERTH_BAD_INPUT, "input \"a\"", "overflows");
}
END_TEST

START_TEST(every_truncation_is_refused)
{
    size_t size = 0;

    OK(load(model_of(1), NULL, 0));
    const char *bytes = read_bytes("m.onnx", &size);
    while (size-- > 0)
        FAILS(berth_graph_load(write_bytes("m.onnx", bytes, size), NULL, &graph, &fault),
              BERTH_BAD_INPUT, "m.onnx", size ? "truncated" : "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, unnamed_dims_are_independent_and_never_guessed);
    tcase_add_test(tests, external_data_is_needed_only_for_its_values);
    ADD_LOOP(tests, external_data_stays_in_the_models_folder, escapes);
    tcase_add_test(tests, errors_name_the_node);
    tcase_add_test(tests, every_truncation_is_refused);
}
