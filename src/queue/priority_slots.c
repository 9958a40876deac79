#include "queue/priority_slots.h"

#include "base/assert.h"

enum {
    WORD_BITS = 64,
    PAGE_WORDS = PAGE_SLOTS / WORD_BITS,
};

_Static_assert(sizeof(struct slotted) == 88, "a field more is paid for by every message");

static uint64_t bit_of(uint32_t number)
{
    return UINT64_C(1) << number % WORD_BITS;
}

/* One past the last bit if all are set. */
static uint32_t first_clear_bit(const uint64_t *words, uint32_t word_count)
{
    for (uint32_t i = 0; i < word_count; i++) {
        if (words[i] != UINT64_MAX)
            return i * WORD_BITS + (uint32_t)__builtin_ctzll(~words[i]);
    }
    return word_count * WORD_BITS;
}

static const struct slot_page *find_page(const struct slot_table *table, uint32_t number)
{
    return number < table->page_capacity ? table->pages[number] : NULL;
}

uint32_t slots_lowest_free(const struct slot_table *table)
{
    uint32_t number = first_clear_bit(table->full_pages, table->page_capacity / WORD_BITS);
    const struct slot_page *page = find_page(table, number);
    return number * PAGE_SLOTS + (page != NULL ? first_clear_bit(page->taken, PAGE_WORDS) : 0);
}

uint32_t slots_next_taken(const struct slot_table *table, uint64_t slot)
{
    while (slot / PAGE_SLOTS < table->page_capacity) {
        const struct slot_page *page = table->pages[slot / PAGE_SLOTS];
        uint64_t rest = page != NULL ? page->taken[slot % PAGE_SLOTS / WORD_BITS] : 0;
        rest >>= slot % WORD_BITS;
        if (rest != 0)
            return (uint32_t)slot + (uint32_t)__builtin_ctzll(rest);
        uint64_t stride = page != NULL ? WORD_BITS : PAGE_SLOTS;
        slot += stride - slot % stride;
    }
    return NO_SLOT;
}

static void reach_page(struct slot_table *table, uint32_t number)
{
    size_t old = table->page_capacity;
    size_t capacity = MAX(old, (size_t)WORD_BITS);
    while (capacity <= number)
        capacity *= 2;
    table->pages = g_renew(struct slot_page *, table->pages, capacity);
    memset(&table->pages[old], 0, (capacity - old) * sizeof(void *));
    table->full_pages = g_renew(uint64_t, table->full_pages, capacity / WORD_BITS);
    memset(&table->full_pages[old / WORD_BITS], 0, (capacity - old) / CHAR_BIT);
    table->page_capacity = (uint32_t)capacity;
}

struct slotted *slots_take(struct slot_table *table, uint32_t slot, struct priority_queue *queue)
{
    uint32_t number = slot / PAGE_SLOTS;
    if (number >= table->page_capacity)
        reach_page(table, number);
    if (table->pages[number] == NULL) {
        table->pages[number] = g_new0(struct slot_page, 1);
        table->page_count++;
    }
    struct slot_page *page = table->pages[number];
    page->taken[slot % PAGE_SLOTS / WORD_BITS] |= bit_of(slot);
    if (first_clear_bit(page->taken, PAGE_WORDS) == PAGE_SLOTS)
        table->full_pages[number / WORD_BITS] |= bit_of(number);
    table->count++;

    struct slotted *message = slots_at(table, slot);
    ASSERT(message->queue == NULL);
    message->queue = queue;
    return message;
}

static void free_text(struct slot_table *table, char *spilled)
{
    table->spilled_count -= spilled != NULL;
    g_free(spilled);
}

void slots_release(struct slot_table *table, uint32_t slot)
{
    static const uint64_t none_taken[PAGE_WORDS];
    free_text(table, slotted_spilled_text(slots_at(table, slot)));
    *slots_at(table, slot) = (struct slotted){0};

    uint32_t number = slot / PAGE_SLOTS;
    struct slot_page *page = table->pages[number];
    page->taken[slot % PAGE_SLOTS / WORD_BITS] &= ~bit_of(slot);
    table->full_pages[number / WORD_BITS] &= ~bit_of(number);
    if (memcmp(page->taken, none_taken, sizeof none_taken) == 0) {
        g_free(page);
        table->pages[number] = NULL;
        table->page_count--;
    }
    if (--table->count == 0)
        slots_clear(table);
}

void slots_set_text(struct slot_table *table, struct slotted *message, struct slice id,
                    struct slice breakpoint)
{
    size_t size = id.size + breakpoint.size;
    char *old = slotted_spilled_text(message);
    char *text = message->text;
    if (size > INLINE_TEXT_BYTES) {
        bool is_same_size = size == (size_t)message->id_size + message->breakpoint_size;
        text = is_same_size ? g_steal_pointer(&old) : g_malloc(size);
        table->spilled_count += !is_same_size;
    }
    memmove(text, id.data, id.size);
    if (breakpoint.size > 0)
        memcpy(text + id.size, breakpoint.data, breakpoint.size);
    if (text != message->text)
        memcpy(message->text, &text, sizeof text);
    message->id_size = id.size & ((1U << ID_SIZE_BITS) - 1);
    message->breakpoint_size = (uint16_t)breakpoint.size;
    free_text(table, old);
}

bool slots_are_sparse(const struct slot_table *table)
{
    return table->page_count > 1 && table->count < table->page_count * (PAGE_SLOTS * 3 / 4);
}

void slots_clear(struct slot_table *table)
{
    for (uint32_t slot = 0; table->spilled_count > 0; slot++) {
        slot = slots_next_taken(table, slot);
        free_text(table, slotted_spilled_text(slots_at(table, slot)));
    }
    for (uint32_t number = 0; number < table->page_capacity; number++)
        g_free(table->pages[number]);
    g_free(table->pages);
    g_free(table->full_pages);
    *table = (struct slot_table){0};
}
