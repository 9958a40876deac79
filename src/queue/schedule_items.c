/* Page n is saved as the items 2n, its roll, and 2n + 1, its marks (schedule_page.h). The roll is
 * written again only once the page has grown, or has lost half of those on it. */
#include "queue/schedule_parts.h"

#define MAX_PAGE_NUMBER (UINT64_MAX / SCHEDULE_PAGE_SLOTS)

void schedule_note_change(struct schedule_parts *parts, struct page *page)
{
    if (page->change.data == NULL) {
        page->change.data = page;
        g_queue_push_tail_link(&parts->changed, &page->change);
    }
}

static void forget_change(struct schedule_parts *parts, struct page *page)
{
    if (page->change.data != NULL) {
        g_queue_unlink(&parts->changed, &page->change);
        page->change.data = NULL;
    }
}

static uint64_t roll_item(const struct page *page)
{
    return 2 * page->number;
}

static uint64_t marks_item(const struct page *page)
{
    return 2 * page->number + 1;
}

static void drop_marks(struct schedule_parts *parts, struct page *page)
{
    if (page->has_saved_marks)
        g_array_append_vals(parts->dropped_items, &(uint64_t){marks_item(page)}, 1);
    page->has_saved_marks = false;
}

void schedule_drop_items(struct schedule_parts *parts, struct page *page)
{
    if (page->roll_count > 0)
        g_array_append_vals(parts->dropped_items, &(uint64_t){roll_item(page)}, 1);
    drop_marks(parts, page);
    forget_change(parts, page);
}

static void note_roll_saved(struct page *page)
{
    page->roll_count = (uint16_t)page->held.count;
    page->has_grown = false;
    page->has_lost_name = false;
}

/* Returns the item's number. */
static uint64_t save_page(struct schedule_parts *parts, struct page *page, struct buffer *out)
{
    forget_change(parts, page);
    if (page->has_grown || page->held.count <= page->roll_count / 2U) {
        schedule_page_write_roll(&page->held, out);
        note_roll_saved(page);
        drop_marks(parts, page);
        return roll_item(page);
    }
    schedule_page_write_marks(&page->held, page->has_lost_name, out);
    page->has_saved_marks = true;
    return marks_item(page);
}

bool schedule_save_item(struct schedule *schedule, uint64_t *item, struct buffer *out)
{
    struct schedule_parts *parts = schedule->parts;
    if (parts == NULL)
        return false;
    /* Deletions go first, because the last page may have emptied and then come back. */
    GArray *dropped = parts->dropped_items;
    if (dropped->len > 0) {
        *item = g_array_index(dropped, uint64_t, dropped->len - 1);
        g_array_set_size(dropped, dropped->len - 1);
        schedule_clear_if_idle(schedule);
        return true;
    }
    struct page *page = g_queue_peek_head(&parts->changed);
    if (page != NULL)
        *item = save_page(parts, page, out);
    return page != NULL;
}

void schedule_list_items(const struct schedule *schedule, item_visitor *visit, void *context)
{
    struct buffer roll = {0};
    GTreeNode *node = schedule->count > 0 ? g_tree_node_first(schedule->parts->by_number) : NULL;
    for (; node != NULL; node = g_tree_node_next(node)) {
        const struct page *page = g_tree_node_value(node);
        roll.size = 0;
        schedule_page_write_roll(&page->held, &roll);
        visit(context, roll_item(page), buffer_slice(&roll));
    }
    buffer_free(&roll);
}

static void add_page(struct schedule *schedule, uint64_t number, const struct schedule_page *roll)
{
    for (uint32_t i = 0; schedule->parts != NULL && i < roll->count; i++) {
        if (roll->entries[i].is_named)
            id_index_prefetch(&schedule->parts->names, roll->names[i]);
    }
    for (uint32_t i = 0; i < roll->count; i++) {
        struct schedule_entry entry = roll->entries[i];
        struct scheduled message = {number * SCHEDULE_PAGE_SLOTS + entry.slot, entry.due_ms};
        schedule_add(schedule, message, entry.is_named ? &roll->names[i] : NULL);
    }
}

static bool restore_roll(struct schedule *schedule, uint64_t number, struct slice saved)
{
    const struct page *last = schedule_last_page(schedule);
    struct schedule_page roll = {0};
    bool is_sound = number <= MAX_PAGE_NUMBER && (last == NULL || last->number < number) &&
                    schedule_page_read_roll(&roll, saved);
    if (is_sound) {
        add_page(schedule, number, &roll);
        note_roll_saved(schedule_last_page(schedule));
    }
    schedule_page_clear(&roll);
    return is_sound;
}

static bool restore_marks(struct schedule *schedule, uint64_t number, struct slice saved)
{
    struct page *page = schedule_last_page(schedule);
    struct schedule_marks marks;
    if (page == NULL || page->number != number ||
        !schedule_page_read_marks(&page->held, saved, &marks))
        return false;
    for (struct place place = {page, page->held.count}; place.position-- > 0;) {
        struct schedule_entry entry = page->held.entries[place.position];
        if (!slot_set_has(&marks.held, entry.slot)) {
            schedule_remove_at(schedule, place);
        } else if (entry.is_named && !slot_set_has(&marks.named, entry.slot)) {
            schedule_take_name(schedule->parts, place);
            page->has_lost_name = true;
        }
    }
    page->has_saved_marks = true;
    return true;
}

bool schedule_restore_item(struct schedule *schedule, uint64_t item, struct slice saved)
{
    bool restored = item % 2 == 0 ? restore_roll(schedule, item / 2, saved)
                                  : restore_marks(schedule, item / 2, saved);
    if (restored)
        forget_change(schedule->parts, schedule_last_page(schedule));
    return restored;
}
