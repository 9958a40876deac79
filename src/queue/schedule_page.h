/* schedule_page.h: what is left of 512 consecutive numbers in a schedule, and its saved form.
 *
 * A page is saved as two items, so that losing a message costs a few bytes and not the whole page.
 * The roll lists the messages that the page held when the roll was written, by slot. For each:
 *
 *   varint    twice the number of slots passed over, plus 1 if it has a name
 *   varint    its due time less the one before: 2n for n >= 0, and -2n - 1 for n < 0
 *   16 bytes  its name, if it has one
 *
 * The marks, if there are any, say what has gone since. They are a bit for each slot whose message
 * is still held, as eight 8-byte integers; and then, if a message has lost its name, eight more for
 * those that still have theirs. */
#pragma once

#include "queue/fingerprint.h"

enum {
    SCHEDULE_PAGE_SLOTS = 512,
};

struct schedule_entry {
    uint64_t due_ms : 54;
    uint64_t slot : 9;
    uint64_t is_named : 1;
};

/* Zeroed is empty. */
struct schedule_page {
    struct schedule_entry *entries; /* by slot */
    struct fingerprint *names;      /* beside the entries; NULL until one has a name */
    uint32_t count;
    uint32_t capacity;
};

struct slot_set {
    uint64_t words[SCHEDULE_PAGE_SLOTS / 64];
};

struct schedule_marks {
    struct slot_set held;
    struct slot_set named;
};

static inline bool slot_set_has(const struct slot_set *set, uint32_t slot)
{
    return (set->words[slot / 64] >> slot % 64 & 1) != 0;
}

/* Slots only rise. `name` may be NULL. */
void schedule_page_append(struct schedule_page *page, uint32_t slot, uint64_t due_ms,
                          const struct fingerprint *name);

/* How many entries have a lower slot, which is the position of this slot's entry if it has one. */
uint32_t schedule_page_count_below(const struct schedule_page *page, uint32_t slot);

void schedule_page_remove(struct schedule_page *page, uint32_t position);

void schedule_page_write_roll(const struct schedule_page *page, struct buffer *out);
void schedule_page_write_marks(const struct schedule_page *page, bool with_names,
                               struct buffer *out);

/* Fills an empty page, which the caller clears. False if the roll is malformed. */
bool schedule_page_read_roll(struct schedule_page *page, struct slice saved);

/* False if the marks are malformed, or could not have followed from this page. */
bool schedule_page_read_marks(const struct schedule_page *page, struct slice saved,
                              struct schedule_marks *marks);

void schedule_page_clear(struct schedule_page *page);
