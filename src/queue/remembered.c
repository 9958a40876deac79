#include "queue/remembered.h"

enum {
    PAGE_IDS = 128,
    SAVED_ID_BYTES = 3 * sizeof(uint64_t),
};

struct entry {
    struct fingerprint id; /* first, so that the index's keys are the entries */
    uint64_t until_ms;
};

struct page {
    uint64_t number;
    uint64_t until_ms; /* the latest of its entries' */
    size_t count;
    struct entry entries[PAGE_IDS];
};

static guint hash_fingerprint(gconstpointer id)
{
    return (guint)((const struct fingerprint *)id)->low;
}

static gboolean fingerprints_equal(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(struct fingerprint)) == 0;
}

bool remembered_has(const struct remembered *ids, struct fingerprint id, uint64_t now_ms)
{
    const struct entry *entry = ids->index != NULL ? g_hash_table_lookup(ids->index, &id) : NULL;
    return entry != NULL && now_ms < entry->until_ms;
}

static struct page *add_page(struct remembered *ids)
{
    if (ids->index == NULL)
        ids->index = g_hash_table_new(hash_fingerprint, fingerprints_equal);
    struct page *page = g_new0(struct page, 1);
    page->number = ids->next_page_number++;
    g_queue_push_tail(&ids->pages, page);
    return page;
}

/* An id that comes again after it has lapsed takes its old entry's place in the index. */
static void add_entry(struct remembered *ids, struct page *page, struct entry entry)
{
    page->entries[page->count] = entry;
    g_hash_table_add(ids->index, &page->entries[page->count++]);
    page->until_ms = MAX(page->until_ms, entry.until_ms);
    ids->count++;
}

void remembered_add(struct remembered *ids, struct fingerprint id, uint64_t until_ms)
{
    struct page *page = g_queue_peek_tail(&ids->pages);
    if (page == NULL || page->count == PAGE_IDS)
        page = add_page(ids);
    add_entry(ids, page, (struct entry){id, until_ms});
    if (ids->first_changed == NULL)
        ids->first_changed = ids->pages.tail;
}

uint64_t remembered_oldest_page_lapses_ms(const struct remembered *ids)
{
    return ids->pages.head != NULL ? ((const struct page *)ids->pages.head->data)->until_ms
                                   : UINT64_MAX;
}

uint64_t remembered_forget_oldest_page(struct remembered *ids)
{
    if (ids->first_changed == ids->pages.head)
        ids->first_changed = ids->pages.head->next;
    g_autofree struct page *page = g_queue_pop_head(&ids->pages);
    for (const struct entry *entry = page->entries; entry < page->entries + page->count; entry++) {
        if (g_hash_table_lookup(ids->index, entry) == entry)
            g_hash_table_remove(ids->index, entry);
    }
    ids->count -= page->count;
    if (ids->count == 0)
        g_clear_pointer(&ids->index, g_hash_table_unref);
    return page->number;
}

bool remembered_save_page(struct remembered *ids, uint64_t *number, struct buffer *out)
{
    if (ids->first_changed == NULL)
        return false;
    const struct page *page = ids->first_changed->data;
    ids->first_changed = ids->first_changed->next;
    *number = page->number;
    for (const struct entry *entry = page->entries; entry < page->entries + page->count; entry++) {
        wire_put_u64(out, entry->id.low);
        wire_put_u64(out, entry->id.high);
        wire_put_u64(out, entry->until_ms);
    }
    return true;
}

bool remembered_restore_page(struct remembered *ids, uint64_t number, struct slice saved)
{
    if (number < ids->next_page_number || saved.size == 0 || saved.size % SAVED_ID_BYTES != 0 ||
        saved.size / SAVED_ID_BYTES > PAGE_IDS)
        return false;
    ids->next_page_number = number;
    struct page *page = add_page(ids);
    for (struct wire_reader reader = {.rest = saved}; wire_has_more(&reader);) {
        struct entry entry;
        entry.id.low = wire_get_u64(&reader);
        entry.id.high = wire_get_u64(&reader);
        entry.until_ms = wire_get_u64(&reader);
        add_entry(ids, page, entry);
    }
    return true;
}

void remembered_clear(struct remembered *ids)
{
    g_clear_pointer(&ids->index, g_hash_table_unref);
    g_queue_clear_full(&ids->pages, g_free);
    *ids = (struct remembered){0};
}
