/* Each storage takes the place of its namesake in the bound. One that is no larger and lives no
 * longer cannot collide there, so this needs no search and cannot fail. Only a graph that is built
 * differently under these dims is packed anew, within the same arenas. */
#include "planner/plan/within.h"

#include "planner/pack/arenas.h"

/* Of a storage and all that lies in it. */
struct stay {
    size_t lower;
    size_t upper;
};

/* Of one of the bound's tensors. */
struct room {
    size_t storage;
    struct stay stay;
    size_t taken_until; /* the step from which it is free for the next storage */
};

struct placer {
    struct berth_plan *plan;
    const size_t *storage_of;
    const struct berth_plan *bound;
    struct stay *stays;
    struct room *rooms;
    struct bth_region *region;
    struct berth_error *error;
};

static void extend(struct stay *stay, const struct berth_plan_tensor *tensor)
{
    if (tensor->size == 0)
        return;
    stay->lower = stay->upper == 0 ? tensor->lower : BTH_MIN(stay->lower, tensor->lower);
    stay->upper = BTH_MAX(stay->upper, tensor->upper);
}

static enum berth_status find_stays(struct placer *p)
{
    BTH_NEW(p->stays, p->region, p->plan->info.tensor_count, p->error);
    BTH_NEW(p->rooms, p->region, p->bound->info.tensor_count, p->error);
    for (size_t i = 0; i < p->plan->info.tensor_count; i++)
        extend(&p->stays[p->storage_of[i]], &p->plan->tensors[i]);
    for (size_t i = 0; i < p->bound->info.tensor_count; i++) {
        const size_t of = p->bound->tensors[i].alias_of;

        p->rooms[i].storage = of == BERTH_NONE ? i : p->rooms[of].storage;
        extend(&p->rooms[p->rooms[i].storage].stay, &p->bound->tensors[i]);
    }
    return BERTH_OK;
}

static bool lasts(const struct berth_plan_tensor *storage)
{
    return storage->kind == BERTH_TENSOR_WEIGHT || storage->kind == BERTH_TENSOR_STATE;
}

static bool needs_place(const struct placer *p, size_t index)
{
    const struct berth_plan_tensor *tensor = &p->plan->tensors[index];

    return p->storage_of[index] == index && tensor->size > 0 && tensor->external == BERTH_NONE;
}

static bool take(const struct placer *p, size_t index, size_t found)
{
    struct berth_plan_tensor *tensor = &p->plan->tensors[index];
    const struct stay *stay = &p->stays[index];

    if (found == BERTH_NONE)
        return false;
    struct room *room = &p->rooms[p->rooms[found].storage];
    const struct berth_plan_tensor *place = &p->bound->tensors[p->rooms[found].storage];
    if (place->arena == BERTH_NONE || tensor->size > place->size ||
        stay->lower < room->taken_until)
        return false;
    if (lasts(tensor) || lasts(place)
            ? tensor->kind != place->kind
            : stay->lower < room->stay.lower || stay->upper > room->stay.upper)
        return false;
    tensor->arena = place->arena;
    tensor->offset = place->offset;
    room->taken_until = lasts(tensor) ? SIZE_MAX : stay->upper;
    return true;
}

static enum berth_status outgrown(const struct placer *p, size_t index)
{
    const struct berth_plan_tensor *tensor = &p->plan->tensors[index];
    const struct berth_plan_tensor *namesake =
        berth_plan_tensor(p->bound, berth_plan_find_tensor(p->bound, tensor->name));

    bth_error_set(p->error, BERTH_DOES_NOT_FIT,
                  "it does not fit the bound: \"%s\" needs %" PRIu64 " bytes", tensor->name,
                  tensor->size);
    if (!namesake)
        bth_error_append(p->error, ", but has no place there");
    else if (namesake->size < tensor->size)
        bth_error_append(p->error, ", but has %" PRIu64 " there", namesake->size);
    else
        bth_error_append(p->error, " of its own, which it shares with others there; a bound that "
                                   "is planned with no aliases serves");
    return BERTH_DOES_NOT_FIT;
}

/* A weight with no namesake takes the smallest place that no other has. */
static enum berth_status take_spare(const struct placer *p, size_t index)
{
    const struct berth_plan_tensor *tensor = &p->plan->tensors[index];
    const struct berth_plan_tensor *places = p->bound->tensors;
    size_t best = BERTH_NONE;

    for (size_t i = 0; tensor->kind == BERTH_TENSOR_WEIGHT && i < p->bound->info.tensor_count; i++)
        if (places[i].kind == tensor->kind && p->rooms[i].storage == i &&
            p->rooms[i].taken_until == 0 && places[i].size >= tensor->size &&
            (best == BERTH_NONE || places[i].size < places[best].size))
            best = i;
    return take(p, index, best) ? BERTH_OK : outgrown(p, index);
}

/* `misfit` is the storage that is blamed if they do not fit. */
static enum berth_status pack_anew(const struct placer *p, size_t misfit)
{
    const struct berth_plan *bound = p->bound;
    struct berth_plan *plan = p->plan;
    struct bth_limits limits = {.threads = 1};
    struct berth_lifetime *buffers = NULL;
    struct bth_arenas packing;
    size_t *owners = NULL;
    size_t count = 0;
    bool overflow = false;
    const uint64_t largest = bound->info.arena_count > 0 ? bound->arenas[0].size : 0;

    BTH_NEW(buffers, p->region, plan->info.tensor_count, p->error);
    BTH_NEW(owners, p->region, plan->info.tensor_count, p->error);
    for (size_t i = 0; i < plan->info.tensor_count; i++) {
        if (!needs_place(p, i) || lasts(&plan->tensors[i]))
            continue;
        const uint64_t size = bth_size_round(plan->tensors[i].size, plan->info.alignment, &overflow);
        if (overflow || size > largest)
            return outgrown(p, i);
        owners[count] = i;
        buffers[count++] = (struct berth_lifetime){.lower = (int64_t)p->stays[i].lower,
                                                   .upper = (int64_t)p->stays[i].upper,
                                                   .size = size,
                                                   .alignment = 1};
    }
    BTH_TRY(bth_limits_set(&limits, 0, p->error));
    BTH_TRY(bth_pack_arenas(buffers, count, largest, &limits, p->region, &packing, p->error));
    for (size_t i = 0; i < packing.count; i++)
        if (i >= bound->info.arena_count || bound->arenas[i].owner != BERTH_OWNER_ACTIVATIONS ||
            packing.heights[i] > bound->arenas[i].size)
            return outgrown(p, misfit);
    for (size_t i = 0; i < count; i++) {
        plan->tensors[owners[i]].arena = packing.arenas[i];
        plan->tensors[owners[i]].offset = packing.offsets[i];
    }
    return BERTH_OK;
}

enum berth_status bth_place_within(struct berth_plan *plan, const size_t *storage_of,
                                   const struct berth_plan *bound, struct bth_region *region,
                                   struct berth_error *error)
{
    struct placer p = {plan, storage_of, bound, .region = region, .error = error};
    struct berth_plan_tensor *tensors = plan->tensors;
    size_t misfit = BERTH_NONE;

    BTH_TRY(find_stays(&p));
    for (size_t i = 0; i < plan->info.tensor_count; i++)
        if (needs_place(&p, i) && !take(&p, i, berth_plan_find_tensor(bound, tensors[i].name)) &&
            !lasts(&tensors[i]))
            misfit = BTH_MIN(misfit, i);
    for (size_t i = 0; i < plan->info.tensor_count; i++)
        if (needs_place(&p, i) && lasts(&tensors[i]) && tensors[i].arena == BERTH_NONE)
            BTH_TRY(take_spare(&p, i));
    if (misfit != BERTH_NONE)
        BTH_TRY(pack_anew(&p, misfit));
    for (size_t i = 0; i < plan->info.tensor_count; i++) {
        if (storage_of[i] != i && tensors[i].size > 0 && tensors[i].external == BERTH_NONE) {
            tensors[i].arena = tensors[storage_of[i]].arena;
            tensors[i].offset += tensors[storage_of[i]].offset;
        }
    }
    return BERTH_OK;
}
