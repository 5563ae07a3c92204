/* Elementwise operators, each an expression for elementwise.cl. */
#include "runtime/exec/formulas.h"
#include "runtime/exec/lower.h"

#define CHUNK 8192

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
    bth_define(&call, "EXPRESSION", "(%s)", pass->expression);
    bth_define_rank(l, &call, "nest", nest.rank);
    call.work = bth_nest_count(&nest);
    call.values[0] = BTH_VALUE(nest);
    call.values[1] = BTH_VALUE(pass->alpha);
    call.values[2] = BTH_VALUE(pass->beta);
    return bth_call_kernel(l, &call, width);
}

/* The result takes in one more operand with each pass. */
static enum berth_status lower_variadic(const struct bth_lowering *l,
                                        const struct bth_formula *formula)
{
    const struct bth_node *node = l->node;

    for (size_t i = 1; i < node->input_count; i++) {
        struct pass pass = {formula->expression,
                            .alpha = i + 1 == node->input_count ? formula->alpha : 1};

        add_operand(&pass, i == 1 ? node->inputs[0] : node->outputs[0]);
        add_operand(&pass, node->inputs[i]);
        BTH_TRY(lower_pass(l, &pass));
    }
    return node->input_count == 1 ? bth_lower_view(l) : BERTH_OK;
}

enum berth_status bth_lower_elementwise(const struct bth_lowering *l)
{
    const struct bth_node *node = l->node;
    const struct bth_formula formula = bth_formula_of(node);
    struct pass pass = {formula.expression, .alpha = formula.alpha, .beta = formula.beta};

    if (!pass.expression)
        return BTH_FAIL(l->error, BERTH_UNSUPPORTED, "running it is unsupported");
    if (formula.chained)
        return lower_variadic(l, &formula);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            add_operand(&pass, node->inputs[i]);
    return lower_pass(l, &pass);
}

enum berth_status bth_lower_batch_norm(const struct bth_lowering *l)
{
    const struct bth_node *node = l->node;
    const uint32_t rank = node->inputs[0]->type.rank;
    const struct bth_formula formula = bth_formula_of(node);
    struct pass pass = {formula.expression, .alpha = formula.alpha};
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
