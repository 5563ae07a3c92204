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

static enum berth_status choose_layouts(struct bth_setup *setup)
{
    const struct berth_plan_info *info = berth_plan_info(setup->plan);
    const struct bth_weight_layout plain = {0};
    bool *voted = NULL;

    BTH_NEW(setup->layouts, &setup->region, info->tensor_count, setup->error);
    BTH_NEW(voted, &setup->region, info->tensor_count, setup->error);
    for (size_t i = 0; i < info->step_count; i++) {
        const struct berth_plan_step *step = berth_plan_step(setup->plan, i);

        for (size_t slot = 0; slot < step->input_count; slot++)
            vote(setup, voted, step->inputs[slot],
                 slot == 1 ? bth_wanted_layout(setup->device, bth_step_node(setup, i)) : plain);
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

static enum berth_status upload(const struct bth_setup *setup, struct bth_folder *folder,
                                size_t index)
{
    struct berth_runtime *runtime = setup->executor->runtime;
    const struct bth_spot *spot = &setup->executor->spots[index];
    const struct bth_tensor *tensor = bth_original(setup, index);
    const void *data = NULL;

    BTH_TRY(bth_folder_value(folder, tensor, &data, setup->error));
    if (setup->layouts[index].block) {
        char *packed = NULL;

        BTH_NEW(packed, &folder->region, tensor->size, setup->error);
        pack(&setup->layouts[index], &tensor->type, data, packed);
        data = packed;
    }
    BTH_TRY(bth_blame_tensor(setup->graph, tensor,
                             bth_context_write(&runtime->context, spot->range, data, setup->error),
                             setup->error));
    bth_count_copy(runtime, spot, BERTH_EVENT_UPLOAD, tensor->name);
    bth_folder_forget(folder);
    return BERTH_OK;
}

static enum berth_status upload_all(struct bth_setup *setup, struct bth_folder *folder)
{
    if (setup->options.flags & BERTH_EXECUTOR_RANDOM_WEIGHTS)
        BTH_TRY(bth_choose_stand_ins(folder, setup->options.seed, &setup->region, setup->error));
    for (size_t i = 0; i < berth_plan_info(setup->plan)->tensor_count; i++) {
        const struct berth_plan_tensor *tensor = berth_plan_tensor(setup->plan, i);
        const bool first_state =
            tensor->kind == BERTH_TENSOR_STATE && !bth_original(setup, i)->producer;

        if (tensor->size > 0 && (first_state || (tensor->kind == BERTH_TENSOR_WEIGHT &&
                                                 tensor->alias_of == BERTH_NONE)))
            BTH_TRY(upload(setup, folder, i));
    }
    return BERTH_OK;
}

enum berth_status bth_upload_weights(struct bth_setup *setup)
{
    struct bth_folder folder = {.graph = setup->graph};

    BTH_TRY(choose_layouts(setup));
    const enum berth_status status = upload_all(setup, &folder);
    if (folder.met_missing)
        bth_error_append(setup->error,
                         "; to run without it, ask for random weights, as with --random-weights");
    bth_folder_free(&folder);
    return status;
}
