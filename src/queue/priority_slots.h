/* priority_slots.h: the table of a priority set's messages. Each has a numbered slot, by which
 * changes and orders name it, and stays at one address while it does. Slots come in pages, which
 * are freed as they empty. */
#pragma once

#include "queue/priority_changes.h"

#define NO_SLOT UINT32_MAX

enum {
    PAGE_SLOTS = 256,
    INLINE_TEXT_BYTES = 22,
    ID_SIZE_BITS = 12,
};

/* Packed, because this is most of what a message costs. struct change explains the fields. */
struct __attribute__((packed, aligned(8))) slotted {
    struct priority_queue *queue; /* NULL while the slot is free */
    double score;
    uint32_t acks;
    uint32_t nacks;
    uint32_t streak;
    uint32_t content_size;
    uint64_t content_offset : CHANGE_NUMBER_BITS;
    uint64_t id_size : ID_SIZE_BITS;
    uint64_t state : 2;
    bool is_overdue : 1;
    bool is_streak_of_acks : 1;
    uint64_t until_ms : CHANGE_NUMBER_BITS;
    uint64_t breakpoint_size : 16;
    uint64_t serial : CHANGE_NUMBER_BITS;
    uint64_t expires_ms : CHANGE_NUMBER_BITS;
    uint64_t used_ms : CHANGE_NUMBER_BITS;
    char text[INLINE_TEXT_BYTES]; /* the id and the breakpoint if they fit, or a pointer to them */
};

struct slot_page {
    uint64_t taken[PAGE_SLOTS / 64];
    struct slotted slots[PAGE_SLOTS];
};

/* Zeroed is empty, and an empty table holds no memory. */
struct slot_table {
    struct slot_page **pages; /* NULL where all slots are free */
    uint64_t *full_pages;     /* a bit for each */
    uint32_t page_capacity;
    uint32_t page_count;
    uint32_t count;
    uint32_t spilled_count; /* of those whose text does not fit */
};

uint32_t slots_lowest_free(const struct slot_table *table);

/* The first that is taken from `slot` on, or NO_SLOT. */
uint32_t slots_next_taken(const struct slot_table *table, uint64_t slot);

/* The slot must be free. All else in the message is zero. */
struct slotted *slots_take(struct slot_table *table, uint32_t slot, struct priority_queue *queue);
void slots_release(struct slot_table *table, uint32_t slot);

/* Copies both. Only the id may be lent from the message itself. */
void slots_set_text(struct slot_table *table, struct slotted *message, struct slice id,
                    struct slice breakpoint);

/* Whether over a quarter of its memory is in free slots. */
bool slots_are_sparse(const struct slot_table *table);

void slots_clear(struct slot_table *table);

/* The slot must be taken. */
static inline struct slotted *slots_at(const struct slot_table *table, uint32_t slot)
{
    return &table->pages[slot / PAGE_SLOTS]->slots[slot % PAGE_SLOTS];
}

/* NULL if the slot is free. */
static inline struct slotted *slots_find(const struct slot_table *table, uint32_t slot)
{
    if (slot / PAGE_SLOTS >= table->page_capacity || table->pages[slot / PAGE_SLOTS] == NULL)
        return NULL;
    return slots_at(table, slot)->queue != NULL ? slots_at(table, slot) : NULL;
}

/* The slot must be taken. It lies in two or three cache lines. */
static inline __attribute__((always_inline)) void slots_prefetch(const struct slot_table *table,
                                                                 uint32_t slot)
{
    const char *bytes = (const char *)slots_at(table, slot);
    __builtin_prefetch(bytes);
    __builtin_prefetch(bytes + sizeof(struct slotted) / 2);
    __builtin_prefetch(bytes + sizeof(struct slotted) - 1);
}

/* NULL if the text is in the slot. */
static inline char *slotted_spilled_text(const struct slotted *message)
{
    char *text = NULL;
    if (message->id_size + message->breakpoint_size > INLINE_TEXT_BYTES)
        memcpy(&text, message->text, sizeof text);
    return text;
}

static inline struct slice slotted_id(const struct slotted *message)
{
    const char *spilled = slotted_spilled_text(message);
    return slice_of(spilled != NULL ? spilled : message->text, message->id_size);
}

static inline struct slice slotted_breakpoint(const struct slotted *message)
{
    return slice_of(slotted_id(message).data + message->id_size, message->breakpoint_size);
}

static inline double slotted_rank(const struct slotted *message)
{
    return message->is_overdue ? 0 : message->score;
}

static inline bool slotted_has_expired(const struct slotted *message, uint64_t now_ms)
{
    return message->expires_ms != 0 && message->expires_ms <= now_ms;
}

/* Whether its lease or its lock has run out. */
static inline bool slotted_is_due(const struct slotted *message, uint64_t now_ms)
{
    return message->state != PRIORITY_WAITING && message->until_ms <= now_ms;
}
