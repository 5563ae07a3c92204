/* Chooses the steps, and finds when each tensor is first and last used. */
#include "planner/passes/passes.h"

static bool is_needed(const struct bth_node *node, const struct bth_use *uses)
{
    bool needed = node->op == &bth_op_assign || node->op->traits & BTH_USER;

    for (size_t i = 0; i < node->output_count; i++)
        needed |= uses[node->outputs[i]->index].planned;
    return needed && !node->folded;
}

static void mark(struct bth_use *uses, struct bth_tensor *const *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tensors[i])
            uses[tensors[i]->index].planned = true;
}

static void mark_ports(struct bth_use *uses, const struct bth_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        mark(uses, &ports->items[i].tensor, 1);
}

static bool outlives_run(const struct bth_tensor *tensor, bool donate_inputs)
{
    if (tensor->is_output || tensor->kind == BERTH_TENSOR_WEIGHT)
        return true;
    if (tensor->kind == BERTH_TENSOR_INPUT)
        return tensor->external || !donate_inputs;
    return tensor->state && tensor->state->current == tensor;
}

enum berth_status bth_schedule(const struct berth_graph *graph, bool donate_inputs,
                               struct bth_region *region, struct bth_schedule *out_schedule,
                               struct berth_error *error)
{
    struct bth_schedule s = {.graph = graph};

    BTH_NEW(s.steps, region, graph->node_count, error);
    BTH_NEW(s.uses, region, graph->tensor_count, error);
    mark_ports(s.uses, &graph->inputs);
    mark_ports(s.uses, &graph->states);
    mark_ports(s.uses, &graph->outputs);
    s.steps += graph->node_count;
    for (size_t i = graph->node_count; i-- > 0;) {
        const struct bth_node *node = graph->nodes[i];

        if (!is_needed(node, s.uses))
            continue;
        mark(s.uses, node->inputs, node->input_count);
        mark(s.uses, node->outputs, node->output_count);
        *--s.steps = node;
        s.step_count++;
    }
    for (size_t step = 0; step < s.step_count; step++) {
        const struct bth_node *node = s.steps[step];

        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                s.uses[node->inputs[i]->index].last = step;
        for (size_t i = 0; i < node->output_count; i++)
            s.uses[node->outputs[i]->index] = (struct bth_use){true, step, step};
    }
    for (size_t i = 0; i < graph->tensor_count; i++)
        if (outlives_run(graph->tensors[i], donate_inputs))
            s.uses[i].last = BTH_FOREVER;
    *out_schedule = s;
    return BERTH_OK;
}
