/* What the tests of a consumer share. */
#pragma once

#include "queue/consumer_format.h"
#include "unit/test.h"

#define NO_LIMITS ((struct consumer_limits){UINT64_MAX, UINT64_MAX})

enum {
    LEASE_MS = 500,
};

static inline void apply(struct consumer *consumer, enum consumer_event_kind kind, uint64_t offset)
{
    EXPECT(consumer_apply(consumer, &(struct consumer_event){.kind = kind, .offset = offset}));
}

static inline bool holds(const struct consumer *consumer, uint64_t offset, uint64_t nonce,
                         uint64_t now_ms)
{
    return consumer_find_lease(consumer, offset, nonce, now_ms) != NULL;
}

static inline uint64_t overdue(const struct consumer *consumer, uint64_t now_ms)
{
    const struct unsettled *entry = consumer_overdue(consumer, now_ms);
    return entry != NULL ? entry->offset : NO_OFFSET;
}

static inline const struct unsettled *entry_at(const struct consumer *consumer, uint64_t offset)
{
    const struct unsettled *entry = unsettled_find(&consumer->unsettled, offset);
    EXPECT(entry != NULL);
    return entry;
}

/* A log is a string with a letter for each message's key, or a dot for none. */
static inline uint64_t key_at(const char *log, uint64_t offset)
{
    return log[offset] != '.' ? (uint64_t)log[offset] : 0;
}

static inline void save_and_restore(struct consumer *consumer)
{
    struct buffer saved = {0};
    struct error error;
    consumer_save(consumer, &saved);
    consumer_clear(consumer);
    EXPECT(consumer_restore(consumer, buffer_slice(&saved), &error));
    buffer_free(&saved);
}
