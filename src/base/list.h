/* list.h: an intrusive doubly linked list. Unlike with GQueue, a member can leave without knowing
 * which list holds it, which is how anything that waits is cancelled. */
#pragma once

#include "base/assert.h"

#include <stdbool.h>
#include <stddef.h>

/* The `type` whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* A zeroed link is in no list. */
struct link {
    struct link *next;
    struct link *previous;
};

/* Needs list_init, and must not be copied or moved after it. */
struct list {
    struct link ends;
};

/* The body must not remove `item`. */
#define LIST_FOR_EACH(item, list)                                                                  \
    for (struct link * (item) = (list)->ends.next; (item) != &(list)->ends; (item) = (item)->next)

/* The same, with `item` as the `type` whose `member` is in the list. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them */
#define LIST_FOR_EACH_OF(type, member, item, list)                                                 \
    for (type * (item) = list_owner((list), (list)->ends.next, offsetof(type, member));            \
         (item) != NULL; (item) = list_owner((list), (item)->member.next, offsetof(type, member)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* What holds `link` at `offset`, or NULL at the end of the list. */
static inline void *list_owner(const struct list *list, struct link *link, size_t offset)
{
    return link != &list->ends ? (char *)link - offset : NULL;
}

static inline void list_init(struct list *list)
{
    list->ends = (struct link){&list->ends, &list->ends};
}

static inline bool list_is_empty(const struct list *list)
{
    return list->ends.next == &list->ends;
}

static inline bool link_is_listed(const struct link *link)
{
    return link->next != NULL;
}

/* NULL if the list is empty. */
static inline struct link *list_first(const struct list *list)
{
    return list_is_empty(list) ? NULL : list->ends.next;
}

static inline void list_append(struct list *list, struct link *link)
{
    ASSERT(!link_is_listed(link));
    *link = (struct link){.next = &list->ends, .previous = list->ends.previous};
    link->previous->next = link;
    list->ends.previous = link;
}

/* Accepts a link that is in no list. */
static inline void link_remove(struct link *link)
{
    if (!link_is_listed(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){0};
}

/* Removes and returns the first link, or NULL. */
static inline struct link *list_pop(struct list *list)
{
    struct link *first = list_first(list);
    if (first != NULL) {
        list->ends.next = first->next;
        first->next->previous = &list->ends;
        *first = (struct link){0};
    }
    return first;
}

/* Moves every link of `from` to the end of `list`. */
static inline void list_append_all(struct list *list, struct list *from)
{
    for (struct link *link; (link = list_pop(from)) != NULL;)
        list_append(list, link);
}
