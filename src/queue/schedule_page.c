#include "queue/schedule_page.h"

#include "base/assert.h"
#include "queue/schedule.h"

#include <glib.h>

#define DUE_MASK (2 * SCHEDULE_MAX_DUE_MS - 1)

static void set_capacity(struct schedule_page *page, uint32_t capacity)
{
    page->capacity = capacity;
    page->entries = g_renew(struct schedule_entry, page->entries, capacity);
    if (page->names != NULL)
        page->names = g_renew(struct fingerprint, page->names, capacity);
}

void schedule_page_append(struct schedule_page *page, uint32_t slot, uint64_t due_ms,
                          const struct fingerprint *name)
{
    ASSERT(slot < SCHEDULE_PAGE_SLOTS && due_ms <= SCHEDULE_MAX_DUE_MS);
    ASSERT(page->count == 0 || slot > page->entries[page->count - 1].slot);
    if (page->count == page->capacity)
        set_capacity(page, page->count + MIN(page->count + 2, SCHEDULE_PAGE_SLOTS - slot));
    if (name != NULL) {
        if (page->names == NULL)
            page->names = g_new(struct fingerprint, page->capacity);
        page->names[page->count] = *name;
    }
    page->entries[page->count++] = (struct schedule_entry){
        .due_ms = due_ms & DUE_MASK,
        .slot = slot % SCHEDULE_PAGE_SLOTS,
        .is_named = name != NULL,
    };
}

uint32_t schedule_page_count_below(const struct schedule_page *page, uint32_t slot)
{
    uint32_t low = 0;
    for (uint32_t high = page->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (page->entries[middle].slot < slot)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void schedule_page_remove(struct schedule_page *page, uint32_t position)
{
    ASSERT(position < page->count);
    size_t later = --page->count - position;
    memmove(&page->entries[position], &page->entries[position + 1], later * sizeof *page->entries);
    if (page->names != NULL)
        memmove(&page->names[position], &page->names[position + 1], later * sizeof *page->names);
    if (page->count < page->capacity / 2)
        set_capacity(page, page->count + page->count / 4);
}

void schedule_page_write_roll(const struct schedule_page *page, struct buffer *out)
{
    uint64_t next_slot = 0;
    uint64_t last_due_ms = 0;
    for (uint32_t i = 0; i < page->count; i++) {
        uint64_t slot = page->entries[i].slot;
        uint64_t due_ms = page->entries[i].due_ms;
        wire_put_varint(out, 2 * (slot - next_slot) + page->entries[i].is_named);
        wire_put_varint(out, due_ms >= last_due_ms ? 2 * (due_ms - last_due_ms)
                                                   : 2 * (last_due_ms - due_ms) - 1);
        if (page->entries[i].is_named)
            fingerprint_put(out, page->names[i]);
        next_slot = slot + 1;
        last_due_ms = due_ms;
    }
}

bool schedule_page_read_roll(struct schedule_page *page, struct slice saved)
{
    uint64_t due_ms = 0;
    struct wire_reader reader = {.rest = saved};
    for (uint64_t slot = 0; wire_has_more(&reader); slot++) {
        uint64_t head = wire_get_varint(&reader);
        uint64_t step = wire_get_varint(&reader);
        bool is_named = head % 2 == 1;
        struct fingerprint name = is_named ? fingerprint_get(&reader) : (struct fingerprint){0};
        slot += head / 2;
        due_ms = step % 2 == 0 ? due_ms + step / 2 : due_ms - step / 2 - 1;
        if (slot >= SCHEDULE_PAGE_SLOTS || due_ms > SCHEDULE_MAX_DUE_MS)
            return false;
        schedule_page_append(page, (uint32_t)slot, due_ms, is_named ? &name : NULL);
    }
    return wire_finished(&reader) && page->count > 0;
}

static struct schedule_marks marks_of(const struct schedule_page *page)
{
    struct schedule_marks marks = {0};
    for (uint32_t i = 0; i < page->count; i++) {
        uint32_t slot = page->entries[i].slot;
        marks.held.words[slot / 64] |= UINT64_C(1) << slot % 64;
        marks.named.words[slot / 64] |= (uint64_t)page->entries[i].is_named << slot % 64;
    }
    return marks;
}

static void put_set(struct buffer *out, const struct slot_set *set)
{
    for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++)
        wire_put_u64(out, set->words[i]);
}

void schedule_page_write_marks(const struct schedule_page *page, bool with_names,
                               struct buffer *out)
{
    struct schedule_marks marks = marks_of(page);
    put_set(out, &marks.held);
    if (with_names)
        put_set(out, &marks.named);
}

/* Replaces `set` with the saved one, which must lie within it. Returns whether any slot is left. */
static bool narrow_set(struct wire_reader *reader, struct slot_set *set)
{
    bool has_any = false;
    for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++) {
        uint64_t word = wire_get_u64(reader);
        reader->failed |= (word & ~set->words[i]) != 0;
        set->words[i] = word;
        has_any |= word != 0;
    }
    return has_any;
}

bool schedule_page_read_marks(const struct schedule_page *page, struct slice saved,
                              struct schedule_marks *marks)
{
    struct wire_reader reader = {.rest = saved};
    *marks = marks_of(page);
    bool holds_any = narrow_set(&reader, &marks->held);
    if (wire_has_more(&reader))
        narrow_set(&reader, &marks->named);
    return holds_any && wire_finished(&reader);
}

void schedule_page_clear(struct schedule_page *page)
{
    g_free(page->entries);
    g_free(page->names);
    *page = (struct schedule_page){0};
}
