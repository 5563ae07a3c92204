/* Operators that take each result from a computed position: copies, Pad and Resize. */
#include "runtime/exec/lowerers.h"

#define RESIZE_CHUNK 1024

/* Whether the plan has put every element where the move would. */
static bool is_in_place(const struct bth_lowering *l, const struct bth_move *move)
{
    const struct bth_tensor *x = l->node->inputs[move->input];
    const struct berth_plan_tensor *from =
        berth_plan_tensor(l->setup->plan, bth_planned(l->setup, x));
    const struct berth_plan_tensor *to =
        berth_plan_tensor(l->setup->plan, bth_planned(l->setup, l->node->outputs[move->output]));
    const uint64_t size = bth_dtype_size(x->type.dtype);

    for (size_t i = 0; i < move->walk.rank; i++)
        if (move->walk.loops[i].strides[0] != move->walk.loops[i].strides[1])
            return false;
    return from->external == to->external && from->arena == to->arena &&
           from->offset + (uint64_t)move->from * size == to->offset + (uint64_t)move->to * size;
}

static enum berth_status lower_move(const struct bth_lowering *l, const struct bth_move *move)
{
    const struct bth_tensor *y = l->node->outputs[move->output];
    struct bth_kernel_call call = {
        "move",
        {bth_source_move},
        .chunk = BTH_COPY_CHUNK,
        .outer = move->walk,
        .tensors = {{y, 1, move->to}, {l->node->inputs[move->input], 0, move->from}},
        .tensor_count = 2};
    const struct bth_nest nest = bth_take_nest(&call.outer);

    if (bth_walk_count(&move->walk) == 0 || is_in_place(l, move))
        return BERTH_OK;
    bth_define_bits(&call, y->type.dtype);
    bth_define_rank(l, &call, "nest", nest.rank);
    call.work = bth_nest_count(&nest);
    call.values[0] = BTH_VALUE(nest);
    return bth_call_kernel(l, &call, 1);
}

enum berth_status bth_lower_moves(const struct bth_lowering *l)
{
    const struct bth_moves *moves = l->node->params;

    for (size_t i = 0; i < moves->count; i++)
        BTH_TRY(lower_move(l, &moves->items[i]));
    return BERTH_OK;
}

/* A view costs nothing, unless the plan has put it apart from what it views. */
enum berth_status bth_lower_view(const struct bth_lowering *l)
{
    struct bth_move move = {0};

    bth_walk_add(&move.walk, (struct bth_loop){bth_type_count(&l->node->outputs[0]->type), {1, 1}});
    return lower_move(l, &move);
}

struct bth_kernel_call bth_call_over_result(const struct bth_lowering *l, const char *name,
                                            const char *file, size_t operands)
{
    const struct bth_tensor *y = l->node->outputs[0];
    struct bth_kernel_call call = {name,
                                   {file},
                                   .work = bth_type_count(&y->type),
                                   .chunk = BTH_COPY_CHUNK,
                                   .tensors = {{y}},
                                   .tensor_count = 1 + operands};

    for (size_t i = 0; i < operands; i++)
        call.tensors[1 + i].tensor = l->node->inputs[i];
    return call;
}

static struct bth_axes_map map_axes(const struct bth_lowering *l, struct bth_kernel_call *call)
{
    const struct berth_type *x = &l->node->inputs[0]->type;
    struct bth_axes_map map = {BTH_MAX(x->rank, 1), .in = {1}, .out = {1}, .kept = {1},
                               .scales = {1}};

    for (size_t i = 0; i < x->rank; i++) {
        map.in[i] = x->dims[x->rank - 1 - i];
        map.out[i] = l->node->outputs[0]->type.dims[x->rank - 1 - i];
    }
    bth_define_rank(l, call, "nest", map.rank);
    return map;
}

enum berth_status bth_lower_pad(const struct bth_lowering *l)
{
    const struct bth_pad *pad = l->node->params;
    const struct berth_type *x = &l->node->inputs[0]->type;
    const cl_long has_value = l->node->inputs[1] != NULL;
    struct bth_kernel_call call = bth_call_over_result(l, "pad", bth_source_pad, 2);
    struct bth_axes_map map = map_axes(l, &call);

    for (size_t i = 0, axis = x->rank; axis-- > 0; i++) {
        map.before[i] = pad->begin[axis];
        map.kept[i] = map.in[i] + BTH_MIN(pad->begin[axis], 0) + BTH_MIN(pad->end[axis], 0);
    }
    bth_define_bits(&call, x->dtype);
    bth_define(&call, "MODE", "%u", pad->mode);
    call.values[0] = BTH_VALUE(has_value);
    call.values[1] = BTH_VALUE(map);
    return bth_call_kernel(l, &call, 1);
}

enum berth_status bth_lower_resize(const struct bth_lowering *l)
{
    const struct bth_resize *resize = l->node->params;
    const struct berth_type *x = &l->node->inputs[0]->type;
    const cl_long exclude_outside = resize->exclude_outside;
    struct bth_kernel_call call = bth_call_over_result(l, "resize", bth_source_resize, 1);
    struct bth_axes_map map = map_axes(l, &call);

    if (bth_type_count(x) == 0)
        return BTH_BAD(l->error, "an empty tensor cannot be resized to one that is not");
    for (size_t i = 0; i < x->rank; i++)
        map.scales[i] = resize->scales[x->rank - 1 - i];
    bth_define_type(&call, "Y", x->dtype);
    bth_define(&call, "REAL", "%s", x->dtype == BERTH_F64 ? "double" : "float");
    bth_define(&call, "IS_INTEGER", "%d", bth_dtype_is(x->dtype, BTH_INTEGER));
    bth_define(&call, "TAPS", "%d", 1 << resize->mode);
    bth_define(&call, "GRID", "%u", resize->grid);
    bth_define(&call, "ROUNDING", "%u", resize->rounding);
    call.chunk = RESIZE_CHUNK;
    call.values[0] = BTH_VALUE(map);
    call.values[1] = BTH_VALUE(resize->cubic_a);
    call.values[2] = BTH_VALUE(exclude_outside);
    return bth_call_kernel(l, &call, 1);
}
