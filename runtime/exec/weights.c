/* Uploads weights, packed for their kernels, and the first values of states. The host holds one
 * of them at a time. Packing adds no padding, so a plan does not depend on it. */
#include "runtime/exec/lower.h"

#include "planner/graph/stand_in.h"

#include <string.h>

/* Folded views of a weight lie at its place. */
static size_t storage_of(const struct bth_setup *setup, size_t tensor)
{
    while (berth_plan_tensor(setup->plan, tensor)->alias_of != BERTH_NONE)
        tensor = berth_plan_tensor(setup->plan, tensor)->alias_of;
    return tensor;
}

/* A weight is packed only if all that read it want it the same way. */
static void vote(const struct bth_setup *setup, bool *voted, size_t tensor,
                 struct bth_weight_layout wanted)
{
    if (berth_plan_tensor(setup->plan, tensor)->kind != BERTH_TENSOR_WEIGHT)
        return;
    const size_t storage = storage_of(setup, tensor);
    struct bth_weight_layout *layout = &setup->layouts[storage];
    *layout = !voted[storage] || memcmp(layout, &wanted, sizeof wanted) == 0
                  ? wanted
                  : (struct bth_weight_layout){0};
    voted[storage] = true;
}

/* Only a whole weight, in its own order, can be packed. */
static struct bth_weight_layout wanted_by(const struct bth_setup *setup, size_t step, size_t tensor)
{
    const struct berth_plan_tensor *planned = berth_plan_tensor(setup->plan, tensor);

    if (planned->kind != BERTH_TENSOR_WEIGHT || planned->strides ||
        planned->size != berth_plan_tensor(setup->plan, storage_of(setup, tensor))->size)
        return (struct bth_weight_layout){0};
    return bth_wanted_layout(setup->device, bth_step_node(setup, step),
                             bth_original(setup, tensor));
}

enum berth_status bth_choose_layouts(struct bth_setup *setup)
{
    const struct berth_plan_info *info = berth_plan_info(setup->plan);
    const struct bth_weight_layout plain = {0};
    bool *voted = NULL;

    BTH_NEW(setup->layouts, &setup->region, info->tensor_count, setup->error);
    BTH_NEW(voted, &setup->region, info->tensor_count, setup->error);
    for (size_t i = 0; i < info->step_count; i++) {
        const struct berth_plan_step *step = berth_plan_step(setup->plan, i);

        for (size_t slot = 0; slot < step->input_count; slot++)
            vote(setup, voted, step->inputs[slot], wanted_by(setup, i, step->inputs[slot]));
    }
    for (size_t i = 0; i < info->tensor_count; i++)
        if (berth_plan_tensor(setup->plan, i)->is_output)
            vote(setup, voted, i, plain);
    for (size_t i = 0; i < info->tensor_count; i++)
        if (berth_plan_tensor(setup->plan, i)->kind == BERTH_TENSOR_WEIGHT)
            setup->layouts[i] = setup->layouts[storage_of(setup, i)];
    return BERTH_OK;
}

static void pack(const struct bth_weight_layout *layout, const struct berth_type *type,
                 const char *from, char *to)
{
    const size_t size = bth_dtype_size(type->dtype);
    const int64_t depth = layout->taps * layout->channels;

    for (int64_t matrix = 0; matrix < bth_type_count(type); matrix += layout->lanes * depth) {
        for (int64_t lane = 0; lane < layout->lanes; lane += layout->block) {
            const int64_t width = BTH_MIN(layout->block, layout->lanes - lane);
            struct bth_walk walk = {0};

            /* Rows along the channels are the longest. */
            bth_walk_add(&walk, (struct bth_loop){layout->taps, {1, layout->channels * width}});
            bth_walk_add(&walk, (struct bth_loop){width, {layout->lane_stride, 1}});
            bth_walk_add(&walk,
                         (struct bth_loop){layout->channels, {layout->channel_stride, width}});
            bth_walk_copy(&walk, size, from + (size_t)(matrix + lane * layout->lane_stride) * size,
                          to + (size_t)(matrix + lane * depth) * size);
        }
    }
}

bool bth_is_stored_weight(const struct berth_plan *plan, size_t tensor)
{
    const struct berth_plan_tensor *planned = berth_plan_tensor(plan, tensor);

    return planned->kind == BERTH_TENSOR_WEIGHT && planned->size > 0 &&
           planned->alias_of == BERTH_NONE;
}

enum berth_status bth_weight_bytes(struct bth_folder *folder, const struct bth_tensor *tensor,
                                   const struct bth_weight_layout *layout, const void **out_data,
                                   struct berth_error *error)
{
    const enum berth_status status = bth_folder_value(folder, tensor, out_data, error);
    char *packed = NULL;

    if (status != BERTH_OK && folder->met_missing)
        bth_error_append(error,
                         "; to run without it, ask for random weights, as with --random-weights");
    if (status != BERTH_OK || !layout->block)
        return status;
    BTH_NEW(packed, &folder->region, tensor->size, error);
    pack(layout, &tensor->type, *out_data, packed);
    *out_data = packed;
    return BERTH_OK;
}

static enum berth_status upload(const struct bth_setup *setup, struct bth_folder *folder,
                                size_t index)
{
    const struct bth_tensor *tensor = bth_original(setup, index);
    const void *data = NULL;

    BTH_TRY(bth_weight_bytes(folder, tensor, &setup->layouts[index], &data, setup->error));
    BTH_TRY(bth_blame_tensor(setup->graph, tensor,
                             bth_upload(setup->executor->runtime, &setup->executor->spots[index],
                                        data, tensor->name, setup->error),
                             setup->error));
    bth_folder_forget(folder);
    return BERTH_OK;
}

/* Zeros need no copy from the host. */
static enum berth_status start_state(const struct bth_setup *setup, struct bth_folder *folder,
                                     size_t index)
{
    const struct bth_context *context = &setup->executor->runtime->context;

    if (bth_original(setup, index)->source.kind != BTH_SOURCE_ZEROS)
        return upload(setup, folder, index);
    BTH_CL(bth_context_order(context), "clear a state", setup->error);
    BTH_CL(
        bth_enqueue_zeros(context->cl, context->queue, setup->executor->spots[index].range, NULL),
        "clear a state", setup->error);
    return BERTH_OK;
}

static enum berth_status upload_all(struct bth_setup *setup, struct bth_folder *folder)
{
    if (setup->options.flags & BERTH_EXECUTOR_RANDOM_WEIGHTS)
        BTH_TRY(bth_choose_stand_ins(folder, setup->options.seed, &setup->region, setup->error));
    setup->stand_ins = folder->stand_ins;
    for (size_t i = 0; i < berth_plan_info(setup->plan)->tensor_count; i++) {
        const struct berth_plan_tensor *tensor = berth_plan_tensor(setup->plan, i);

        if (bth_is_stored_weight(setup->plan, i))
            BTH_TRY(upload(setup, folder, i));
        else if (tensor->kind == BERTH_TENSOR_STATE && tensor->size > 0 &&
                 !bth_original(setup, i)->producer)
            BTH_TRY(start_state(setup, folder, i));
    }
    return BERTH_OK;
}

enum berth_status bth_upload_weights(struct bth_setup *setup)
{
    struct bth_folder folder = {.graph = setup->graph};
    const enum berth_status status = upload_all(setup, &folder);

    bth_folder_free(&folder);
    return status;
}
