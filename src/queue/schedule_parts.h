/* schedule_parts.h: what schedule.c shares with schedule_items.c, which saves and restores it. */
#pragma once

#include "base/heap.h"
#include "queue/id_index.h"
#include "queue/schedule.h"
#include "queue/schedule_page.h"

/* It is never empty between calls. */
struct page {
    uint64_t number; /* first, so that a page and a bare number are both keys of `by_number` */
    struct schedule_page held;
    struct schedule_entry first; /* the next to fall due */
    struct heap_node latest;     /* its key falls as the latest due time rises */

    GList change;        /* its link in `changed`; `data` is NULL while it is not there */
    uint16_t roll_count; /* of the saved roll; 0 if there is none */
    bool has_saved_marks;
    bool has_grown; /* these two: since the roll was saved */
    bool has_lost_name;
};

struct schedule_parts {
    GTree *by_number; /* owns the pages */
    GTree *by_first;
    struct heap by_latest;
    struct id_index names; /* to messages' numbers */
    GQueue changed;
    GArray *dropped_items; /* of uint64_t: saved, and yet to be deleted */
};

/* Where a message is, until its page next changes. */
struct place {
    struct page *page;
    uint32_t position;
};

/* In schedule.c */

/* NULL if the schedule is empty. */
struct page *schedule_last_page(const struct schedule *schedule);

void schedule_take_name(struct schedule_parts *parts, struct place place);

/* Frees the page if this empties it. */
void schedule_remove_at(struct schedule *schedule, struct place place);

/* Frees everything once there is no message, and no item to delete. */
void schedule_clear_if_idle(struct schedule *schedule);

/* In schedule_items.c */

void schedule_note_change(struct schedule_parts *parts, struct page *page);

/* The page is about to be freed. */
void schedule_drop_items(struct schedule_parts *parts, struct page *page);
