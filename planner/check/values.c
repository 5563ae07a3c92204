/* Runs a plan on paper. Families do not overlap, so each is one cell that holds one value. */
#include "planner/check/check.h"

#include "planner/graph/group.h"

#include <string.h>

struct cell {
    size_t maker; /* the step that makes the tensor, or BERTH_NONE */
    size_t value; /* the tensor whose value it has; BERTH_NONE until it exists */
    /* Of a family's first tensor: */
    size_t writer;  /* the tensor that was put there last, or BERTH_NONE */
    size_t version; /* of a state: its latest */
};

struct run {
    const struct bth_checker *checker;
    const struct berth_plan_tensor *tensors;
    struct cell *cells;
};

static struct cell *family_of(const struct run *r, size_t tensor)
{
    return &r->cells[r->checker->families[tensor]];
}

static bool share(const struct run *r, size_t a, size_t b)
{
    return family_of(r, a) == family_of(r, b) && r->tensors[a].size > 0 && r->tensors[b].size > 0;
}

/* The tensor that has overwritten this one, or NULL. */
static const struct berth_plan_tensor *spoiler_of(const struct run *r, size_t tensor)
{
    const size_t writer = family_of(r, tensor)->writer;

    return r->tensors[tensor].size == 0 || r->cells[writer].value == r->cells[tensor].value
               ? NULL
               : &r->tensors[writer];
}

static void put(const struct run *r, size_t tensor, size_t value)
{
    r->cells[tensor].value = value;
    if (r->tensors[tensor].size > 0)
        family_of(r, tensor)->writer = tensor;
}

static enum berth_status find_makers(const struct run *r)
{
    const struct berth_plan *plan = r->checker->plan;

    for (size_t i = 0; i < plan->info.tensor_count; i++)
        r->cells[i] = (struct cell){BERTH_NONE, BERTH_NONE, BERTH_NONE, i};
    for (size_t i = 0; i < plan->info.step_count; i++) {
        for (size_t j = 0; j < plan->steps[i].output_count; j++) {
            const size_t output = plan->steps[i].outputs[j];
            const enum berth_tensor_kind kind = r->tensors[output].kind;

            if (r->cells[output].maker != BERTH_NONE ||
                (kind != BERTH_TENSOR_ACTIVATION && kind != BERTH_TENSOR_STATE))
                return BTH_INVALID(r->checker,
                                   "step %zu (\"%s\") makes \"%s\", which is not its to make", i,
                                   plan->steps[i].name, r->tensors[output].name);
            r->cells[output].maker = i;
        }
    }
    return BERTH_OK;
}

static bool are_one_weight(const struct run *r, size_t a, size_t b)
{
    const struct bth_tensor **originals = r->checker->originals;

    return r->tensors[a].kind == BERTH_TENSOR_WEIGHT && r->tensors[b].kind == BERTH_TENSOR_WEIGHT &&
           r->tensors[a].size == r->tensors[b].size &&
           (!originals || bth_weight_origin(originals[a]) == bth_weight_origin(originals[b]));
}

/* Inputs, weights and states are there before the first step. */
static enum berth_status load(const struct run *r, size_t index)
{
    const struct berth_plan_tensor *tensor = &r->tensors[index];
    const size_t other = tensor->size > 0 ? family_of(r, index)->writer : BERTH_NONE;

    if (tensor->kind == BERTH_TENSOR_SCRATCH || r->cells[index].maker != BERTH_NONE)
        return BERTH_OK;
    if (tensor->kind == BERTH_TENSOR_ACTIVATION)
        return BTH_INVALID(r->checker, "no step makes \"%s\"", tensor->name);
    if (tensor->lower != 0)
        return BTH_INVALID(
            r->checker,
            "\"%s\" is there before the first step, but its lifetime starts at step %zu",
            tensor->name, tensor->lower);
    if (tensor->size > 0 && tensor->alias_of != BERTH_NONE &&
        !are_one_weight(r, index, tensor->alias_of))
        return BTH_INVALID(r->checker, "\"%s\" has data of its own, so it is no alias of \"%s\"",
                           tensor->name, r->tensors[tensor->alias_of].name);
    if (other != BERTH_NONE && !are_one_weight(r, index, other))
        return BTH_INVALID(r->checker,
                           "\"%s\" and \"%s\" overlap: both are there before the first step",
                           r->tensors[other].name, tensor->name);
    put(r, index, other == BERTH_NONE ? index : r->cells[other].value);
    return BERTH_OK;
}

static enum berth_status check_live(const struct run *r, size_t step, size_t index)
{
    const struct berth_plan_tensor *tensor = &r->tensors[index];

    if (tensor->lower <= step && step < tensor->upper)
        return BERTH_OK;
    return BTH_INVALID(r->checker, "it uses \"%s\" outside its lifetime, [%zu, %zu)", tensor->name,
                       tensor->lower, tensor->upper);
}

static enum berth_status check_read(const struct run *r, size_t step, size_t index)
{
    if (r->cells[index].value == BERTH_NONE)
        return BTH_INVALID(r->checker, "it reads \"%s\" before that is made",
                           r->tensors[index].name);
    BTH_TRY(check_live(r, step, index));
    const struct berth_plan_tensor *spoiler = spoiler_of(r, index);
    if (spoiler)
        return BTH_INVALID(r->checker, "it reads \"%s\", which \"%s\" has overwritten",
                           r->tensors[index].name, spoiler->name);
    return BERTH_OK;
}

static bool user_permits(const struct bth_node *node, size_t result,
                         const struct bth_tensor *operand)
{
    if (node->output_count > 1)
        return result < node->inplace_count && node->inplace[result] == operand;
    size_t i = 0;
    while (i < node->inplace_count && node->inplace[i] != operand)
        i++;
    return i < node->inplace_count;
}

/* Without a graph, what a user's operator permits is unknown, and so are element sizes. */
static bool works_in_place(const struct run *r, const struct berth_plan_step *step,
                           const struct bth_op *op, size_t result, size_t slot)
{
    const struct bth_tensor **originals = r->checker->originals;
    const struct bth_tensor *written = originals ? originals[step->outputs[result]] : NULL;
    const struct bth_tensor *operand = originals ? originals[step->inputs[slot]] : NULL;

    if (op->traits & BTH_USER)
        return !written || user_permits(written->producer, result, operand);
    if (r->tensors[step->outputs[result]].size != r->tensors[step->inputs[slot]].size ||
        (written && bth_type_count(&written->type) != bth_type_count(&operand->type)))
        return false;
    if (op == &bth_op_fused)
        return !written ||
               bth_group_may_overwrite(r->checker->nodes[step - r->checker->plan->steps], slot);
    if (op->traits & BTH_ELEMENTWISE)
        return slot <= 1 || strchr(op->signature, '*') == NULL;
    return slot == 0 && op->traits & (BTH_OVER_FIRST | BTH_VIEW);
}

static enum berth_status check_write(const struct run *r, size_t index, const struct bth_op *op,
                                     size_t result)
{
    const struct berth_plan_step *step = &r->checker->plan->steps[index];
    const size_t output = step->outputs[result];
    const size_t writer = family_of(r, output)->writer;
    size_t value = output;

    BTH_TRY(check_live(r, index, output));
    if (writer != BERTH_NONE && r->cells[writer].maker == index && share(r, output, writer))
        return BTH_INVALID(r->checker, "its results \"%s\" and \"%s\" overlap",
                           r->tensors[writer].name, r->tensors[output].name);
    for (size_t slot = 0; slot < step->input_count; slot++) {
        if (!share(r, output, step->inputs[slot]))
            continue;
        if (!works_in_place(r, step, op, result, slot))
            return BTH_INVALID(
                r->checker,
                "its result \"%s\" lies over its operand \"%s\", which %s may not overwrite",
                r->tensors[output].name, r->tensors[step->inputs[slot]].name, op->name);
        if (op->traits & BTH_VIEW)
            value = r->cells[step->inputs[slot]].value;
    }
    put(r, output, value);
    return BERTH_OK;
}

static enum berth_status note_update(const struct run *r, const struct bth_op *op, size_t output)
{
    const size_t state = r->checker->families[output];
    const struct bth_tensor **originals = r->checker->originals;

    if ((op == &bth_op_assign) != (r->tensors[output].kind == BERTH_TENSOR_STATE))
        return BTH_INVALID(r->checker,
                           "only \"assign\" makes a state's new value, and it makes nothing else");
    if (op != &bth_op_assign || r->tensors[output].size == 0)
        return BERTH_OK;
    if (r->tensors[state].kind != BERTH_TENSOR_STATE || r->cells[state].maker != BERTH_NONE ||
        (originals && originals[output]->state != originals[state]))
        return BTH_INVALID(r->checker, "\"%s\" does not lie where its state does",
                           r->tensors[output].name);
    if (originals && originals[output]->index < originals[r->cells[state].version]->index)
        return BTH_INVALID(r->checker, "the updates of \"%s\" are out of order",
                           r->tensors[state].name);
    r->cells[state].version = output;
    return BERTH_OK;
}

static enum berth_status check_scratch(const struct run *r, size_t step, size_t index)
{
    const struct berth_plan_tensor *scratch = &r->tensors[index];

    if (scratch->kind != BERTH_TENSOR_SCRATCH)
        return BTH_INVALID(r->checker, "\"%s\" is no scratch", scratch->name);
    return check_live(r, step, index);
}

static enum berth_status take_step(const struct run *r, size_t index)
{
    const struct berth_plan_step *step = &r->checker->plan->steps[index];
    const struct bth_op *op = step->fused_count > 0 ? &bth_op_fused : bth_op_find(step->op);

    if (!op)
        return BTH_INVALID(r->checker, "its operator, \"%s\", is unknown", step->op);
    for (size_t i = 0; i < step->input_count; i++)
        BTH_TRY(check_read(r, index, step->inputs[i]));
    for (size_t i = 0; i < step->output_count; i++) {
        BTH_TRY(check_write(r, index, op, i));
        BTH_TRY(note_update(r, op, step->outputs[i]));
    }
    return step->scratch == BERTH_NONE ? BERTH_OK : check_scratch(r, index, step->scratch);
}

/* Why the tensor must outlive the run, or NULL. */
static const char *lasting_role(const struct run *r, size_t index)
{
    const struct berth_plan_tensor *tensor = &r->tensors[index];
    const bool donated =
        r->checker->plan->info.flags & BERTH_PLAN_DONATE_INPUTS && tensor->external == BERTH_NONE;

    if (tensor->is_output)
        return "an output";
    if (tensor->kind == BERTH_TENSOR_INPUT && !donated)
        return "an input that is not donated";
    if (tensor->kind == BERTH_TENSOR_STATE && r->cells[index].maker == BERTH_NONE)
        return "a state";
    return tensor->kind == BERTH_TENSOR_WEIGHT ? "a weight" : NULL;
}

static enum berth_status check_end(const struct run *r, size_t index)
{
    const struct berth_plan_tensor *tensor = &r->tensors[index];
    const char *role = lasting_role(r, index);
    const size_t family = r->checker->families[index];

    if (tensor->kind == BERTH_TENSOR_SCRATCH ? family != index || tensor->is_output
                                             : r->tensors[family].kind == BERTH_TENSOR_SCRATCH)
        return BTH_INVALID(r->checker, "scratch is no output and no alias, but \"%s\" makes it one",
                           tensor->name);
    if (!role)
        return BERTH_OK;
    if (tensor->upper != bth_plan_horizon(r->checker->plan))
        return BTH_INVALID(r->checker,
                           "\"%s\" is %s, so it must live to the end, not only to step %zu",
                           tensor->name, role, tensor->upper);
    const struct berth_plan_tensor *spoiler =
        spoiler_of(r, tensor->is_output ? index : r->cells[index].version);
    if (spoiler)
        return BTH_INVALID(r->checker, "\"%s\" is %s, but \"%s\" overwrites it", tensor->name, role,
                           spoiler->name);
    return BERTH_OK;
}

enum berth_status bth_check_values(struct bth_checker *checker)
{
    const struct berth_plan *plan = checker->plan;
    struct run r = {checker, plan->tensors, NULL};

    BTH_NEW(r.cells, &checker->region, plan->info.tensor_count, checker->error);
    BTH_TRY(find_makers(&r));
    for (size_t i = 0; i < plan->info.tensor_count; i++)
        BTH_TRY(load(&r, i));
    for (size_t i = 0; i < plan->info.step_count; i++) {
        if (take_step(&r, i) != BERTH_OK) {
            bth_error_prefix(checker->error, "step %zu (\"%s\")", i, plan->steps[i].name);
            return BERTH_INVALID_PLAN;
        }
    }
    for (size_t i = 0; i < plan->info.tensor_count; i++)
        BTH_TRY(check_end(&r, i));
    return BERTH_OK;
}
