/* A step of the graph, or a piece of one, on operands that may be parts. */
#include "planner/cut/build.h"

#include "planner/graph/group.h"
#include "planner/graph/rules.h"

struct copier {
    struct bth_cuts *cuts;
    struct bth_members members;
    struct bth_operands operands;
    struct bth_part parts[BTH_MAX_MEMBERS];
    const struct bth_node *copies[BTH_MAX_MEMBERS];
};

/* The search starts at `hint`, where a step that is one node has it. */
static enum berth_status find_operand(const struct copier *c, const struct bth_part *wanted,
                                      size_t hint, struct bth_tensor **out_tensor)
{
    for (size_t i = 0; i < c->operands.count; i++) {
        *out_tensor = c->operands.items[(hint + i) % c->operands.count];
        const struct bth_part part = bth_part_of(c->cuts, *out_tensor);

        if (part.whole == wanted->whole && part.terms.end == 0 &&
            (*out_tensor)->kind != BERTH_TENSOR_SPILLED && bth_boxes_equal(&part.box, &wanted->box))
            return BERTH_OK;
    }
    return BTH_REFUSE(c->cuts, "none of its operands is the %s of \"%s\" that it needs",
                      BTH_TYPE_TEXT(&wanted->box.type), wanted->whole->name);
}

/* A concat drops the operands that it does not need, and others leave them out. */
static enum berth_status copy_inputs(struct copier *c, size_t member, struct bth_node *copy)
{
    const struct bth_node *node = c->members.items[member];

    BTH_NEW(copy->inputs, &c->cuts->graph.region, node->input_count, c->cuts->error);
    copy->input_count = 0;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        struct bth_tensor **input = &copy->inputs[copy->input_count++];
        struct bth_part wanted = {node->inputs[slot]};

        if (!wanted.whole || !bth_operand_box(node, slot, &c->parts[member], &wanted.box))
            continue;
        const size_t maker = bth_member_making(c->members, wanted.whole);
        if (maker != BERTH_NONE)
            *input = c->copies[maker]->outputs[0];
        else if (bth_box_size(&wanted.box) > 0 || wanted.whole->size == 0)
            BTH_TRY(find_operand(c, &wanted, slot, input));
        else
            copy->input_count -= node->op->infer == bth_infer_concat;
    }
    return BERTH_OK;
}

static enum berth_status copy_inplace(struct copier *c, const struct bth_node *node,
                                      struct bth_node *copy)
{
    struct bth_tensor **inplace = NULL;

    copy->inplace_count = node->op->traits & BTH_USER ? node->inplace_count : 0;
    BTH_NEW(inplace, &c->cuts->graph.region, copy->inplace_count, c->cuts->error);
    for (size_t i = 0; i < copy->inplace_count; i++)
        for (size_t slot = 0; slot < node->input_count; slot++)
            if (node->inputs[slot] == node->inplace[i])
                inplace[i] = copy->inputs[slot];
    copy->inplace = inplace;
    return BERTH_OK;
}

/* It exists only inside the step, so the graph does not list it. */
static enum berth_status make_inner(struct copier *c, size_t member, struct bth_node *copy)
{
    const struct bth_part *part = &c->parts[member];

    BTH_KEEP(copy->outputs[0],
             bth_region_copy(&c->cuts->graph.region, part->whole, 1, sizeof *part->whole),
             c->cuts->error);
    copy->outputs[0]->type = part->box.type;
    copy->outputs[0]->size = bth_box_size(&part->box);
    copy->outputs[0]->producer = copy;
    return BERTH_OK;
}

/* `products` is NULL for all but the last member. */
static enum berth_status copy_member(struct copier *c, size_t member, struct bth_product *products)
{
    const struct bth_node *node = c->members.items[member];
    struct bth_cuts *cuts = c->cuts;
    struct bth_node *copy = NULL;

    BTH_KEEP(copy, bth_region_copy(&cuts->graph.region, node, 1, sizeof *node), cuts->error);
    BTH_NEW(copy->outputs, &cuts->graph.region, node->output_count, cuts->error);
    c->copies[member] = copy;
    BTH_TRY(copy_inputs(c, member, copy));
    BTH_TRY(copy_inplace(c, node, copy));
    if (!products)
        BTH_TRY(make_inner(c, member, copy));
    for (size_t i = 0; products && i < node->output_count; i++) {
        BTH_TRY(bth_check_part(cuts, &products[i].part));
        if (products[i].part.whole != node->outputs[i] ||
            (i > 0 && !bth_part_is_all(&products[i].part)))
            return BTH_REFUSE(cuts, "its results are not those of \"%s\"", node->name);
        BTH_TRY(bth_add_product(cuts, copy, node->outputs[i]->kind, &products[i]));
        copy->outputs[i] = products[i].tensor;
    }
    return bth_piece_params(&cuts->graph, node, &c->parts[member], copy, cuts->error);
}

enum berth_status bth_cut_compute(struct bth_cuts *cuts, const struct bth_node *const *members,
                                  size_t count, struct bth_operands operands,
                                  struct bth_product *products)
{
    const struct bth_node *step = NULL;
    struct copier c;

    c.cuts = cuts;
    c.members = (struct bth_members){members, count};
    c.operands = operands;
    BTH_TRY(bth_check_part(cuts, &products->part));
    if (count > BTH_MAX_MEMBERS || products->part.whole != members[count - 1]->outputs[0] ||
        (bth_box_size(&products->part.box) == 0 && products->part.whole->size > 0) ||
        !bth_member_parts(c.members, &products->part, c.parts))
        return BTH_REFUSE(cuts, "it cannot make only %s of \"%s\"",
                          BTH_TYPE_TEXT(&products->part.box.type), products->part.whole->name);
    for (size_t i = 0; i < count; i++)
        BTH_TRY(copy_member(&c, i, i + 1 == count ? products : NULL));
    step = c.copies[count - 1];
    const enum berth_status status =
        count > 1 ? bth_group_make(c.copies, count, &cuts->graph.region, &step, cuts->error)
                  : BERTH_OK;
    if (status == BERTH_UNSUPPORTED)
        return BTH_REFUSE(cuts, "it fuses what no kernel runs as one");
    BTH_TRY(status);
    return bth_add_step(cuts, step);
}
