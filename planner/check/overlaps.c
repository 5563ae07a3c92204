/* Sweeps over the steps with a search tree of the byte ranges that are in use: O(n log n). */
#include "planner/check/check.h"

#include <search.h>

/* A tensor, in the lists of those that start and end at a step and of its family's live ones. */
struct member {
    const struct berth_plan_tensor *tensor;
    struct member *next_to_start;
    struct member *next_to_end;
    struct member *next_live;
    struct member **link;         /* what points at it in the live list */
    struct member *live;          /* of a family's first tensor: the list */
    const struct member *largest; /* and the one of them that is in the tree */
};

struct sweep {
    struct bth_checker *checker;
    struct member *members;
    void *tree;
};

/* Ranges that overlap are equal. */
static int by_range(const void *left, const void *right)
{
    const struct berth_plan_tensor *a = ((const struct member *)left)->tensor;
    const struct berth_plan_tensor *b = ((const struct member *)right)->tensor;

    if (a->arena != b->arena)
        return BTH_COMPARE(a->arena, b->arena);
    return (a->offset >= b->offset + b->size) - (b->offset >= a->offset + a->size);
}

/* Makes `member`, which may be NULL, the one that stands for its family in the tree. */
static enum berth_status represent(struct sweep *s, struct member *family,
                                   const struct member *member, size_t step)
{
    const struct berth_plan *plan = s->checker->plan;

    if (family->largest)
        tdelete(family->largest, &s->tree, by_range);
    family->largest = member;
    if (!member)
        return BERTH_OK;
    const struct member *const *found = tsearch(member, &s->tree, by_range);
    if (!found)
        return BTH_NO_MEMORY(s->checker->error);
    if (*found == member)
        return BERTH_OK;

    const struct berth_plan_tensor *a = (*found)->tensor;
    const struct berth_plan_tensor *b = member->tensor;
    const uint64_t from = BTH_MAX(a->offset, b->offset);
    const uint64_t to = BTH_MIN(a->offset + a->size, b->offset + b->size);
    return BTH_INVALID(
        s->checker,
        "\"%s\" and \"%s\" overlap: both are live at step %zu (\"%s\"), and share %" PRIu64
        " byte%s, [%" PRIu64 ", %" PRIu64 ") of arena %zu",
        a->name, b->name, step, step < plan->info.step_count ? plan->steps[step].name : "",
        to - from, BTH_PLURAL(to - from), from, to, a->arena);
}

static struct member *family_of(const struct sweep *s, const struct member *member)
{
    return &s->members[s->checker->families[member - s->members]];
}

static enum berth_status start(struct sweep *s, struct member *member, size_t step)
{
    struct member *family = family_of(s, member);

    member->next_live = family->live;
    member->link = &family->live;
    if (family->live)
        family->live->link = &member->next_live;
    family->live = member;
    if (family->largest && family->largest->tensor->size > member->tensor->size)
        return BERTH_OK;
    return represent(s, family, member, step);
}

static enum berth_status end(struct sweep *s, struct member *member, size_t step)
{
    struct member *family = family_of(s, member);
    const struct member *heir = NULL;

    *member->link = member->next_live;
    if (member->next_live)
        member->next_live->link = member->link;
    if (family->largest != member)
        return BERTH_OK;
    for (const struct member *other = family->live;
         other && (!heir || heir->tensor->size < member->tensor->size); other = other->next_live)
        if (!heir || other->tensor->size > heir->tensor->size)
            heir = other;
    return represent(s, family, heir, step);
}

static enum berth_status sweep(struct sweep *s)
{
    struct bth_checker *c = s->checker;
    const size_t horizon = bth_plan_horizon(c->plan);
    struct member **starting = NULL;
    struct member **ending = NULL;

    BTH_NEW(s->members, &c->region, c->plan->info.tensor_count, c->error);
    BTH_NEW(starting, &c->region, horizon + 1, c->error);
    BTH_NEW(ending, &c->region, horizon + 1, c->error);
    for (size_t i = c->plan->info.tensor_count; i-- > 0;) {
        const struct berth_plan_tensor *tensor = &c->plan->tensors[i];

        if (tensor->size == 0 || tensor->arena == BERTH_NONE || tensor->external != BERTH_NONE)
            continue;
        s->members[i] = (struct member){.tensor = tensor,
                                        .next_to_start = starting[tensor->lower],
                                        .next_to_end = ending[tensor->upper]};
        starting[tensor->lower] = ending[tensor->upper] = &s->members[i];
    }
    for (size_t step = 0; step < horizon; step++) {
        for (struct member *member = ending[step]; member; member = member->next_to_end)
            BTH_TRY(end(s, member, step));
        for (struct member *member = starting[step]; member; member = member->next_to_start)
            BTH_TRY(start(s, member, step));
    }
    return BERTH_OK;
}

static void keep(void *member)
{
    (void)member;
}

enum berth_status bth_check_overlaps(struct bth_checker *checker)
{
    struct sweep s = {.checker = checker};
    const enum berth_status status = sweep(&s);

    tdestroy(s.tree, keep);
    return status;
}
