/* Intrusive, circular, doubly linked lists. A list's head is a link too. */
#ifndef BTH_BASE_LIST_H
#define BTH_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct bth_link {
    struct bth_link *next;
    struct bth_link *previous;
};

/* The struct of which `pointer` is the field `member`. */
#define BTH_OUTER(pointer, type, member)                                                           \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define BTH_EACH(link, list)                                                                       \
    for (struct bth_link * (link) = (list)->next; (link) != (list); (link) = (link)->next)

/* Makes an empty list, or a link that is in none. */
static inline void bth_list_init(struct bth_link *link)
{
    link->next = link->previous = link;
}

static inline bool bth_list_is_empty(const struct bth_link *list)
{
    return list->next == list;
}

/* Before a list's head is its end. */
static inline void bth_list_insert(struct bth_link *before, struct bth_link *link)
{
    *link = (struct bth_link){before, before->previous};
    before->previous->next = link;
    before->previous = link;
}

/* The link may be in no list. */
static inline void bth_list_remove(struct bth_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    bth_list_init(link);
}

/* Removes the first link, and returns it; or NULL. */
static inline struct bth_link *bth_list_pop(struct bth_link *list)
{
    struct bth_link *first = list->next;

    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    bth_list_init(first);
    return first;
}

/* Moves the links of `from`, from `first` on, to the end of `to`. */
static inline void bth_list_splice(struct bth_link *to, struct bth_link *from,
                                   struct bth_link *first)
{
    struct bth_link *last = from->previous;

    if (first == from)
        return;
    first->previous->next = from;
    from->previous = first->previous;
    first->previous = to->previous;
    to->previous->next = first;
    last->next = to;
    to->previous = last;
}

#endif
