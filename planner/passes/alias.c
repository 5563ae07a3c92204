/* Decides which tensors share their bytes: views, and results that overwrite an operand.
 *
 * Most storage is the planner's to place. A home is not: it is a state's storage, or the caller's
 * buffer for an external output, and a value that is computed elsewhere must be copied there. So:
 *
 *  1. Going backwards, find how far each tensor reaches through its views.
 *  2. Going backwards, pass each home on to the tensors whose bytes could become its value.
 *  3. Going forwards, place each result: as a view, in its home, over an operand, or apart.
 */
#include "planner/passes/passes.h"

#include "base/checked.h"
#include "planner/graph/group.h"

#include <string.h>

/* A home, and the steps between which it may hold the value that is bound for it. */
struct destiny {
    const struct bth_tensor *home;
    size_t earliest;
    size_t latest;
};

struct fact {
    size_t reach;                   /* the last step of the tensor and of all its views */
    bool shown;                     /* it, or a view of it, is an output that berth holds */
    const struct bth_tensor *value; /* the tensor that it is a view of, in the end */
    struct destiny destiny;
    /* Of a tensor that names a storage: */
    const struct bth_tensor *occupant; /* the latest tensor that was written there */
    const struct bth_tensor *keeper;   /* of those there, the one that is needed last */
    size_t safe_until;                 /* the step that will overwrite it in any case */
};

struct pass {
    const struct bth_schedule *schedule;
    struct bth_sharing sharing;
    struct fact *facts;
    struct bth_aliases *result;
    struct bth_region *region;
    struct berth_error *error;
};

static struct fact *fact_of(const struct pass *p, const struct bth_tensor *tensor)
{
    return &p->facts[tensor->index];
}

static size_t last_use(const struct pass *p, const struct bth_tensor *tensor)
{
    return p->schedule->uses[tensor->index].last;
}

static const struct bth_tensor *storage_of(const struct pass *p, const struct bth_tensor *tensor)
{
    return p->result->tensors[tensor->index].storage;
}

static const struct bth_tensor *value_of(const struct pass *p, const struct bth_tensor *tensor)
{
    return fact_of(p, tensor)->value;
}

static bool is_plain_view(const struct bth_node *node)
{
    return node->op != &bth_op_assign && bth_node_is_view(node);
}

static bool is_listed(const struct bth_node *node, size_t result, const struct bth_tensor *operand)
{
    for (size_t i = 0; i < node->inplace_count; i++)
        if (node->inplace[i] == operand && (node->output_count == 1 || i == result))
            return true;
    return false;
}

/* Whether the operator allows it. Of many operands, only the first two are read before any of the
 * result is written. */
static bool may_overwrite(const struct bth_node *node, size_t result, size_t slot)
{
    const struct bth_tensor *operand = node->inputs[slot];
    const struct bth_tensor *written = node->outputs[result];
    const uint32_t traits = node->op->traits;

    if (traits & BTH_USER)
        return is_listed(node, result, operand);
    if (operand->size != written->size ||
        bth_dtype_size(operand->type.dtype) != bth_dtype_size(written->type.dtype))
        return false;
    if (node->op == &bth_op_fused)
        return bth_group_may_overwrite(node, slot);
    if (traits & BTH_ELEMENTWISE)
        return slot < 2 || !strchr(node->op->signature, '*');
    return traits & BTH_OVER_FIRST && slot == 0;
}

typedef const struct bth_tensor *grouping(const struct pass *p, const struct bth_tensor *tensor);

/* Whether the result may overwrite every operand that is in `group`. */
static bool may_overwrite_all(const struct pass *p, const struct bth_node *node, size_t result,
                              grouping *group_of, const struct bth_tensor *group)
{
    for (size_t slot = 0; slot < node->input_count; slot++)
        if (node->inputs[slot] && group_of(p, node->inputs[slot]) == group &&
            !may_overwrite(node, result, slot))
            return false;
    return true;
}

static void follow_views(const struct pass *p)
{
    const struct bth_schedule *s = p->schedule;

    for (size_t i = 0; i < s->graph->tensor_count; i++) {
        const struct bth_tensor *tensor = s->graph->tensors[i];
        const bool is_view = s->uses[i].maker && is_plain_view(s->uses[i].maker);

        p->facts[i] = (struct fact){
            .reach = s->uses[i].last,
            .shown = tensor->is_output && !tensor->external,
            .value = is_view ? value_of(p, tensor->producer->inputs[0]) : tensor,
            .safe_until = BTH_FOREVER,
        };
    }
    for (size_t step = s->step_count; step-- > 0;) {
        if (!is_plain_view(s->steps[step]))
            continue;
        const struct fact *view = fact_of(p, s->steps[step]->outputs[0]);
        struct fact *viewed = fact_of(p, s->steps[step]->inputs[0]);
        viewed->reach = BTH_MAX(viewed->reach, view->reach);
        viewed->shown |= view->shown;
    }
}

/* A state's storage is safe until its first update, and each version until the next. */
static void find_homes(const struct pass *p)
{
    const struct bth_schedule *s = p->schedule;

    for (size_t step = s->step_count; step-- > 0;) {
        for (size_t i = 0; i < s->steps[step]->output_count; i++) {
            const struct bth_tensor *tensor = s->steps[step]->outputs[i];

            if (tensor->external)
                fact_of(p, tensor)->destiny = (struct destiny){tensor, 0, BTH_FOREVER};
            if (!tensor->state)
                continue;
            struct fact *state = fact_of(p, tensor->state);
            fact_of(p, tensor)->destiny = (struct destiny){tensor->state, 0, state->safe_until};
            if (state->safe_until != BTH_FOREVER)
                fact_of(p, s->steps[state->safe_until]->outputs[0])->destiny.earliest = step + 1;
            state->safe_until = step;
        }
    }
}

static bool can_inherit(const struct pass *p, size_t step, size_t result, size_t slot)
{
    const struct bth_node *node = p->schedule->steps[step];
    const struct bth_tensor *operand = node->inputs[slot];
    const struct destiny *destiny = &fact_of(p, node->outputs[result])->destiny;

    if (!operand || operand->kind != BERTH_TENSOR_ACTIVATION ||
        operand->size != node->outputs[result]->size)
        return false;
    const struct fact *fact = fact_of(p, operand);
    if (fact->destiny.home || p->schedule->uses[operand->index].first < destiny->earliest ||
        (fact->shown && destiny->home->external))
        return false;
    if (bth_node_is_view(node))
        return fact->reach <= destiny->latest;
    return fact_of(p, fact->value)->reach == step &&
           may_overwrite_all(p, node, result, value_of, fact->value);
}

static void pass_homes_back(const struct pass *p)
{
    for (size_t step = p->schedule->step_count; step-- > 0;) {
        const struct bth_node *node = p->schedule->steps[step];

        for (size_t result = 0; result < node->output_count; result++) {
            const struct destiny destiny = fact_of(p, node->outputs[result])->destiny;
            size_t slot = 0;

            while (destiny.home && slot < node->input_count && !can_inherit(p, step, result, slot))
                slot++;
            if (destiny.home && slot < node->input_count)
                fact_of(p, node->inputs[slot])->destiny = destiny;
        }
    }
}

static void join(const struct pass *p, const struct bth_tensor *tensor,
                 const struct bth_tensor *storage, const struct bth_tensor *of)
{
    struct fact *fact = fact_of(p, storage);

    p->result->tensors[tensor->index] = (struct bth_alias){storage, of};
    fact->occupant = tensor;
    if (!fact->keeper || last_use(p, tensor) >= last_use(p, fact->keeper))
        fact->keeper = tensor;
}

/* Whether nothing in the storage is needed after this step, nor during it unless in place. */
static bool is_free(const struct pass *p, size_t step, size_t result,
                    const struct bth_tensor *storage)
{
    const struct bth_node *node = p->schedule->steps[step];
    const struct fact *fact = fact_of(p, storage);

    if (!fact->keeper)
        return true;
    return p->schedule->uses[fact->occupant->index].maker != node &&
           last_use(p, fact->keeper) <= step &&
           may_overwrite_all(p, node, result, storage_of, storage);
}

static bool try_view(const struct pass *p, const struct bth_node *node)
{
    const struct bth_tensor *view = node->outputs[0];
    const struct bth_tensor *storage = storage_of(p, node->inputs[0]);

    if (fact_of(p, view)->reach > fact_of(p, storage)->safe_until ||
        (storage->external && fact_of(p, view)->shown))
        return false;
    join(p, view, storage, node->inputs[0]);
    return true;
}

static void move_home(const struct pass *p, const struct bth_node *node, size_t result)
{
    const struct bth_tensor *tensor = node->outputs[result];
    const struct destiny *destiny = &fact_of(p, tensor)->destiny;
    struct fact *home = fact_of(p, destiny->home);
    const struct bth_tensor *of = home->occupant;

    for (size_t slot = 0; slot < node->input_count; slot++)
        if (node->inputs[slot] && storage_of(p, node->inputs[slot]) == destiny->home)
            of = node->inputs[slot];
    join(p, tensor, destiny->home, of);
    home->safe_until = destiny->latest;
}

static bool try_in_place(const struct pass *p, size_t step, size_t result)
{
    const struct bth_node *node = p->schedule->steps[step];
    const struct bth_tensor *tensor = node->outputs[result];

    for (size_t slot = 0; slot < node->input_count; slot++) {
        const struct bth_tensor *operand = node->inputs[slot];

        if (!operand || !may_overwrite(node, result, slot) || tensor->size > operand->size ||
            (tensor->size < operand->size && p->sharing.apart[tensor->index]))
            continue;
        const struct bth_tensor *storage = storage_of(p, operand);
        if (storage->state || storage->external || !is_free(p, step, result, storage))
            continue;
        join(p, tensor, storage, operand);
        return true;
    }
    return false;
}

static void place(const struct pass *p, size_t step, size_t result)
{
    const struct bth_node *node = p->schedule->steps[step];
    const struct bth_tensor *tensor = node->outputs[result];
    const struct bth_tensor *home = fact_of(p, tensor)->destiny.home;
    const bool bound = tensor->external || tensor->state;
    const bool shares = p->sharing.on && !bound;

    if (shares && is_plain_view(node) && try_view(p, node))
        return;
    if (bound || (home && is_free(p, step, result, home)))
        move_home(p, node, result);
    else if (!shares || !try_in_place(p, step, result))
        join(p, tensor, tensor, NULL);
}

static const char *why_kept(const struct pass *p, const struct bth_tensor *keeper)
{
    const size_t last = last_use(p, keeper);

    if (last != BTH_FOREVER)
        return bth_region_printf(p->region, "\"%s\" is still needed by step %zu (\"%s\")",
                                 keeper->name, last, p->schedule->steps[last]->name);
    return bth_region_printf(p->region, "\"%s\" is %s", keeper->name,
                             keeper->is_output ? "an output, which lives to the end"
                             : keeper->kind == BERTH_TENSOR_WEIGHT
                                 ? "a weight"
                                 : "an input, which survives a run unless it is donated");
}

static const char *why_declined(const struct pass *p, size_t step, size_t result,
                                const struct bth_tensor *operand)
{
    const struct bth_node *node = p->schedule->steps[step];
    const struct bth_tensor *tensor = node->outputs[result];
    const struct bth_tensor *storage = storage_of(p, operand);
    const struct bth_tensor *keeper = fact_of(p, storage)->keeper;

    if (!p->sharing.on)
        return "aliases are turned off";
    if (storage->state || storage->external)
        return storage->state ? "it lies in a state" : "it lies in the caller's own buffer";
    if (last_use(p, keeper) > step && keeper->producer != node)
        return why_kept(p, keeper);
    if (tensor->size > operand->size)
        return "the result is larger";
    if (storage_of(p, tensor)->state || storage_of(p, tensor)->external)
        return "the result goes straight to its state, or to the caller's buffer";
    if (!(node->op->traits & BTH_USER))
        return "this operator cannot overwrite it";
    if (tensor->size < operand->size && p->sharing.apart[tensor->index])
        return "the plan is smaller without it";
    return "another operand or result has the same bytes";
}

/* Notes each `inplace` whose result overwrites none of the operands that it was offered. */
static enum berth_status note_declined(const struct pass *p, size_t step)
{
    const struct bth_node *node = p->schedule->steps[step];
    struct bth_aliases *aliases = p->result;

    for (size_t i = 0; i < node->inplace_count; i++) {
        const size_t result = node->output_count == 1 ? 0 : i;
        const struct bth_tensor *of = aliases->tensors[node->outputs[result]->index].of;
        const char *text = NULL;

        if (of && is_listed(node, result, of))
            continue;
        BTH_KEEP(text, why_declined(p, step, result, node->inplace[i]), p->error);
        BTH_KEEP(text,
                 bth_region_printf(p->region, "inplace(%s) is declined for \"%s\": %s",
                                   node->inplace[i]->name, node->outputs[result]->name, text),
                 p->error);
        BTH_PUSH(aliases->notes, aliases->note_count, text, p->region, p->error);
    }
    return BERTH_OK;
}

/* Folded views of one weight share the place of the first of them that the plan has. */
static void place_declared(const struct pass *p, const struct bth_tensor *tensor)
{
    const struct bth_tensor *storage = tensor;

    if (tensor->kind == BERTH_TENSOR_WEIGHT && p->sharing.on) {
        const struct bth_tensor *origin = bth_weight_origin(tensor);
        struct bth_alias *first = &p->result->tensors[origin->index];

        first->storage = storage = first->storage ? first->storage : tensor;
    }
    join(p, tensor, storage, storage == tensor ? NULL : storage);
}

enum berth_status bth_find_aliases(const struct bth_schedule *schedule, struct bth_sharing sharing,
                                   struct bth_region *region, struct bth_aliases *out_aliases,
                                   struct berth_error *error)
{
    const struct berth_graph *graph = schedule->graph;
    struct pass p = {schedule, sharing, NULL, out_aliases, region, error};

    *out_aliases = (struct bth_aliases){0};
    BTH_NEW(out_aliases->tensors, region, graph->tensor_count, error);
    BTH_NEW(p.facts, region, graph->tensor_count, error);
    follow_views(&p);
    find_homes(&p);
    if (sharing.on)
        pass_homes_back(&p);
    for (size_t i = 0; i < graph->tensor_count; i++)
        if (schedule->uses[i].planned &&
            (!graph->tensors[i]->producer || graph->tensors[i]->producer->folded))
            place_declared(&p, graph->tensors[i]);
    for (size_t step = 0; step < schedule->step_count; step++) {
        for (size_t result = 0; result < schedule->steps[step]->output_count; result++)
            place(&p, step, result);
        BTH_TRY(note_declined(&p, step));
    }
    return BERTH_OK;
}
