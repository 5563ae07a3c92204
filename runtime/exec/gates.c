/* Inputs, outputs and states: binding them, copying them, and knowing which have a value. */
#include "runtime/exec/executor.h"

static enum berth_status open_all(const struct bth_setup *setup, const struct bth_ports *ports,
                                  const char *noun, struct bth_gates *gates)
{
    struct berth_executor *executor = setup->executor;

    gates->noun = noun;
    BTH_NEW(gates->items, &executor->region, ports->count, setup->error);
    for (; gates->count < ports->count; gates->count++) {
        const struct bth_port *port = &ports->items[gates->count];
        struct bth_gate *gate = &gates->items[gates->count];

        gate->spot = &executor->spots[berth_plan_find_tensor(setup->plan, port->tensor->name)];
        gate->has_value = gates == &executor->states;
        BTH_KEEP(gate->name, bth_region_printf(&executor->region, "%s", port->about.name),
                 setup->error);
        BTH_TRY(bth_names_put(&gates->names, gate->name, gates->count, setup->error));
    }
    return BERTH_OK;
}

enum berth_status bth_open_gates(struct bth_setup *setup)
{
    struct berth_executor *executor = setup->executor;

    executor->donates = berth_plan_info(setup->plan)->flags & BERTH_PLAN_DONATE_INPUTS;
    BTH_TRY(open_all(setup, &setup->graph->inputs, "input", &executor->inputs));
    BTH_TRY(open_all(setup, &setup->graph->outputs, "output", &executor->outputs));
    return open_all(setup, &setup->graph->states, "state", &executor->states);
}

static struct bth_gate *find(const struct bth_gates *gates, const char *name)
{
    const size_t index = bth_names_find(&gates->names, name);

    return index == BERTH_NONE ? NULL : &gates->items[index];
}

static enum berth_status check_bound(const struct bth_gate *gate, struct berth_error *error)
{
    if (gate->spot->range.size > 0 && !gate->spot->range.buffer)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "\"%s\" is external, and no buffer is bound to it", gate->name);
    return BERTH_OK;
}

/* ---- Binding ---- */

static enum berth_status bind(struct berth_executor *executor, struct bth_spot *spot,
                              const struct berth_range *range, struct berth_error *error)
{
    const struct bth_context *context = &executor->runtime->context;
    struct bth_borrowed borrowed;

    if (spot->range.size == 0)
        return BERTH_OK;
    BTH_TRY(
        bth_context_borrow(context, range, spot->range.size, spot->alignment, &borrowed, error));
    if (borrowed.flags & CL_MEM_WRITE_ONLY || (spot->written && borrowed.flags & CL_MEM_READ_ONLY))
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "kernels must be able to read%s its buffer",
                        spot->written ? " and write" : "");
    for (size_t i = 0; i < executor->arena_count; i++)
        if (bth_ranges_overlap(executor->arenas[i], borrowed.whole))
            return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "its buffer overlaps arena %zu", i);
    /* Until all the kernels have the new buffer, it has none. */
    spot->range.buffer = NULL;
    executor->bindings_checked = false;
    for (const struct bth_patch *patch = spot->patches; patch; patch = patch->next)
        BTH_CL(bth_set_range(context->cl, patch->kernel, patch->argument, range->buffer,
                             range->offset + patch->offset),
               "pass the buffer to a kernel", error);
    spot->range = borrowed.range;
    spot->whole = borrowed.whole;
    return BERTH_OK;
}

enum berth_status berth_executor_bind(struct berth_executor *executor, const char *name,
                                      const struct berth_range *range, struct berth_error *error)
{
    BTH_REQUIRE(executor && name && range, error);
    const struct bth_gate *input = find(&executor->inputs, name);
    const struct bth_gate *gate = input ? input : find(&executor->outputs, name);
    if (!gate || !gate->spot->external)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the graph has no external input or output \"%s\"", name);
    const enum berth_status status = bind(executor, gate->spot, range, error);
    if (status != BERTH_OK)
        bth_error_prefix(error, "cannot bind \"%s\"", name);
    return status;
}

static enum berth_status check_apart(const struct bth_gate *output, const struct bth_gates *others,
                                     struct berth_error *error)
{
    for (size_t i = 0; i < others->count; i++)
        if (others->items[i].spot != output->spot &&
            bth_ranges_overlap(others->items[i].spot->whole, output->spot->whole))
            return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "the buffers of \"%s\" and \"%s\" overlap",
                            others->items[i].name, output->name);
    return BERTH_OK;
}

/* Not at each bind: a caller who swaps two buffers has them overlap in between. */
static enum berth_status check_bindings(const struct berth_executor *executor,
                                        struct berth_error *error)
{
    for (size_t i = 0; i < executor->inputs.count; i++)
        BTH_TRY(check_bound(&executor->inputs.items[i], error));
    for (size_t i = 0; i < executor->outputs.count; i++) {
        const struct bth_gate *output = &executor->outputs.items[i];

        BTH_TRY(check_bound(output, error));
        if (!output->spot->written)
            continue;
        BTH_TRY(check_apart(output, &executor->inputs, error));
        BTH_TRY(check_apart(output, &executor->outputs, error));
    }
    return BERTH_OK;
}

/* ---- Runs ---- */

enum berth_status bth_check_gates(struct berth_executor *executor, struct berth_error *error)
{
    if (!executor->bindings_checked)
        BTH_TRY(check_bindings(executor, error));
    executor->bindings_checked = true;
    for (size_t i = 0; i < executor->inputs.count; i++) {
        const struct bth_gate *input = &executor->inputs.items[i];

        if (!input->has_value && !input->spot->external && input->spot->range.size > 0)
            return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                            "the input \"%s\" has no value: write it before %s", input->name,
                            executor->donates ? "each run, since it is donated" : "the first run");
    }
    return BERTH_OK;
}

void bth_note_run(struct berth_executor *executor, bool whole)
{
    for (size_t i = 0; executor->donates && i < executor->inputs.count; i++)
        executor->inputs.items[i].has_value = false;
    for (size_t i = 0; i < executor->outputs.count; i++)
        executor->outputs.items[i].has_value = whole;
}

/* ---- Copies ---- */

static enum berth_status find_for_copy(const struct bth_gates *gates, const char *name,
                                       const void *data, uint64_t size, struct bth_gate **out_gate,
                                       struct berth_error *error)
{
    if (!name || (!data && size > 0))
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "a copy requires a name and data");
    *out_gate = find(gates, name);
    if (!*out_gate)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "the graph has no %s \"%s\"", gates->noun, name);
    if (size != (*out_gate)->spot->range.size)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the %s \"%s\" has %" PRIu64 " bytes, not %" PRIu64, gates->noun, name,
                        (*out_gate)->spot->range.size, size);
    return check_bound(*out_gate, error);
}

static enum berth_status write_gate(struct berth_executor *executor, const struct bth_gates *gates,
                                    const char *name, const void *data, uint64_t size,
                                    struct berth_error *error)
{
    struct bth_gate *gate = NULL;

    BTH_TRY(find_for_copy(gates, name, data, size, &gate, error));
    const struct bth_spot *spot = gate->spot;
    const bool donated = executor->donates && gates == &executor->inputs && !spot->external;
    for (size_t i = 0; i < executor->outputs.count; i++)
        if (donated || bth_ranges_overlap(executor->outputs.items[i].spot->whole, spot->whole))
            executor->outputs.items[i].has_value = false;
    if (size > 0)
        BTH_TRY(bth_context_write(&executor->runtime->context, spot->range, data, error));
    bth_count_copy(executor->runtime, spot, BERTH_EVENT_UPLOAD, name);
    gate->has_value = true;
    return BERTH_OK;
}

static enum berth_status read_gate(const struct berth_executor *executor,
                                   const struct bth_gates *gates, const char *name, void *data,
                                   uint64_t size, struct berth_error *error)
{
    struct bth_gate *gate = NULL;

    BTH_TRY(find_for_copy(gates, name, data, size, &gate, error));
    if (!gate->has_value && !gate->spot->external)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the output \"%s\" has no value: read it after a run, and before its bytes "
                        "are written again",
                        name);
    if (size > 0)
        BTH_TRY(bth_context_read(&executor->runtime->context, gate->spot->range, data, error));
    bth_count_copy(executor->runtime, gate->spot, BERTH_EVENT_DOWNLOAD, name);
    return BERTH_OK;
}

enum berth_status berth_executor_write_input(struct berth_executor *executor, const char *name,
                                             const void *data, uint64_t size,
                                             struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    return write_gate(executor, &executor->inputs, name, data, size, error);
}

enum berth_status berth_executor_read_output(struct berth_executor *executor, const char *name,
                                             void *data, uint64_t size, struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    return read_gate(executor, &executor->outputs, name, data, size, error);
}

enum berth_status berth_executor_write_state(struct berth_executor *executor, const char *name,
                                             const void *data, uint64_t size,
                                             struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    return write_gate(executor, &executor->states, name, data, size, error);
}

enum berth_status berth_executor_read_state(struct berth_executor *executor, const char *name,
                                            void *data, uint64_t size, struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    return read_gate(executor, &executor->states, name, data, size, error);
}
