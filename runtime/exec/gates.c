/* Inputs, outputs and states: binding them, copying them, and knowing which have a value. */
#include "runtime/exec/workspace.h"

#include "planner/graph/feed.h"

#include <string.h>

static enum berth_status add_gate(const struct bth_setup *setup, struct bth_gates *gates,
                                  const struct berth_port *port, const struct bth_tensor *tensor,
                                  bool fed)
{
    struct berth_executor *executor = setup->executor;
    struct bth_region *region = &executor->region;
    struct bth_gate gate = {*port,
                            &executor->spots[berth_plan_find_tensor(setup->plan, tensor->name)],
                            .has_value = gates == &executor->states};

    BTH_KEEP(gate.port.name, bth_region_printf(region, "%s", port->name), setup->error);
    if (port->fixed)
        BTH_KEEP(gate.port.fixed, bth_region_copy(region, port->fixed, port->size, 1),
                 setup->error);
    if (fed)
        BTH_KEEP(gate.room, bth_region_copy(region, &tensor->type, 1, sizeof tensor->type),
                 setup->error);
    BTH_TRY(bth_names_put(&gates->names, port->name, gates->count, setup->error));
    BTH_PUSH(gates->items, gates->count, gate, region, setup->error);
    return BERTH_OK;
}

static enum berth_status open_all(const struct bth_setup *setup, const struct bth_ports *ports,
                                  const char *noun, struct bth_gates *gates)
{
    gates->noun = noun;
    for (size_t i = 0; i < ports->count; i++)
        BTH_TRY(add_gate(setup, gates, &ports->items[i].about, ports->items[i].tensor, false));
    return BERTH_OK;
}

enum berth_status bth_open_gates(struct bth_setup *setup)
{
    struct berth_executor *executor = setup->executor;
    const struct bth_feeds *feeds = setup->graph->feeds;

    executor->donates = berth_plan_info(setup->plan)->flags & BERTH_PLAN_DONATE_INPUTS;
    BTH_TRY(open_all(setup, &setup->graph->inputs, "input", &executor->inputs));
    BTH_TRY(open_all(setup, &setup->graph->outputs, "output", &executor->outputs));
    for (size_t i = 0; feeds && i < feeds->count; i++) {
        const struct bth_feed *feed = &feeds->items[i];

        BTH_TRY(add_gate(setup, &executor->inputs, &feed->input, feed->state, true));
        BTH_TRY(add_gate(setup, &executor->outputs, &feed->output, feed->state, true));
    }
    return open_all(setup, &setup->graph->states, "state", &executor->states);
}

struct bth_gate *bth_find_gate(const struct bth_gates *gates, const char *name)
{
    const size_t index = name ? bth_names_find(&gates->names, name) : BERTH_NONE;

    return index == BERTH_NONE ? NULL : &gates->items[index];
}

static const struct berth_port *port_of(const struct bth_gates *gates, const char *name)
{
    const struct bth_gate *gate = bth_find_gate(gates, name);

    return gate ? &gate->port : NULL;
}

const struct berth_port *berth_executor_input(const struct berth_executor *executor,
                                              const char *name)
{
    return port_of(&executor->active->inputs, name);
}

const struct berth_port *berth_executor_output(const struct berth_executor *executor,
                                               const char *name)
{
    return port_of(&executor->active->outputs, name);
}

const struct berth_port *berth_executor_state(const struct berth_executor *executor,
                                              const char *name)
{
    return port_of(&executor->active->states, name);
}

static enum berth_status check_bound(const struct bth_gate *gate, struct berth_error *error)
{
    if (gate->spot->external && gate->spot->range.size > 0 && !gate->spot->range.buffer)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "\"%s\" is external, and no buffer is bound to it", gate->port.name);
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
        if (!executor->tenant && bth_ranges_overlap(executor->arenas[i], borrowed.whole))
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

static struct bth_gate *find_external(const struct berth_executor *executor, const char *name)
{
    struct bth_gate *input = bth_find_gate(&executor->inputs, name);
    struct bth_gate *gate = input ? input : bth_find_gate(&executor->outputs, name);

    return gate && gate->spot->external ? gate : NULL;
}

enum berth_status berth_executor_bind(struct berth_executor *executor, const char *name,
                                      const struct berth_range *range, struct berth_error *error)
{
    BTH_REQUIRE(executor && name && range, error);
    const struct bth_gate *gate = find_external(executor->active, name);
    struct bth_gate *lasting = find_external(executor, name);
    if (!gate)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the graph has no external input or output \"%s\"", name);
    const enum berth_status status =
        gate->port.fixed ? BTH_FAIL(error, BERTH_BAD_ARGUMENT, "its values decide a shape")
                         : bind(executor->active, gate->spot, range, error);
    if (status != BERTH_OK)
        bth_error_prefix(error, "cannot bind \"%s\"", name);
    else if (lasting)
        lasting->binding = *range;
    return status;
}

void bth_pass_gates(struct berth_executor *bound, struct berth_executor *to)
{
    const struct bth_gates *const lists[] = {&to->inputs, &to->outputs};

    to->bindings_checked = false;
    for (size_t list = 0; list < BTH_COUNT(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            struct bth_gate *gate = &lists[list]->items[i];
            const struct bth_gate *lasting =
                gate->spot->external ? find_external(bound, gate->port.name) : NULL;

            gate->has_value = false;
            if (!lasting)
                continue;
            /* A buffer that is too small leaves it unbound, and a run says so. */
            gate->spot->range.buffer = gate->spot->whole.buffer = NULL;
            if (lasting->binding.buffer)
                (void)bind(to, gate->spot, &lasting->binding, NULL);
        }
    }
}

/* An arena that moves may have left its buffer, whose address may be another's by now. */
static bool share_bytes(const struct bth_spot *a, const struct bth_spot *b)
{
    return a->lease == b->lease && bth_ranges_overlap(a->whole, b->whole);
}

static enum berth_status check_apart(const struct bth_gate *output, const struct bth_gates *others,
                                     struct berth_error *error)
{
    for (size_t i = 0; i < others->count; i++)
        if (others->items[i].spot != output->spot &&
            share_bytes(others->items[i].spot, output->spot))
            return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "the buffers of \"%s\" and \"%s\" overlap",
                            others->items[i].port.name, output->port.name);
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

        if (!input->has_value && !input->room && !input->spot->external &&
            input->spot->range.size > 0)
            return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                            "the input \"%s\" has no value: write it before %s", input->port.name,
                            executor->donates ? "each run, since it is donated"
                            : executor->tenant
                                ? "a run, and again once another executor has used the workspace"
                                : "the first run");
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

enum berth_status bth_upload(struct berth_runtime *runtime, const struct bth_spot *spot,
                             const void *data, const char *name, struct berth_error *error)
{
    if (spot->range.size > 0)
        BTH_TRY(bth_context_write(&runtime->context, spot->range, data, name, error));
    bth_count_copy(runtime, spot, BERTH_EVENT_UPLOAD, name);
    return BERTH_OK;
}

enum berth_status bth_download(struct berth_runtime *runtime, const struct bth_spot *spot,
                               void *data, const char *name, struct berth_error *error)
{
    if (spot->range.size > 0)
        BTH_TRY(bth_context_read(&runtime->context, spot->range, data, name, error));
    bth_count_copy(runtime, spot, BERTH_EVENT_DOWNLOAD, name);
    return BERTH_OK;
}

struct bth_walk bth_corner_walk(const struct berth_type *corner, const struct berth_type *room)
{
    struct bth_walk walk = {0};

    for (size_t i = 0; i < corner->rank; i++)
        bth_walk_add(&walk, (struct bth_loop){corner->dims[i],
                                              {bth_type_span(room, i + 1, room->rank),
                                               bth_type_span(corner, i + 1, corner->rank)}});
    return walk;
}

/* One of `from` and `to` is NULL. A fed tensor has gaps between its rows on the device. */
static enum berth_status copy(struct berth_runtime *runtime, const struct bth_gate *gate,
                              const char *from, char *to, struct berth_error *error)
{
    const struct berth_port *port = &gate->port;
    const uint64_t element = bth_dtype_size(port->type.dtype);
    struct bth_walk rows = bth_corner_walk(&port->type, gate->room ? gate->room : &port->type);
    struct bth_spot row = *gate->spot;

    row.range.size = element;
    if (rows.rank > 0 && rows.loops[rows.rank - 1].strides[0] == 1)
        row.range.size *= (uint64_t)bth_walk_pop(&rows).count;
    for (uint64_t at = 0; at < port->size; at += row.range.size) {
        const int64_t first = bth_walk_offset(&rows, 0, (int64_t)(at / row.range.size));

        row.range.offset = gate->spot->range.offset + (uint64_t)first * element;
        BTH_TRY(to ? bth_download(runtime, &row, to + at, port->name, error)
                   : bth_upload(runtime, &row, from + at, port->name, error));
    }
    return BERTH_OK;
}

static enum berth_status find_for_copy(const struct bth_gates *gates, const char *name,
                                       const void *data, uint64_t size, struct bth_gate **out_gate,
                                       struct berth_error *error)
{
    if (!name || (!data && size > 0))
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "a copy requires a name and data");
    *out_gate = bth_find_gate(gates, name);
    if (!*out_gate)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT, "the graph has no %s \"%s\"", gates->noun, name);
    if (size != (*out_gate)->port.size)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the %s \"%s\" has %" PRIu64 " bytes, not %" PRIu64, gates->noun, name,
                        (*out_gate)->port.size, size);
    return check_bound(*out_gate, error);
}

static enum berth_status write_gate(struct berth_executor *executor, const struct bth_gates *gates,
                                    const char *name, const void *data, uint64_t size,
                                    struct berth_error *error)
{
    struct bth_gate *gate = NULL;

    BTH_TRY(find_for_copy(gates, name, data, size, &gate, error));
    if (gate->port.fixed && size > 0 && memcmp(gate->port.fixed, data, size) != 0)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the values of \"%s\" decide a shape, and the graph was read for others",
                        name);
    const struct bth_spot *spot = gate->spot;
    if (spot->lease)
        BTH_TRY(bth_occupy_workspace(executor, error));
    const bool donated =
        executor->donates && gates == &executor->inputs && !spot->external && !gate->room;
    for (size_t i = 0; i < executor->outputs.count; i++) {
        struct bth_gate *output = &executor->outputs.items[i];

        if ((donated && !output->room) || share_bytes(output->spot, spot))
            output->has_value = false;
    }
    BTH_TRY(copy(executor->runtime, gate, data, NULL, error));
    gate->has_value = true;
    return BERTH_OK;
}

static enum berth_status read_gate(struct berth_executor *executor, const struct bth_gates *gates,
                                   const char *name, void *data, uint64_t size,
                                   struct berth_error *error)
{
    struct bth_gate *gate = NULL;

    BTH_TRY(find_for_copy(gates, name, data, size, &gate, error));
    if (!gate->has_value && !gate->spot->external)
        return BTH_FAIL(error, BERTH_BAD_ARGUMENT,
                        "the output \"%s\" has no value: read it after a run, and before its bytes "
                        "are written again",
                        name);
    if (gate->spot->owner == BERTH_OWNER_WEIGHTS)
        BTH_TRY(bth_borrow_weights(executor, error));
    const enum berth_status status = copy(executor->runtime, gate, NULL, data, error);
    bth_return_weights(executor, true);
    return status;
}

enum berth_status berth_executor_write_input(struct berth_executor *executor, const char *name,
                                             const void *data, uint64_t size,
                                             struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    BTH_TRY(bth_check_settled(executor, error));
    executor = executor->active;
    return write_gate(executor, &executor->inputs, name, data, size, error);
}

enum berth_status berth_executor_read_output(struct berth_executor *executor, const char *name,
                                             void *data, uint64_t size, struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    BTH_TRY(bth_check_settled(executor, error));
    executor = executor->active;
    return read_gate(executor, &executor->outputs, name, data, size, error);
}

enum berth_status berth_executor_write_state(struct berth_executor *executor, const char *name,
                                             const void *data, uint64_t size,
                                             struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    BTH_TRY(bth_check_settled(executor, error));
    executor = executor->active;
    return write_gate(executor, &executor->states, name, data, size, error);
}

enum berth_status berth_executor_read_state(struct berth_executor *executor, const char *name,
                                            void *data, uint64_t size, struct berth_error *error)
{
    BTH_REQUIRE(executor, error);
    BTH_TRY(bth_check_settled(executor, error));
    executor = executor->active;
    return read_gate(executor, &executor->states, name, data, size, error);
}
