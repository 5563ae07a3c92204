/* Every operator that berth knows. op.h explains the signatures. */
#include "base/text.h"
#include "planner/graph/rules.h"

#include <string.h>

/* clang-format off */
#define ARITHMETIC(name, signature, dtypes, rule, code) \
    {name, signature, dtypes, BTH_ELEMENTWISE, rule, bth_fold_arithmetic, code}
#define ACTIVATION(name, signature, dtypes) \
    {name, signature, dtypes, BTH_ELEMENTWISE, bth_infer_broadcast, bth_fold_function, 0}
#define VIEW(name, signature, rule) {name, signature, BTH_ANY, BTH_VIEW, rule, NULL, 0}
#define MOVE(name, signature, rule) {name, signature, BTH_ANY, 0, rule, bth_fold_moves, 0}
#define REDUCE(name, dtypes) \
    {name, "data:T axes:I? ; keepdims:i? noop_with_empty_axes:i?", dtypes, 0, bth_infer_reduce, bth_fold_reduce, 0}
#define WINDOW "kernel_shape:I? strides:I? pads:I? dilations:I? auto_pad:s?"

static const struct bth_op ops[] = {
    ARITHMETIC("Abs", "x:T", BTH_NUMBER, bth_infer_broadcast, BTH_ABS),
    ARITHMETIC("Add", "a:T b:T", BTH_NUMBER, bth_infer_broadcast, BTH_ADD),
    ARITHMETIC("And", "a:T b:T", BTH_BOOLEAN, bth_infer_broadcast, BTH_AND),
    ARITHMETIC("BitShift", "x:T y:T ; direction:s", BTH_UNSIGNED, bth_infer_shift, BTH_SHIFT),
    ARITHMETIC("BitwiseAnd", "a:T b:T", BTH_INTEGER, bth_infer_broadcast, BTH_BIT_AND),
    ARITHMETIC("BitwiseNot", "x:T", BTH_INTEGER, bth_infer_broadcast, BTH_BIT_NOT),
    ARITHMETIC("BitwiseOr", "a:T b:T", BTH_INTEGER, bth_infer_broadcast, BTH_BIT_OR),
    ARITHMETIC("BitwiseXor", "a:T b:T", BTH_INTEGER, bth_infer_broadcast, BTH_BIT_XOR),
    ARITHMETIC("Ceil", "x:T", BTH_FLOAT, bth_infer_broadcast, BTH_CEIL),
    ARITHMETIC("Clip", "input:T min:T? max:T?", BTH_NUMBER, bth_infer_onto_first, BTH_CLIP),
    ARITHMETIC("Div", "a:T b:T", BTH_NUMBER, bth_infer_broadcast, BTH_DIV),
    ARITHMETIC("Equal", "a:T b:T", BTH_ANY, bth_infer_comparison, BTH_EQUAL),
    ARITHMETIC("Floor", "x:T", BTH_FLOAT, bth_infer_broadcast, BTH_FLOOR),
    ARITHMETIC("Greater", "a:T b:T", BTH_NUMBER, bth_infer_comparison, BTH_GREATER),
    ARITHMETIC("GreaterOrEqual", "a:T b:T", BTH_NUMBER, bth_infer_comparison, BTH_GREATER_OR_EQUAL),
    ARITHMETIC("Less", "a:T b:T", BTH_NUMBER, bth_infer_comparison, BTH_LESS),
    ARITHMETIC("LessOrEqual", "a:T b:T", BTH_NUMBER, bth_infer_comparison, BTH_LESS_OR_EQUAL),
    ARITHMETIC("Max", "data:T*", BTH_NUMBER, bth_infer_broadcast, BTH_MAXIMUM),
    ARITHMETIC("Min", "data:T*", BTH_NUMBER, bth_infer_broadcast, BTH_MINIMUM),
    ARITHMETIC("Mod", "a:T b:T ; fmod:i?", BTH_NUMBER, bth_infer_mod, BTH_MOD),
    ARITHMETIC("Mul", "a:T b:T", BTH_NUMBER, bth_infer_broadcast, BTH_MUL),
    ARITHMETIC("Neg", "x:T", BTH_FLOAT | BTH_SIGNED, bth_infer_broadcast, BTH_NEG),
    ARITHMETIC("Not", "x:T", BTH_BOOLEAN, bth_infer_broadcast, BTH_NOT),
    ARITHMETIC("Or", "a:T b:T", BTH_BOOLEAN, bth_infer_broadcast, BTH_OR),
    ARITHMETIC("Pow", "x:T y:A", BTH_NUMBER, bth_infer_broadcast, BTH_POW),
    ARITHMETIC("Reciprocal", "x:T", BTH_FLOAT, bth_infer_broadcast, BTH_RECIPROCAL),
    ARITHMETIC("Round", "x:T", BTH_FLOAT, bth_infer_broadcast, BTH_ROUND),
    ARITHMETIC("Sqrt", "x:T", BTH_FLOAT, bth_infer_broadcast, BTH_SQRT),
    ARITHMETIC("Sub", "a:T b:T", BTH_NUMBER, bth_infer_broadcast, BTH_SUB),
    ARITHMETIC("Sum", "data:T*", BTH_NUMBER, bth_infer_broadcast, BTH_ADD),
    ARITHMETIC("Where", "condition:B x:T y:T", BTH_ANY, bth_infer_where, BTH_WHERE),
    ARITHMETIC("Xor", "a:T b:T", BTH_BOOLEAN, bth_infer_broadcast, BTH_XOR),

    ACTIVATION("Acos", "input:T", BTH_FLOAT),
    ACTIVATION("Acosh", "input:T", BTH_FLOAT),
    ACTIVATION("Asin", "input:T", BTH_FLOAT),
    ACTIVATION("Asinh", "input:T", BTH_FLOAT),
    ACTIVATION("Atan", "input:T", BTH_FLOAT),
    ACTIVATION("Atanh", "input:T", BTH_FLOAT),
    ACTIVATION("Celu", "x:T ; alpha:f?", BTH_FLOAT),
    ACTIVATION("Cos", "input:T", BTH_FLOAT),
    ACTIVATION("Cosh", "input:T", BTH_FLOAT),
    ACTIVATION("Elu", "x:T ; alpha:f?", BTH_FLOAT),
    ACTIVATION("Erf", "input:T", BTH_FLOAT),
    ACTIVATION("Exp", "input:T", BTH_FLOAT),
    ACTIVATION("HardSigmoid", "x:T ; alpha:f? beta:f?", BTH_FLOAT),
    ACTIVATION("HardSwish", "x:T", BTH_FLOAT),
    ACTIVATION("LeakyRelu", "x:T ; alpha:f?", BTH_FLOAT),
    ACTIVATION("Log", "input:T", BTH_FLOAT),
    ACTIVATION("Mish", "x:T", BTH_FLOAT),
    ACTIVATION("Relu", "x:T", BTH_NUMBER),
    ACTIVATION("Selu", "x:T ; alpha:f? gamma:f?", BTH_FLOAT),
    ACTIVATION("Shrink", "input:T ; bias:f? lambd:f?", BTH_NUMBER),
    ACTIVATION("Sigmoid", "x:T", BTH_FLOAT),
    ACTIVATION("Sign", "input:T", BTH_NUMBER),
    ACTIVATION("Sin", "input:T", BTH_FLOAT),
    ACTIVATION("Sinh", "input:T", BTH_FLOAT),
    ACTIVATION("Softplus", "x:T", BTH_FLOAT),
    ACTIVATION("Softsign", "input:T", BTH_FLOAT),
    ACTIVATION("Tan", "input:T", BTH_FLOAT),
    ACTIVATION("Tanh", "input:T", BTH_FLOAT),
    ACTIVATION("ThresholdedRelu", "x:T ; alpha:f?", BTH_FLOAT),
    {"Gelu", "x:T ; approximate:s?", BTH_FLOAT, BTH_ELEMENTWISE, bth_infer_gelu, bth_fold_function, 0},
    {"IsNaN", "x:T", BTH_FLOAT, BTH_ELEMENTWISE, bth_infer_comparison, bth_fold_function, 0},
    {"IsInf", "x:T ; detect_negative:i? detect_positive:i?", BTH_FLOAT, BTH_ELEMENTWISE, bth_infer_comparison, bth_fold_function, 0},
    {"Mean", "data:T*", BTH_FLOAT, BTH_ELEMENTWISE, bth_infer_broadcast, bth_fold_mean, 0},
    {"PRelu", "x:T slope:T", BTH_NUMBER, BTH_ELEMENTWISE, bth_infer_prelu, bth_fold_arithmetic, BTH_PRELU},
    {"Cast", "input:T to:t ; saturate:i?", BTH_ANY, BTH_ELEMENTWISE, bth_infer_cast, bth_fold_cast, 0},
    {"CastLike", "input:T target_type:L ; saturate:i?", BTH_ANY, BTH_ELEMENTWISE, bth_infer_cast, bth_fold_cast, 0},

    VIEW("Dropout", "data:T ratio:f? training_mode:i? ; seed:i? is_test:i?", bth_infer_inference_only),
    VIEW("Flatten", "input:T ; axis:i?", bth_infer_flatten),
    VIEW("Identity", "input:T", bth_infer_same),
    VIEW("Reshape", "data:T shape:I ; allowzero:i?", bth_infer_reshape),
    VIEW("Squeeze", "data:T axes:I?", bth_infer_squeeze),
    VIEW("Unsqueeze", "data:T axes:I", bth_infer_unsqueeze),

    MOVE("Concat", "inputs:T* ; axis:i", bth_infer_concat),
    MOVE("ConstantOfShape", "shape:I value:T?", bth_infer_constant_of_shape),
    MOVE("DepthToSpace", "input:T ; blocksize:i mode:s?", bth_infer_depth_to_space),
    MOVE("Expand", "input:T shape:I", bth_infer_expand),
    MOVE("Slice", "data:T starts:I ends:I axes:I? steps:I?", bth_infer_slice),
    MOVE("SpaceToDepth", "input:T ; blocksize:i", bth_infer_space_to_depth),
    MOVE("Tile", "input:T repeats:I", bth_infer_tile),
    MOVE("Transpose", "data:T ; perm:I?", bth_infer_transpose),
    {"Split", "input:T split:I? ; axis:i? num_outputs:i?", BTH_ANY, BTH_MANY_RESULTS, bth_infer_split, bth_fold_moves, 0},
    {"SetSlice", "data:T update:T ; starts:I", BTH_ANY, BTH_OVER_FIRST, bth_infer_set_slice, bth_fold_moves, 0},
    {"Trilu", "input:T k:X? ; upper:i?", BTH_ANY, BTH_OVER_FIRST, bth_infer_trilu, bth_fold_trilu, 0},

    {"Gather", "data:T indices:X ; axis:i?", BTH_ANY, 0, bth_infer_gather, bth_fold_gather, 0},
    {"GatherElements", "data:T indices:X ; axis:i?", BTH_ANY, 0, bth_infer_gather_elements, bth_fold_gather, 0},
    {"GatherND", "data:T indices:X ; batch_dims:i?", BTH_ANY, 0, bth_infer_gather_nd, bth_fold_gather, 0},
    {"Scatter", "data:T indices:X updates:T ; axis:i?", BTH_ANY, BTH_OVER_FIRST, bth_infer_scatter_elements, bth_fold_scatter, 0},
    {"ScatterElements", "data:T indices:X updates:T ; axis:i? reduction:s?", BTH_ANY, BTH_OVER_FIRST, bth_infer_scatter_elements, bth_fold_scatter, 0},
    {"ScatterND", "data:T indices:X updates:T ; reduction:s?", BTH_ANY, BTH_OVER_FIRST, bth_infer_scatter_nd, bth_fold_scatter, 0},

    {"NonZero", "x:T", BTH_ANY, BTH_HOST_ONLY, bth_infer_non_zero, bth_fold_non_zero, 0},
    {"Range", "start:T limit:T delta:T", BTH_NUMBER, BTH_HOST_ONLY, bth_infer_range, bth_fold_range, 0},
    {"Shape", "data:L ; start:i? end:i?", BTH_ANY, BTH_HOST_ONLY, bth_infer_shape, bth_fold_shape, 0},
    {"Size", "data:L", BTH_ANY, BTH_HOST_ONLY, bth_infer_size, bth_fold_size, 0},

    {"ArgMax", "data:T ; axis:i? keepdims:i? select_last_index:i?", BTH_NUMBER, 0, bth_infer_arg, bth_fold_arg, 0},
    {"ArgMin", "data:T ; axis:i? keepdims:i? select_last_index:i?", BTH_NUMBER, 0, bth_infer_arg, bth_fold_arg, 0},
    {"CumSum", "x:T axis:i ; exclusive:i? reverse:i?", BTH_NUMBER, BTH_OVER_FIRST, bth_infer_cum_sum, bth_fold_cum_sum, 0},
    {"TopK", "x:T k:i ; axis:i? largest:i? sorted:i?", BTH_NUMBER, BTH_MANY_RESULTS, bth_infer_top_k, bth_fold_top_k, 0},

    {"GroupNormalization", "x:T scale:T bias:T ; num_groups:i epsilon:f? stash_type:i?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_group_norm, NULL, 0},
    {"InstanceNormalization", "input:T scale:T b:T ; epsilon:f?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_group_norm, NULL, 0},
    {"LayerNormalization", "x:T scale:T? b:T? ; axis:i? epsilon:f? stash_type:i?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_layer_norm, NULL, 0},
    {"RMSNormalization", "x:T scale:T? ; axis:i? epsilon:f? stash_type:i?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_layer_norm, NULL, 0},
    {"LpNormalization", "input:T ; axis:i? p:i?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_lp_norm, NULL, 0},
    {"LRN", "x:T ; size:i alpha:f? beta:f? bias:f?", BTH_FLOAT, 0, bth_infer_lrn, NULL, 0},

    {"Conv", "x:T w:T b:T? ; " WINDOW " group:i?", BTH_FLOAT, 0, bth_infer_conv, NULL, 0},
    {"ConvTranspose", "x:T w:T b:T? ; " WINDOW " group:i? output_padding:I? output_shape:I?", BTH_FLOAT, 0, bth_infer_conv_transpose, NULL, 0},
    {"AveragePool", "x:T ; " WINDOW " ceil_mode:i? count_include_pad:i?", BTH_FLOAT, 0, bth_infer_pool, NULL, 0},
    {"MaxPool", "x:T ; " WINDOW " ceil_mode:i? storage_order:i?", BTH_NUMBER, 0, bth_infer_pool, NULL, 0},
    {"GlobalAveragePool", "x:T", BTH_FLOAT, 0, bth_infer_global_pool, bth_fold_reduce, 0},
    {"GlobalMaxPool", "x:T", BTH_FLOAT, 0, bth_infer_global_pool, bth_fold_reduce, 0},
    {"Gemm", "a:T b:T c:T? ; alpha:f? beta:f? transA:i? transB:i? broadcast:i?", BTH_NUMBER, 0, bth_infer_gemm, NULL, 0},
    {"MatMul", "a:T b:T", BTH_NUMBER, 0, bth_infer_matmul, NULL, 0},
    {"BatchNormalization", "x:T scale:A b:A input_mean:A input_var:A ; epsilon:f? momentum:f? training_mode:i? spatial:i? is_test:i?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_batch_norm, NULL, 0},
    {"LogSoftmax", "input:T ; axis:i?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_softmax, bth_fold_reduce, 0},
    {"Softmax", "input:T ; axis:i?", BTH_FLOAT, BTH_OVER_FIRST, bth_infer_softmax, bth_fold_reduce, 0},
    {"Pad", "data:T pads:I constant_value:T? axes:I? ; mode:s?", BTH_ANY, 0, bth_infer_pad, NULL, 0},
    {"Resize", "x:T roi:F? scales:F? sizes:I? ; mode:s? coordinate_transformation_mode:s? nearest_mode:s? cubic_coeff_a:f? exclude_outside:i? extrapolation_value:f? antialias:i? axes:I? keep_aspect_ratio_policy:s?", BTH_NUMBER, 0, bth_infer_resize, NULL, 0},
    {"Upsample", "x:T scales:F ; mode:s?", BTH_NUMBER, 0, bth_infer_upsample, NULL, 0},

    REDUCE("ReduceL1", BTH_NUMBER),
    REDUCE("ReduceL2", BTH_FLOAT),
    REDUCE("ReduceLogSum", BTH_FLOAT),
    REDUCE("ReduceLogSumExp", BTH_FLOAT),
    REDUCE("ReduceMax", BTH_ANY),
    REDUCE("ReduceMean", BTH_NUMBER),
    REDUCE("ReduceMin", BTH_ANY),
    REDUCE("ReduceProd", BTH_NUMBER),
    REDUCE("ReduceSum", BTH_NUMBER),
    REDUCE("ReduceSumSquare", BTH_NUMBER),
};

const struct bth_op bth_op_assign = {"assign", "value:T", BTH_ANY, BTH_VIEW, bth_infer_same, NULL, 0};
const struct bth_op bth_op_opaque = {"opaque", "inputs:A*?", BTH_ANY, BTH_USER | BTH_MANY_RESULTS, NULL, NULL, 0};
const struct bth_op bth_op_kernel = {"kernel", "inputs:A*?", BTH_ANY, BTH_USER | BTH_MANY_RESULTS, NULL, NULL, 0};
/* clang-format on */

/* The table, then berth's own operators, the last of which only a graph itself can use. */
static const struct bth_op *op_at(size_t index)
{
    static const struct bth_op *const own[] = {&bth_op_opaque, &bth_op_kernel, &bth_op_assign,
                                               NULL};

    return index < BTH_COUNT(ops) ? &ops[index] : own[index - BTH_COUNT(ops)];
}

const struct bth_op *bth_op_find(const char *name)
{
    size_t i = 0;

    while (op_at(i) && strcmp(op_at(i)->name, name) != 0)
        i++;
    return op_at(i);
}

bool bth_same_word(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (bth_to_lower(*a) != bth_to_lower(*b))
            return false;
        if (!*a)
            return true;
    }
}

enum berth_status bth_op_lookup(const char *name, const struct bth_op **out_op,
                                struct berth_error *error)
{
    for (size_t i = 0; op_at(i) != &bth_op_assign; i++) {
        *out_op = op_at(i);
        if (bth_same_word((*out_op)->name, name))
            return BERTH_OK;
    }
    return BTH_FAIL(error, BERTH_UNSUPPORTED,
                    "unsupported operator \"%s\"; plan it with opaque(), or run it with kernel()",
                    name);
}

bool bth_node_is_view(const struct bth_node *node)
{
    if (node->op->infer == bth_infer_cast)
        return node->inputs[0]->type.dtype == node->outputs[0]->type.dtype;
    return (node->op->traits & BTH_VIEW) != 0;
}

const char *bth_node_op_name(const struct bth_node *node)
{
    return bth_node_is_view(node) && !(node->op->traits & BTH_VIEW) ? "Identity" : node->op->name;
}
