#include "queue/remembered.h"

#include "base/list.h"

enum {
    PAGE_IDS = 128,
    SAVED_ID_BYTES = 3 * sizeof(uint64_t),
};

struct entry {
    struct fingerprint id;
    uint64_t until_ms;
};

struct page {
    uint64_t number;
    struct heap_node
        lapse; /* keyed by the latest time of its entries, and of those they override */
    GList *place;
    size_t count;
    struct entry entries[PAGE_IDS];
};

/* The latest entry for `id`, or NULL. */
static const struct entry *find_entry(const struct remembered *ids, struct fingerprint id)
{
    struct id_search search = id_index_search(&ids->index, id);
    for (uint64_t address; id_search_next(&search, &address);) {
        const struct entry *entry = GSIZE_TO_POINTER(address);
        if (fingerprint_equal(entry->id, id))
            return entry;
    }
    return NULL;
}

void remembered_prefetch(const struct remembered *ids, struct fingerprint id)
{
    id_index_prefetch(&ids->index, id);
}

bool remembered_has(const struct remembered *ids, struct fingerprint id, uint64_t now_ms)
{
    const struct entry *entry = find_entry(ids, id);
    return entry != NULL && now_ms < entry->until_ms;
}

static struct page *add_page(struct remembered *ids)
{
    struct page *page = g_new0(struct page, 1);
    page->number = ids->next_page_number++;
    g_queue_push_tail(&ids->pages, page);
    page->place = ids->pages.tail;
    heap_insert(&ids->by_lapse, &page->lapse, 0);
    return page;
}

static void keep_until(struct remembered *ids, struct page *page, uint64_t until_ms)
{
    if (until_ms <= page->lapse.key)
        return;
    heap_remove(&ids->by_lapse, &page->lapse);
    heap_insert(&ids->by_lapse, &page->lapse, until_ms);
}

/* An id that comes again takes its old entry's place in the index. It is kept for as long as that
 * would have been, or a restart could bring the old one back. */
static void add_entry(struct remembered *ids, struct page *page, struct entry entry)
{
    const struct entry *earlier = find_entry(ids, entry.id);
    page->entries[page->count] = entry;
    id_index_add(&ids->index, entry.id, GPOINTER_TO_SIZE(&page->entries[page->count++]));
    if (earlier != NULL) {
        id_index_remove(&ids->index, entry.id, GPOINTER_TO_SIZE(earlier));
        keep_until(ids, page, earlier->until_ms);
    }
    keep_until(ids, page, entry.until_ms);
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

uint64_t remembered_next_lapse_ms(const struct remembered *ids)
{
    return heap_first_key(&ids->by_lapse);
}

uint64_t remembered_forget_page(struct remembered *ids)
{
    g_autofree struct page *page = CONTAINER_OF(heap_first(&ids->by_lapse), struct page, lapse);
    heap_remove(&ids->by_lapse, &page->lapse);
    if (ids->by_lapse.count == 0)
        heap_free(&ids->by_lapse);
    if (ids->first_changed == page->place)
        ids->first_changed = page->place->next;
    g_queue_delete_link(&ids->pages, page->place);
    for (size_t i = 0; i < page->count; i++)
        id_index_prefetch(&ids->index, page->entries[i].id);
    for (size_t i = 0; i < page->count; i++)
        id_index_remove(&ids->index, page->entries[i].id, GPOINTER_TO_SIZE(&page->entries[i]));
    ids->count -= page->count;
    return page->number;
}

static void write_page(const struct page *page, struct buffer *out)
{
    for (const struct entry *entry = page->entries; entry < page->entries + page->count; entry++) {
        fingerprint_put(out, entry->id);
        wire_put_u64(out, entry->until_ms);
    }
}

bool remembered_save_page(struct remembered *ids, uint64_t *number, struct buffer *out)
{
    if (ids->first_changed == NULL)
        return false;
    const struct page *page = ids->first_changed->data;
    ids->first_changed = ids->first_changed->next;
    *number = page->number;
    write_page(page, out);
    return true;
}

/* From the end, since those who ask again ask for the latest. */
static const GList *first_page_from(const struct remembered *ids, uint64_t number)
{
    const GList *first = NULL;
    for (const GList *place = ids->pages.tail;
         place != NULL && ((const struct page *)place->data)->number >= number; place = place->prev)
        first = place;
    return first;
}

void remembered_list_pages(const struct remembered *ids, uint64_t first, size_t max_full,
                           item_visitor *visit, void *context)
{
    struct buffer saved = {0};
    size_t count = 0;
    for (const GList *place = first_page_from(ids, first); place != NULL; place = place->next) {
        const struct page *page = place->data;
        if (max_full > 0 && (count++ == max_full || page->count < PAGE_IDS))
            break;
        saved.size = 0;
        write_page(page, &saved);
        visit(context, page->number, buffer_slice(&saved));
    }
    buffer_free(&saved);
}

bool remembered_restore_page(struct remembered *ids, uint64_t number, struct slice saved)
{
    if (number < ids->next_page_number || saved.size == 0 || saved.size % SAVED_ID_BYTES != 0 ||
        saved.size / SAVED_ID_BYTES > PAGE_IDS)
        return false;
    ids->next_page_number = number;
    struct page *page = add_page(ids);
    struct entry entries[PAGE_IDS];
    size_t count = 0;
    for (struct wire_reader reader = {.rest = saved}; wire_has_more(&reader); count++) {
        entries[count].id = fingerprint_get(&reader);
        entries[count].until_ms = wire_get_u64(&reader);
        id_index_prefetch(&ids->index, entries[count].id);
    }
    for (size_t i = 0; i < count; i++)
        add_entry(ids, page, entries[i]);
    return true;
}

void remembered_clear(struct remembered *ids)
{
    id_index_clear(&ids->index);
    heap_free(&ids->by_lapse);
    g_queue_clear_full(&ids->pages, g_free);
    *ids = (struct remembered){0};
}
