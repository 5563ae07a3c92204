#include "planner/pack/contacts.h"

#include "base/checked.h"
#include "base/random.h"

#include <math.h>

/* False if the two never meet. */
static bool find_contact(const struct bth_problem *p, const struct bth_item *a, uint32_t other,
                         struct bth_contact *out_contact)
{
    const struct bth_item *b = &p->items[other];
    const struct bth_piece *mine = &p->pieces[a->first_piece];
    const struct bth_piece *theirs = &p->pieces[b->first_piece];

    if (a == b || a->end <= b->first || b->end <= a->first)
        return false;
    *out_contact = (struct bth_contact){other, INT64_MIN, INT64_MIN};
    for (const struct bth_piece *x = mine; x < mine + a->piece_count; x++) {
        for (const struct bth_piece *y = theirs; y < theirs + b->piece_count; y++) {
            if (bth_pieces_meet(x, y)) {
                out_contact->up = BTH_MAX(out_contact->up, (int64_t)x->high - (int64_t)y->low);
                out_contact->down = BTH_MAX(out_contact->down, (int64_t)y->high - (int64_t)x->low);
            }
        }
    }
    return out_contact->up != INT64_MIN;
}

static bool are_twins(const struct bth_problem *p, const struct bth_item *a,
                      const struct bth_item *b)
{
    return a->first == b->first && a->end == b->end && a->size == b->size &&
           a->alignment == b->alignment && bth_item_is_plain(p, a) && bth_item_is_plain(p, b);
}

static uint32_t list_contacts(const struct bth_contacts *c, const struct bth_item *item,
                              uint32_t count)
{
    const struct bth_problem *p = c->problem;

    for (int pinned = 1; pinned >= 0; pinned--)
        for (uint32_t j = 0; j < p->item_count && p->items[j].first < item->end; j++)
            if ((p->items[j].pin != BTH_UNPLACED) == pinned)
                count += find_contact(p, item, j, &c->all[count]);
    return count;
}

enum berth_status bth_contacts_create(const struct bth_problem *problem, struct bth_region *region,
                                      struct bth_contacts *out_contacts, struct berth_error *error)
{
    const struct bth_problem *p = problem;
    struct bth_contacts *c = out_contacts;
    size_t most = 1;

    *c = (struct bth_contacts){p};
    for (uint32_t i = 0; i < p->item_count; i++)
        for (uint32_t j = i + 1; j < p->item_count && p->items[j].first < p->items[i].end; j++)
            most += 2;
    BTH_NEW(c->all, region, most, error);
    BTH_NEW(c->first, region, (size_t)p->item_count + 1, error);
    BTH_NEW(c->twin, region, p->item_count, error);
    BTH_NEW(c->most_padding, region, p->section_count, error);
    BTH_NEW(c->log_durations, region, p->item_count, error);
    BTH_NEW(c->log_sizes, region, p->item_count, error);
    for (uint32_t i = 0; i < p->item_count; i++) {
        c->log_durations[i] = log((double)bth_item_steps(&p->items[i]));
        c->log_sizes[i] = log((double)p->items[i].size);
        c->first[i + 1] = list_contacts(c, &p->items[i], c->first[i]);
        c->twin[i] = i > 0 && are_twins(p, &p->items[i - 1], &p->items[i]) ? c->twin[i - 1] : i;
    }
    for (const struct bth_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++) {
        const uint64_t padding = bth_padded_bytes(p, piece) - (piece->high - piece->low);

        for (uint32_t s = piece->first; padding > 0 && s < piece->end; s++)
            c->most_padding[s] = BTH_MAX(c->most_padding[s], padding);
    }
    return BERTH_OK;
}

void bth_draw_priorities(const struct bth_contacts *contacts, double size_share, double noise,
                         uint64_t *seed, double *out_priorities)
{
    for (uint32_t i = 0; i < contacts->problem->item_count; i++)
        out_priorities[i] = contacts->log_durations[i] + size_share * contacts->log_sizes[i] +
                            noise * bth_random_unit(seed);
}

uint64_t bth_luby(uint64_t index)
{
    while ((index & (index + 1)) != 0)
        index -= (UINT64_MAX >> __builtin_clzll(index)) / 2;
    return (index + 1) / 2;
}
