/* The ONNX reader, on small models that are written here. Values are worked out on the host. */
#include "planner/formats/onnx_symbol.h"
#include "planner/formats/readers.h"
#include "planner/graph/fold.h"
#include "planner/graph/op.h"
#include "planner/graph/stand_in.h"
#include "tests/support/onnx_text.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIMS(...)                                                                                  \
    .dims = (const struct berth_dim[]){__VA_ARGS__},                                               \
    .dim_count = COUNT(((const struct berth_dim[]){__VA_ARGS__}))
#define SAMPLES(...)                                                                               \
    .samples = (const struct berth_sample[]){__VA_ARGS__},                                         \
    .sample_count = COUNT(((const struct berth_sample[]){__VA_ARGS__}))
#define OPTIONS(...) (&(struct berth_load_options){sizeof(struct berth_load_options), __VA_ARGS__})

static struct berth_graph *graph;

static enum berth_status kept(enum berth_status status)
{
    if (status == BERTH_OK)
        keep_graph(graph);
    return status;
}

static enum berth_status load_file(const char *path, const struct berth_load_options *options)
{
    return kept(berth_graph_load(path, options, &graph, &fault));
}

static enum berth_status load(const char *text, const struct berth_load_options *options)
{
    return load_file(write_model("m.onnx", text), options);
}

static enum berth_status reread(const struct berth_load_options *options)
{
    return kept(bth_graph_reread(graph, options, &graph, &fault));
}

/* Its elements are first, first + 1, and so on. */
static struct berth_array *counting(struct berth_type type, double first)
{
    struct berth_array *array = NULL;

    OK(berth_array_create(&type, &array, &fault));
    for (int64_t i = 0; i < bth_type_count(&type); i++)
        bth_store_real(type.dtype, berth_array_data(array), i, first + (double)i);
    return keep_array(array);
}

static const char *type_of(const char *name)
{
    const struct berth_type *type = berth_graph_tensor_type(graph, name);

    return type ? format("%s", BTH_TYPE_TEXT(type)) : "none";
}

static void free_folder(void *folder)
{
    bth_folder_free(folder);
}

static struct bth_folder *new_folder(void)
{
    struct bth_folder *folder = zeros(sizeof *folder);

    folder->graph = graph;
    return defer(folder, free_folder);
}

static enum berth_status fetch(const char *name, const void **out_data)
{
    return bth_folder_value(new_folder(), bth_graph_find(graph, name), out_data, &fault);
}

/* A tensor's type and elements, with the inputs that are not fixed counting from 1. */
static const char *value_of(const char *name)
{
    const struct berth_type *type = berth_graph_tensor_type(graph, name);
    const char *text = type_of(name);
    const void *data = NULL;

    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct bth_tensor *input = graph->inputs.items[i].tensor;

        if (!graph->inputs.items[i].about.fixed)
            input->source =
                (struct bth_source){BTH_SOURCE_BYTES, berth_array_data(counting(input->type, 1))};
    }
    OK(fetch(name, &data));
    for (int64_t i = 0; i < bth_type_count(type); i++)
        text = format("%s %g", text, bth_load_real(type->dtype, data, i));
    return text;
}

/* ---- Branches, loops, sequences and functions ---- */

#define X "input x f32[2, 3]; output y f32[999]; "
#define I64(name, value) "weight " name " i64[] = [" value "]; "
#define BOOL(name, value) "weight " name " bool[] = [" value "]; "
#define ROWS I64("zero", "0") "shape = Shape(x); rows = Gather(shape, zero); "
#define BRANCHES                                                                                   \
    "y = If(c) then_branch={ t = Neg(x); output t; } else_branch={ t = Add(x, x); output t; };"
#define DOUBLING                                                                                   \
    "body={ input i; input go; input a; b = Add(a, a); output go; output b; output i i64[]; };"

static const struct {
    const char *model;
    const char *y;
} computed[] = {
    {X ROWS I64("n", "2") "c = Equal(rows, n);" BRANCHES, "f32[2, 3] -1 -2 -3 -4 -5 -6"},
    {X ROWS I64("n", "3") "c = Equal(rows, n);" BRANCHES, "f32[2, 3] 2 4 6 8 10 12"},
    /* The branch that is not taken need not make sense. */
    {X BOOL("c",
            "0") "y = If(c) then_branch={ t = Fourier(x); output t; } else_branch={ output x; };",
     "f32[2, 3] 1 2 3 4 5 6"},
    /* An inner name hides an outer one, and only there. */
    {X BOOL("c", "1") "t = Neg(x); u = If(c) then_branch={ weight t f32[] = [10]; v = If(c) "
                      "then_branch={ w = Mul(x, t); output w; }; output v; }; y = Add(u, t);",
     "f32[2, 3] 9 18 27 36 45 54"},
    {X ROWS "y, n = Loop(rows, '', x)" DOUBLING, "f32[2, 3] 4 8 12 16 20 24"},
    {X I64("n", "4") "z, y = Loop(n, '', x)" DOUBLING, "i64[4] 0 1 2 3"},
    {X I64("n", "0") "z, y = Loop(n, '', x)" DOUBLING, "i64[0]"},
    {X I64("n", "5") BOOL("c", "0") "y, z = Loop(n, c, x)" DOUBLING, "f32[2, 3] 1 2 3 4 5 6"},
    {X BOOL("c", "1") "y = Loop('', c, x) body={ input i; input go; input a;" I64(
         "n", "2") "on = Less(i, n); b = Add(a, x); output on; output b; };",
     "f32[2, 3] 4 8 12 16 20 24"},
    /* Carried values are exchanged at once, and may change their shape. */
    {X I64("n", "3") "m = Neg(x); y, z = Loop(n, '', x, m) body={ input i; input go; input a; "
                     "input b; output go; output b; output a; };",
     "f32[2, 3] -1 -2 -3 -4 -5 -6"},
    {"input x f32[1]; output y;" I64(
         "n", "2") "y = Loop(n, '', x) body={ input i; input go; "
                   "input a; m = Neg(a); b = Concat(a, m) axis=0; output go; output b; };",
     "f32[4] 1 -1 -1 1"},
    {X ROWS "e = SequenceEmpty(); s = Loop(rows, '', e) body={ input i; input go; input a; "
            "row = Gather(x, i); b = SequenceInsert(a, row); output go; output b; };"
            "y = ConcatFromSequence(s) axis=-1 new_axis=1;",
     "f32[3, 2] 1 4 2 5 3 6"},
    {X "weight s f32[2] = [0, 0]; z, y = Scan(s, x) num_scan_inputs=1 scan_input_axes=[1] "
       "scan_input_directions=[1] scan_output_axes=[-1] scan_output_directions=[1] "
       "body={ input a; input e; b = Add(a, e); output b; output b; };",
     "f32[2, 3] 6 5 3 15 11 6"},
    {X I64("i", "-1") "s = SplitToSequence(x) axis=1 keepdims=0; y = SequenceAt(s, i);",
     "f32[2] 3 6"},
    {X I64("n", "2") I64("i", "1") "s = SplitToSequence(x, n) axis=-1; y = SequenceAt(s, i);",
     "f32[2, 1] 3 6"},
    {X I64("i", "0") "weight n i64[3] = [1, 0, 2]; s = SplitToSequence(x, n) axis=1; "
                     "t = SequenceErase(s, i); y = ConcatFromSequence(t) axis=1;",
     "f32[2, 2] 2 3 5 6"},
    /* Sequences that grow from the same one stay apart. */
    {"input x f32[1]; output y;" I64(
         "i", "-1") "m = Neg(x); d = Add(x, x); "
                    "s = SequenceConstruct(x); a = SequenceInsert(s, m); b = SequenceInsert(s, d); "
                    "c = SequenceInsert(a, d, i); p = ConcatFromSequence(b) axis=0; "
                    "q = ConcatFromSequence(c) axis=0; r = ConcatFromSequence(a) axis=0; "
                    "y = Concat(p, q, r) axis=0;",
     "f32[7] 1 2 1 2 -1 1 -1"},
    {X
     "s = SplitToSequence(x) axis=1; t = SequenceErase(s); u = Identity(t); y = SequenceLength(u);",
     "i64[] 2"},
    {X "weight k f32[] = [3]; s = SplitToSequence(x); t = SequenceMap(s, k) body={ input a; "
       "input b; c = Mul(a, b); output c; }; y = ConcatFromSequence(t) axis=1;",
     "f32[1, 6] 3 6 9 12 15 18"},
    {X "o = Optional(x); c = OptionalHasElement(o); y = If(c) then_branch={ "
       "t = OptionalGetElement(o); output t; };",
     "f32[2, 3] 1 2 3 4 5 6"},
    {X "o = Optional(); y = OptionalHasElement(o);", "bool[] 0"},
    /* An attribute is passed on through two functions, or has its default, or is left out. */
    {X
     "function f.Inner k=0.5 { input a; c = Constant() value_float=@k; b = Mul(a, c); output b; };"
     "function f.Outer { input b; a = f.Inner(b) k=@scale; output a; };"
     "t = f.Outer(x) scale=4.0; u = f.Outer(x); y = Add(t, u);",
     "f32[2, 3] 4.5 9 13.5 18 22.5 27"},
    {X "function f.F:a { input p; q = Neg(p); output q; };"
       "function f.F:b { input p; q = Add(p, p); output q; }; t = f.F:a(x); y = f.F:b(t);",
     "f32[2, 3] -2 -4 -6 -8 -10 -12"},
    {X
     "function f.F { input p; input low; input high; q = Clip(p, low, high); output q; output p; };"
     "weight h f32[] = [4]; t = f.F(x); y = f.F(t, '', h);",
     "f32[2, 3] 1 2 3 4 4 4"},
    /* Nodes out of order, and a dead one that berth lacks. */
    {X "y = Add(t, x); dead = Fourier(y); t = Mul(x, x);", "f32[2, 3] 2 6 12 20 30 42"},
    {X "opset 1; y = Neg(x) consumed_inputs=[0];", "f32[2, 3] -1 -2 -3 -4 -5 -6"},
    {X "info t i8[7, junk]; t = Transpose(x); y = Neg(t);", "f32[3, 2] -1 -4 -2 -5 -3 -6"},
};

START_TEST(models_compute_what_onnx_says)
{
    OK(load(computed[_i].model, NULL));
    ck_assert_str_eq(value_of("y"), computed[_i].y);
    ck_assert_ptr_null(berth_graph_input(graph, 0)->fixed);
    OK(berth_plan_check(plan_with(graph, (struct berth_plan_options){0}), graph, &fault));
}
END_TEST

static const struct {
    const char *model;
    enum berth_status status;
    const char *message;
} refused[] = {
    {X "weight w f32[1, 2] = count; y = Concat(x, w) axis=0;", BERTH_BAD_INPUT,
     "node \"y\" (Concat): mismatched shapes"},
    {X "y = Add(x, c);", BERTH_BAD_INPUT, "node \"y\" (Add): unknown name \"c\""},
    {X "t = Neg(x);", BERTH_BAD_INPUT, "output \"y\": unknown name"},
    {X "y = Neg(x); y = Abs(x);", BERTH_BAD_INPUT, "\"y\" is already defined"},
    {X "y = Neg(t); t = Neg(y);", BERTH_BAD_INPUT, "cycle"},
    {X BOOL("c", "1") "u = If(c) then_branch={ t = Neg(x); output t; }; y = Add(u, t);",
     BERTH_BAD_INPUT, "unknown name \"t\""},
    {X "function f.F { input a; b = Add(a, x); output b; }; y = f.F(x);", BERTH_BAD_INPUT,
     "function \"F\": node \"b\" (Add): unknown name \"x\""},
    {X "function f.F { input a; output a; }; y = f.F(x, x);", BERTH_BAD_INPUT, "only 1 operand"},
    {X "function f.F { input a; b = f.F(a); output b; }; y = f.F(x);", BERTH_UNSUPPORTED,
     "call themselves"},
    {X BOOL("c",
            "1") "y = Loop('', c, x) body={ input i; input go; input a; output go; output a; };",
     BERTH_UNSUPPORTED, "iteration 250000: loops, functions and sequences that unroll"},
    {X I64("n", "2") "y = Loop(n, '', x) body={ input i; output i; };", BERTH_BAD_INPUT,
     "body needs 3 inputs and 2 outputs"},
    {X "info m f32[1]; m = Fourier(x); c = IsNaN(m);" BRANCHES, BERTH_UNSUPPORTED,
     "(If): the condition: \"c\" must be a constant"},
    {X I64("i", "2") "s = SplitToSequence(x); y = SequenceAt(s, i);", BERTH_BAD_INPUT,
     "position 2 is outside a sequence of 2"},
    {X "s = SequenceEmpty(); t = SequenceErase(s); y = SequenceLength(t);", BERTH_BAD_INPUT,
     "outside a sequence of 0"},
    {X "weight n i64[2] = [1, 2]; s = SplitToSequence(x, n); y = SequenceLength(s);",
     BERTH_BAD_INPUT, "do not add up to 2"},
    {X "s = SplitToSequence(x); y = Neg(s);", BERTH_BAD_INPUT, "must be a tensor"},
    {X "o = Optional(); y = OptionalGetElement(o);", BERTH_BAD_INPUT, "empty"},
    {X "y = SplitToSequence(x);", BERTH_UNSUPPORTED, "output \"y\": a sequence is unsupported"},
    {"input x sequence; y = SequenceLength(x); output y;", BERTH_UNSUPPORTED, "input \"x\""},
    {"input x string[2]; output x;", BERTH_UNSUPPORTED, "string"},
    {"input x f32; output x;", BERTH_BAD_INPUT, "no shape"},
    {"input x f32[4611686018427387904, 2]; output x;", BERTH_BAD_INPUT, "overflows"},
};

START_TEST(faults_name_the_file_the_place_and_the_cause)
{
    FAILS(load(refused[_i].model, NULL), refused[_i].status, "m.onnx: ", refused[_i].message);
}
END_TEST

START_TEST(a_weight_in_a_loop_is_stored_once)
{
    OK(load(X I64("n", "50") "y = Loop(n, '', x) body={ input i; input go; input a; "
                             "weight w f32[2, 3] = count; b = Add(a, w); output go; output b; };",
            NULL));
    const struct berth_plan *plan = plan_with(graph, (struct berth_plan_options){0});
    ck_assert_uint_le(berth_plan_info(plan)->weight_bytes, 128);
    ck_assert_str_eq(value_of("y"), "f32[2, 3] 1 52 103 154 205 256");
}
END_TEST

START_TEST(an_output_may_be_an_input_or_be_listed_twice)
{
    OK(load(X "output y; output x; y = Neg(x);", NULL));
    ck_assert_uint_eq(berth_graph_output_count(graph), 3);
    ck_assert_str_eq(berth_graph_output(graph, 1)->name, "y:1");
    ck_assert_str_eq(value_of("y:1"), value_of("y"));
}
END_TEST

START_TEST(reading_a_shape_extends_no_lifetime)
{
    OK(load(X "a = Neg(x); b = Neg(a); c = Neg(b); s = Shape(a); n = Size(a); k = CastLike(n, a);"
              "d = Mul(c, k); y = Reshape(d, s);",
            NULL));
    const struct berth_plan *plan = plan_with(
        graph, (struct berth_plan_options){.flags = BERTH_PLAN_NO_ALIAS | BERTH_PLAN_NO_FUSE});
    ck_assert_uint_eq(tensor_of(plan, "a")->upper, tensor_of(plan, "b")->lower + 1);
}
END_TEST

/* ---- Operators that berth lacks ---- */

START_TEST(an_unknown_operator_with_declared_shapes_is_opaque)
{
    OK(load("input x f32[n, 3]; output y; info t i8['2*n', m]; info spare f32[5]; a = Neg(x);"
            "t, spare, unshaped = com.x.Neg(x) body={ b = Neg(a); output b; }; y = Abs(t);",
            OPTIONS(DIMS({"n", 4}, {"m", 7}))));
    const struct bth_node *node = bth_graph_find(graph, "t")->producer;
    ck_assert_ptr_eq(node->op, &bth_op_opaque);
    ck_assert_str_eq(node->foreign_op, "com.x.Neg");
    ck_assert_str_eq(type_of("y"), "i8[8, 7]");
    ck_assert_str_eq(type_of("spare"), "f32[5]");
    ck_assert_str_eq(type_of("unshaped"), "none");
    const struct berth_plan *plan = plan_with(graph, (struct berth_plan_options){0});
    ck_assert_uint_gt(tensor_of(plan, "a")->upper, tensor_of(plan, "t")->lower);

    OK(load(X "function f.F { input a; info b u8[4]; b = Fourier(a); output b; }; y = f.F(x);",
            NULL));
    ck_assert_str_eq(type_of("y"), "u8[4]");
}
END_TEST

START_TEST(a_load_that_cannot_go_on_lists_all_unknown_operators)
{
    FAILS(load(X "info b f32[k]; function f.F { input p; q = Laplace(p); output q; };"
                 "a = Neg(x); b = Fourier(a); c = com.x.Op(b); d = Fourier(c); y = f.F(d);",
               NULL),
          BERTH_UNSUPPORTED,
          "m.onnx: unsupported operator Fourier in node \"b\", com.x.Op in node \"c\", Laplace in",
          "result \"b\"", "--dim k=1");
}
END_TEST

/* ---- Dims ---- */

START_TEST(unnamed_dims_are_independent_and_never_guessed)
{
    const char *model = "input a f32[?, 2]; input b f32[-1, 2]; y = Concat(a, b) axis=0; output y;";

    FAILS(load(model, NULL), BERTH_BAD_INPUT, "m.onnx", "input \"a\"", "\"a:0\"", "unbound",
          "--dim a:0=1 --dim b:0=1");
    FAILS(load(model, OPTIONS(DIMS({"a:0", 3}))), BERTH_BAD_INPUT, "input \"b\"", "\"b:0\"");
    FAILS(load(model, OPTIONS(DIMS({"a:0", -3}))), BERTH_BAD_INPUT, "\"a:0\" is negative");
    OK(load(model, OPTIONS(DIMS({"a:0", 3}, {"b:0", 5}))));
    ck_assert_str_eq(type_of("y"), "f32[8, 2]");
}
END_TEST

/* With the first name as 7, and the second as 2. */
static const struct {
    const char *text;
    int64_t value; /* -1: it has none; -2: it is only a name */
} expressions[] = {
    {"past + sequence", 9},
    {"2*s0", 14},
    {"s0*s1 - s0 - 1", 6},
    {"s0**2", 49},
    {"-s1**2 + 50", 1},
    {"(((s0 - 2)//2)) + 1", 3},
    {"floor(h/2)", 3},
    {"h % 4", 3},
    {"CeilToInt(IntTrueDiv(h, w))", 4},
    {"Max(1, a, b)", 7},
    {"Min(a, b)", 2},
    {"Mod(-a, 4)", 1},
    {"a-1", 6},
    {"12", 12},
    {"a/2", -1},
    {"a//0", -1},
    {"b - 8", -1},
    {"a**99", -1},
    {"batch", -2},
    {"batch-size", -2},
    {"batch size", -2},
    {"x:0", -2},
    {"a +", -2},
    {"f(a)", -2},
};

START_TEST(a_dims_name_may_be_an_expression)
{
    struct bth_symbols symbols;
    int64_t value = -2;

    if (bth_symbols_list(expressions[_i].text, &symbols)) {
        symbols.values[0] = 7;
        symbols.values[1] = 2;
        if (!bth_symbols_evaluate(expressions[_i].text, &symbols, &value))
            value = -1;
    }
    ck_assert_int_eq(value, expressions[_i].value);
}
END_TEST

#define CACHED                                                                                     \
    "input mask f32['past + new']; input ids f32[new]; input cache f32['2*past']; output mask;"

static struct berth_array *vector_of(int64_t length)
{
    return counting((struct berth_type){BERTH_F32, 1, {length}}, 0);
}

START_TEST(expressions_follow_from_dims_and_dims_from_data)
{
    FAILS(load(CACHED, NULL), BERTH_BAD_INPUT, "\"past + new\"", "--dim past=1 --dim new=1");
    OK(load(CACHED, OPTIONS(DIMS({"past", 0}, {"new", 3}))));
    ck_assert_str_eq(type_of("mask"), "f32[3]");
    ck_assert_str_eq(type_of("cache"), "f32[0]");
    ck_assert_uint_eq(graph->dim_count, 2);

    OK(load(CACHED, OPTIONS(SAMPLES({"mask", 0, vector_of(9)}, {"cache", 0, vector_of(10)}))));
    ck_assert_str_eq(type_of("ids"), "f32[4]");
    OK(load(CACHED, OPTIONS(DIMS({"past + new", 9}, {"new", 2}))));
    ck_assert_str_eq(type_of("cache"), "f32[14]");
    FAILS(load(CACHED, OPTIONS(DIMS({"past", 1}, {"new", 1}), SAMPLES({NULL, 0, vector_of(9)}))),
          BERTH_BAD_INPUT, "\"past + new\" is 9 in its data");
}
END_TEST

START_TEST(data_outranks_an_expression_that_is_too_narrow)
{
    OK(load("input mask f32['past + 1']; input cache f32[past]; output mask;",
            OPTIONS(SAMPLES({NULL, 0, vector_of(9)}, {NULL, 1, vector_of(4)}))));
    ck_assert_str_eq(type_of("mask"), "f32[9]");
    OK(load_file("m.onnx", OPTIONS(graph->dims, graph->dim_count)));
    ck_assert_str_eq(type_of("mask"), "f32[9]");
}
END_TEST

START_TEST(dims_as_bounds_outrank_smaller_data)
{
    OK(load(CACHED, OPTIONS(DIMS({"past", 10}), .flags = BERTH_LOAD_DIMS_ARE_BOUNDS,
                            SAMPLES({"mask", 0, vector_of(5)}, {"ids", 0, vector_of(3)}))));
    ck_assert_str_eq(type_of("mask"), "f32[13]");
    FAILS(load(CACHED, OPTIONS(DIMS({"new", 2}), .flags = BERTH_LOAD_DIMS_ARE_BOUNDS,
                               SAMPLES({"ids", 0, vector_of(3)}))),
          BERTH_BAD_INPUT, "\"new\" is 2, but also 3");
}
END_TEST

START_TEST(a_graph_is_read_again_under_other_dims_without_its_file)
{
    OK(load(CACHED, OPTIONS(DIMS({"past", 5}, {"new", 3}, {"past + new", 8}))));
    ck_assert_int_eq(unlink("m.onnx"), 0);
    OK(reread(OPTIONS(DIMS({"past", 6}))));
    ck_assert_str_eq(type_of("mask"), "f32[9]");
    OK(reread(OPTIONS(SAMPLES({"ids", 0, vector_of(1)}))));
    ck_assert_str_eq(type_of("mask"), "f32[7]");

    OK(kept(berth_graph_parse("dim a\ndim b = 1\ndim c = a + b\ninput x : f32[c]\noutput x\n", "m",
                              OPTIONS(DIMS({"a", 2}, {"b", 3}, {"c", 5})), &graph, &fault)));
    OK(reread(OPTIONS(DIMS({"a", 10}))));
    ck_assert_str_eq(type_of("x"), "f32[13]");
    OK(kept(berth_graph_create("built", &graph, &fault)));
    FAILS(reread(NULL), BERTH_BAD_ARGUMENT, "built");
}
END_TEST

/* ---- Inputs ---- */

static struct berth_array *integers_from(int64_t first, int64_t length)
{
    return counting((struct berth_type){BERTH_I64, length > 0, {length}}, (double)first);
}

START_TEST(an_input_that_decides_a_shape_is_fixed)
{
    const char *model =
        "input x f32[6]; input s i64[2]; output y; output z; weight one i64[] = [1];"
        "t = Add(s, one); y = Reshape(x, t); z = Neg(s);";

    FAILS(load(model, NULL), BERTH_BAD_INPUT, "node \"y\" (Reshape)", "--input s=FILE");
    FAILS(load(model, OPTIONS(SAMPLES({"s", 0, integers_from(1, 3)}))), BERTH_BAD_INPUT,
          "\"s\" is i64[2], but its data is i64[3]");
    OK(load(model, OPTIONS(SAMPLES({NULL, 0, vector_of(6)}, {NULL, 1, integers_from(1, 2)}))));
    OK(reread(NULL));
    ck_assert_str_eq(value_of("y"), "f32[2, 3] 1 2 3 4 5 6");
    ck_assert_str_eq(value_of("z"), "i64[2] -1 -2");
    ck_assert_ptr_null(berth_graph_input(graph, 0)->fixed);
    const int64_t *fixed = berth_graph_input(graph, 1)->fixed;
    ck_assert(fixed[0] == 1 && fixed[1] == 2);
}
END_TEST

START_TEST(an_input_may_decide_a_range_or_a_trip_count)
{
    OK(load("input n i64[]; output y;" I64("a", "1") "y = Range(a, n, a);",
            OPTIONS(SAMPLES({"n", 0, integers_from(4, 0)}))));
    ck_assert(bth_graph_find(graph, "y")->producer->folded);
    ck_assert_str_eq(value_of("y"), "i64[3] 1 2 3");
    OK(load(X "input n i64[]; y, z = Loop(n, '', x)" DOUBLING,
            OPTIONS(SAMPLES({"n", 0, integers_from(3, 0)}))));
    ck_assert_str_eq(value_of("y"), "f32[2, 3] 8 16 24 32 40 48");
}
END_TEST

START_TEST(an_initializer_is_the_default_of_its_input)
{
    const char *model =
        "input w f32[2]; input x; weight w f32[2] = [5, 5]; y = Add(x, w); output y;";

    OK(load(model, OPTIONS(SAMPLES({NULL, 0, vector_of(2)}))));
    ck_assert_uint_eq(berth_graph_input_count(graph), 1);
    ck_assert_str_eq(value_of("y"), "f32[2] 6 7");
    OK(load(model, OPTIONS(SAMPLES({"w", 0, vector_of(2)}, {NULL, 0, vector_of(2)}))));
    ck_assert_str_eq(berth_graph_input(graph, 1)->name, "w");
    ck_assert_str_eq(value_of("y"), "f32[2] 2 4");
}
END_TEST

START_TEST(data_of_any_rank_gives_an_element_type)
{
    OK(load(X "input like i64[3, 4]; y = CastLike(x, like);",
            OPTIONS(SAMPLES({"like", 0, integers_from(0, 1)}))));
    ck_assert_str_eq(type_of("y"), "i64[2, 3]");
    FAILS(load(X "input like i64[3, 4]; y = CastLike(like, like);",
               OPTIONS(SAMPLES({"like", 0, integers_from(0, 1)}))),
          BERTH_BAD_INPUT, "\"like\" has rank 2");
}
END_TEST

static void expect_random_range(size_t input, double low, double high)
{
    struct berth_array *array = NULL;
    double least = INFINITY;
    double most = -INFINITY;

    OK(berth_graph_random_input(graph, input, 1, &array, &fault));
    keep_array(array);
    for (uint64_t i = 0; !isnan(berth_array_get(array, i)); i++) {
        least = fmin(least, berth_array_get(array, i));
        most = fmax(most, berth_array_get(array, i));
    }
    ck_assert_double_eq(least, low);
    ck_assert_double_eq(most, high);
}

START_TEST(random_inputs_suit_their_use)
{
    OK(load(
        "input a i64[400]; input b i64[400]; input c i64[400]; input key_padding bool[400];"
        "weight table f32[2, 20] = count; flat = Flatten(a) axis=0; e = Gather(table, flat) axis=1;"
        "m = Cast(b) to=1; s = Add(e, m); t = Where(key_padding, m, s); y = Softmax(t);"
        "z = Neg(c); output y; output z;",
        NULL));
    expect_random_range(0, 0, 19);
    expect_random_range(1, 1, 1);
    expect_random_range(2, 0, 1);
    expect_random_range(3, 0, 0);
}
END_TEST

/* ---- Weights ---- */

#define EXTERNAL(location) "weight w f32[2] = file '" location "' 4; y = Neg(w); output y;"

static const float stored[] = {9, 3, 4};

START_TEST(external_data_is_needed_only_for_its_values)
{
    const void *data = NULL;

    OK(load(EXTERNAL("w.data"), NULL));
    ck_assert_uint_eq(tensor_of(plan_with(graph, (struct berth_plan_options){0}), "y")->size, 8);
    FAILS(fetch("y", &data), BERTH_IO_ERROR, "m.onnx", "\"w\"", "w.data");
    write_bytes("w.data", stored, sizeof stored - 1);
    FAILS(fetch("y", &data), BERTH_BAD_INPUT, "w.data", "truncated");
    write_bytes("w.data", stored, sizeof stored);
    ck_assert_str_eq(value_of("y"), "f32[2] -3 -4");
}
END_TEST

/* models/link is a link to a file outside, and models/folder to a folder there. */
static const char *const escapes[] = {EXTERNAL("../models2/w.data"), EXTERNAL("/w.data"),
                                      EXTERNAL("a/../../models2/w.data"), EXTERNAL("link"),
                                      EXTERNAL("folder/w.data")};

START_TEST(external_data_stays_in_the_models_folder)
{
    ck_assert_int_eq(mkdir("models", 0700) | mkdir("models2", 0700), 0);
    write_bytes("models2/w.data", stored, sizeof stored);
    ck_assert_int_eq(symlink("../models2/w.data", "models/link"), 0);
    ck_assert_int_eq(symlink("../models2", "models/folder"), 0);
    FAILS(load_file(write_model("models/m.onnx", escapes[_i]), NULL), BERTH_BAD_INPUT,
          "weight \"w\"", "outside the model's folder");
}
END_TEST

START_TEST(a_link_that_appears_after_the_load_is_refused_too)
{
    const void *data = NULL;

    ck_assert_int_eq(mkdir("models", 0700), 0);
    OK(load_file(write_model("models/m.onnx", EXTERNAL("link")), NULL));
    write_bytes("w.data", stored, sizeof stored);
    ck_assert_int_eq(symlink("../w.data", "models/link"), 0);
    FAILS(fetch("y", &data), BERTH_BAD_INPUT, "outside the model's folder");
}
END_TEST

START_TEST(a_cache_whose_files_are_links_is_read)
{
    ck_assert_int_eq(mkdir("blobs", 0700) | mkdir("snapshot", 0700), 0);
    write_model("blobs/1a", EXTERNAL("m.data"));
    write_bytes("blobs/2b", stored, sizeof stored);
    ck_assert_int_eq(symlink("../blobs/1a", "snapshot/m.onnx"), 0);
    ck_assert_int_eq(symlink("../blobs/2b", "snapshot/m.data"), 0);
    OK(load_file("snapshot/m.onnx", NULL));
    ck_assert_str_eq(value_of("y"), "f32[2] -3 -4");
}
END_TEST

#define LARGE                                                                                      \
    "weight v i16[9000] = varints; weight w f32[100000] = count; weight i i64[2] = [1, -1];"       \
    "y = Gather(w, i); z = Gather(v, i); output y; output z;"

START_TEST(large_weights_stay_in_the_file_until_they_are_needed)
{
    const void *data = NULL;

    OK(load(LARGE, NULL));
    ck_assert_ptr_null(bth_graph_find(graph, "w")->source.bytes);
    ck_assert_ptr_null(bth_graph_find(graph, "v")->source.bytes);
    ck_assert_int_eq(unlink("m.onnx"), 0);
    OK(reread(NULL));
    ck_assert_str_eq(value_of("y"), "f32[2] 1 99999");
    ck_assert_str_eq(value_of("z"), "i16[2] -1 -8999");

    OK(load(LARGE, NULL));
    write_model("m.onnx", "weight pad i8[1] = [0];" LARGE);
    FAILS(fetch("y", &data), BERTH_IO_ERROR, "m.onnx", "has changed since it was loaded");
}
END_TEST

START_TEST(a_missing_variance_gets_a_positive_stand_in)
{
    const void *data = NULL;

    OK(load("weight v f32[99] = file 'none' 0; s = Sqrt(v); y = Reciprocal(s); output y;", NULL));
    struct bth_folder *folder = new_folder();
    OK(bth_choose_stand_ins(folder, 1, &graph->region, &fault));
    OK(bth_folder_value(folder, bth_graph_find(graph, "y"), &data, &fault));
    for (size_t i = 0; i < 99; i++)
        ck_assert(isfinite(((const float *)data)[i]));
}
END_TEST

/* ---- Damage ---- */

START_TEST(every_truncation_is_refused)
{
    size_t size = 0;

    OK(load(computed[0].model, NULL));
    const char *bytes = read_bytes("m.onnx", &size);
    while (size-- > 0)
        FAILS(load_file(write_bytes("m.onnx", bytes, size), NULL), BERTH_BAD_INPUT, "m.onnx",
              size ? "truncated" : "");
    OK(load(LARGE, NULL));
    bytes = read_bytes("m.onnx", &size);
    FAILS(load_file(write_bytes("m.onnx", bytes, size / 2), NULL), BERTH_BAD_INPUT, "truncated",
          "graph.initializer");
}
END_TEST

START_TEST(a_changed_byte_gives_a_graph_or_an_error_that_names_the_file)
{
    uint64_t seed = (uint64_t)_i;
    size_t size = 0;
    char *bytes = read_bytes(write_model("m.onnx", computed[_i].model), &size);

    for (int round = 0; round < 60; round++) {
        char *byte = &bytes[roll(&seed, (int64_t)size)];
        const char original = *byte;

        *byte = (char)(*byte ^ 1 << roll(&seed, 8));
        if (load_file(write_bytes("m.onnx", bytes, size), NULL) != BERTH_OK)
            HAS(fault.message, "m.onnx: ");
        *byte = original;
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_LOOP(tests, models_compute_what_onnx_says, computed);
    ADD_LOOP(tests, faults_name_the_file_the_place_and_the_cause, refused);
    tcase_add_test(tests, a_weight_in_a_loop_is_stored_once);
    tcase_add_test(tests, an_output_may_be_an_input_or_be_listed_twice);
    tcase_add_test(tests, reading_a_shape_extends_no_lifetime);
    tcase_add_test(tests, an_unknown_operator_with_declared_shapes_is_opaque);
    tcase_add_test(tests, a_load_that_cannot_go_on_lists_all_unknown_operators);
    tcase_add_test(tests, unnamed_dims_are_independent_and_never_guessed);
    ADD_LOOP(tests, a_dims_name_may_be_an_expression, expressions);
    tcase_add_test(tests, expressions_follow_from_dims_and_dims_from_data);
    tcase_add_test(tests, data_outranks_an_expression_that_is_too_narrow);
    tcase_add_test(tests, dims_as_bounds_outrank_smaller_data);
    tcase_add_test(tests, a_graph_is_read_again_under_other_dims_without_its_file);
    tcase_add_test(tests, an_input_that_decides_a_shape_is_fixed);
    tcase_add_test(tests, an_input_may_decide_a_range_or_a_trip_count);
    tcase_add_test(tests, an_initializer_is_the_default_of_its_input);
    tcase_add_test(tests, data_of_any_rank_gives_an_element_type);
    tcase_add_test(tests, random_inputs_suit_their_use);
    tcase_add_test(tests, external_data_is_needed_only_for_its_values);
    ADD_LOOP(tests, external_data_stays_in_the_models_folder, escapes);
    tcase_add_test(tests, a_link_that_appears_after_the_load_is_refused_too);
    tcase_add_test(tests, a_cache_whose_files_are_links_is_read);
    tcase_add_test(tests, large_weights_stay_in_the_file_until_they_are_needed);
    tcase_add_test(tests, a_missing_variance_gets_a_positive_stand_in);
    tcase_add_test(tests, every_truncation_is_refused);
    ADD_LOOP(tests, a_changed_byte_gives_a_graph_or_an_error_that_names_the_file, computed);
}
