/* Elementwise operators, each an expression for elementwise.cl. */
#include "runtime/exec/lower.h"

#include <string.h>

#define CHUNK 8192

#define ZERO "(number)0"
#define ONE "(number)1"
#define SOFTPLUS "(LARGER(a, " ZERO ") + log1p(exp(-fabs(a))))"
#define UNIT(x) "SMALLER(LARGER(" x ", " ZERO "), " ONE ")"

struct formula {
    const char *op;
    const char *expression;
    const char *on_integers; /* NULL: the same */
    double alpha;            /* the defaults of the attributes */
    double beta;
};

/* clang-format off */
static const struct formula formulas[] = {
    {"Abs", "fabs(a)", "a < 0 ? -a : a"},
    {"Add", "a + b"},
    {"And", "a && b"},
    {"Ceil", "ceil(a)"},
    {"Celu", "a > 0 ? a : alpha * expm1(a / alpha)", NULL, 1},
    {"Cos", "cos(a)"},
    {"Div", "a / b", "divide(a, b)"},
    {"Elu", "a < 0 ? alpha * expm1(a) : a", NULL, 1},
    {"Equal", "a == b"},
    {"Erf", "erf(a)"},
    {"Exp", "exp(a)"},
    {"Floor", "floor(a)"},
    {"Gelu", "0.5f * a * (1 + erf(a * M_SQRT1_2_F))"},
    {"Greater", "a > b"},
    {"GreaterOrEqual", "a >= b"},
    {"HardSigmoid", UNIT("alpha * a + beta"), NULL, 0.2, 0.5},
    {"HardSwish", "a * " UNIT("a / 6 + 0.5f")},
    {"IsNaN", "a != a"},
    {"LeakyRelu", "a < 0 ? alpha * a : a", NULL, 0.01},
    {"Less", "a < b"},
    {"LessOrEqual", "a <= b"},
    {"Log", "log(a)"},
    {"Max", "LARGER(a, b)"},
    {"Mean", "(a + b) / alpha"},
    {"Min", "SMALLER(a, b)"},
    {"Mish", "a * tanh" SOFTPLUS},
    {"Mod", "fmod(a, b)", "remainder_of(a, b, alpha == 0)"},
    {"Mul", "a * b"},
    {"Neg", "-a"},
    {"Not", "!a"},
    {"Or", "a || b"},
    {"PRelu", "a < 0 ? a * b : a"},
    {"Pow", "pow(a, (number)b)", "b == (long)b ? integer_power(a, b) : convert_long_sat(pow((float)a, (float)b))"},
    {"Reciprocal", "1 / a"},
    {"Relu", "LARGER(a, " ZERO ")"},
    {"Round", "rint(a)"},
    {"Selu", "beta * (a > 0 ? a : alpha * expm1(a))", NULL, 1.67326319217681884765625, 1.05070102214813232421875},
    {"Sigmoid", "1 / (1 + exp(-a))"},
    {"Sign", "a > 0 ? " ONE " : a < 0 ? -" ONE " : a"},
    {"Sin", "sin(a)"},
    {"Softplus", SOFTPLUS},
    {"Softsign", "a / (1 + fabs(a))"},
    {"Sqrt", "sqrt(a)"},
    {"Sub", "a - b"},
    {"Sum", "a + b"},
    {"Tanh", "tanh(a)"},
    {"ThresholdedRelu", "a > alpha ? a : " ZERO, NULL, 1},
    {"Where", "a ? b : c"},
    {"Xor", "a != b"},
};
/* clang-format on */

/* One launch. An operand's shape may differ from its tensor's. */
struct pass {
    const char *expression;
    const struct bth_tensor *operands[BTH_WALK_OPERANDS];
    const struct berth_type *shapes[BTH_WALK_OPERANDS];
    size_t count;
    cl_float alpha;
    cl_float beta;
};

static void add_operand(struct pass *pass, const struct bth_tensor *tensor)
{
    pass->operands[pass->count] = tensor;
    pass->shapes[pass->count++] = &tensor->type;
}

static enum berth_status lower_pass(const struct bth_lowering *l, const struct pass *pass)
{
    static const char *const type_names[] = {"A", "B", "C", "D", "E"};
    const struct bth_tensor *y = l->node->outputs[0];
    struct bth_kernel_call call = {"elementwise",
                                   {bth_source_elementwise},
                                   .chunk = CHUNK,
                                   .tensors = {{y, BTH_FOLLOWS_WORK}},
                                   .tensor_count = 1 + BTH_WALK_OPERANDS};
    int64_t width = bth_vector_width(l->device, y->type.dtype);

    bth_walk_broadcast(&call.outer, &y->type, pass->shapes, pass->count);
    const struct bth_nest nest = bth_take_nest(&call.outer);
    for (size_t i = 0; i < BTH_WALK_OPERANDS; i++) {
        const enum berth_dtype dtype = pass->shapes[i < pass->count ? i : 0]->dtype;

        call.tensors[1 + i] = (struct bth_call_tensor){pass->operands[i], i};
        bth_define_type(&call, type_names[i], dtype);
        width = dtype == BERTH_F32 ? width : 1;
    }
    bth_define_type(&call, "Y", y->type.dtype);
    bth_define(&call, "OPERANDS", "%zu", pass->count);
    bth_define(&call, "IS_INTEGER", "%d", bth_dtype_is(pass->shapes[0]->dtype, BTH_INTEGER));
    bth_define(&call, "EXPRESSION", "(%s)", pass->expression);
    bth_define_rank(l, &call, "nest", nest.rank);
    call.work = bth_nest_count(&nest);
    call.values[0] = BTH_VALUE(nest);
    call.values[1] = BTH_VALUE(pass->alpha);
    call.values[2] = BTH_VALUE(pass->beta);
    return bth_call_kernel(l, &call, width);
}

/* The result takes in one more operand with each pass. Only Mean reads alpha. */
static enum berth_status lower_variadic(const struct bth_lowering *l, const char *expression)
{
    const struct bth_node *node = l->node;

    for (size_t i = 1; i < node->input_count; i++) {
        struct pass pass = {expression,
                            .alpha = i + 1 == node->input_count ? (cl_float)node->input_count : 1};

        add_operand(&pass, i == 1 ? node->inputs[0] : node->outputs[0]);
        add_operand(&pass, node->inputs[i]);
        BTH_TRY(lower_pass(l, &pass));
    }
    return node->input_count == 1 ? bth_lower_view(l) : BERTH_OK;
}

static const char *cast_expression(enum berth_dtype from, enum berth_dtype to)
{
    if (to == BERTH_BOOL)
        return "a != 0";
    if (!bth_dtype_is(from, BTH_FLOAT) || bth_dtype_is(to, BTH_FLOAT))
        return "a";
    return to == BERTH_U64 ? "a < 0 ? (ulong)convert_long_sat(a) : convert_ulong_sat(a)"
                           : "convert_long_sat(a)";
}

/* The expression of an operator whose arguments decide it, or NULL. */
static const char *chosen_expression(const struct bth_node *node)
{
    static const char *const clips[] = {"a", "LARGER(a, b)", "SMALLER(a, b)",
                                        "SMALLER(LARGER(a, b), c)"};

    if (node->op->arithmetic == BTH_CLIP)
        return clips[(node->inputs[1] != NULL) + 2 * (node->inputs[2] != NULL)];
    if (strncmp(node->op->name, "Cast", strlen("Cast")) == 0)
        return cast_expression(node->inputs[0]->type.dtype, node->outputs[0]->type.dtype);
    if (strcmp(node->op->name, "Gelu") == 0 && *(const size_t *)node->params)
        return "a / (1 + exp(-1.5957691216f * (a + 0.044715f * a * a * a)))" /* tanh may never reach
                                                                                -1 */
            ;
    return NULL;
}

enum berth_status bth_lower_elementwise(const struct bth_lowering *l)
{
    const struct bth_node *node = l->node;
    struct pass pass = {chosen_expression(node)};

    for (const struct formula *f = formulas; !pass.expression && f < formulas + BTH_COUNT(formulas);
         f++) {
        if (strcmp(f->op, node->op->name) != 0)
            continue;
        pass.expression = f->on_integers && bth_dtype_is(node->inputs[0]->type.dtype, BTH_INTEGER)
                              ? f->on_integers
                              : f->expression;
        pass.alpha =
            (cl_float)bth_attribute_real(node, "alpha", bth_attribute_real(node, "fmod", f->alpha));
        pass.beta =
            (cl_float)bth_attribute_real(node, "beta", bth_attribute_real(node, "gamma", f->beta));
    }
    if (!pass.expression)
        return BTH_FAIL(l->error, BERTH_UNSUPPORTED, "running it is unsupported");
    if (strchr(node->op->signature, '*'))
        return lower_variadic(l, pass.expression);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            add_operand(&pass, node->inputs[i]);
    return lower_pass(l, &pass);
}

enum berth_status bth_lower_batch_norm(const struct bth_lowering *l)
{
    const struct bth_node *node = l->node;
    const uint32_t rank = node->inputs[0]->type.rank;
    struct pass pass = {"(a - d) * (b / sqrt(e + alpha)) + c",
                        .alpha = (cl_float)bth_attribute_real(node, "epsilon", 1e-5)};
    struct berth_type by_channel[BTH_WALK_OPERANDS];

    add_operand(&pass, node->inputs[0]);
    for (size_t i = 1; i < BTH_WALK_OPERANDS; i++) {
        add_operand(&pass, node->inputs[i]);
        by_channel[i] = node->inputs[i]->type;
        while (by_channel[i].rank + 1 < rank)
            by_channel[i].dims[by_channel[i].rank++] = 1;
        pass.shapes[i] = &by_channel[i];
    }
    return lower_pass(l, &pass);
}
