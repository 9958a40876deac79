/* consumer.h: one reader's progress through one partition. It has no I/O and no clock.
 *
 * A consumer is a cursor, from which on nothing has been delivered, and the set of unsettled
 * offsets behind it. So a backlog costs no memory, and one stuck message blocks no other.
 *
 * It changes only through events. The caller asks what may happen, journals the event, and applies
 * it; recovery applies the same events and decides nothing. */
#pragma once

#include "queue/unsettled.h"

#define NO_OFFSET UINT64_MAX

/* Zeroed, it starts at offset 0. */
struct consumer {
    uint64_t cursor;
    struct unsettled_set unsettled;
    struct heap leased;
    struct heap ready;
};

/* These numbers are stored. */
enum consumer_event_kind {
    CONSUMER_LEASE = 1,
    CONSUMER_EXTEND = 2,
    CONSUMER_SETTLE = 3,  /* the message is done with */
    CONSUMER_RETURN = 4,  /* its lease was nacked or has lapsed */
    CONSUMER_RELEASE = 5, /* the same, but the delivery does not count */
    CONSUMER_SKIP = 6,    /* the cursor moves up to the offset */
};

struct consumer_event {
    enum consumer_event_kind kind;
    uint64_t offset;
    uint64_t deadline_ms; /* lease, extend */
    uint64_t time_ms;     /* lease */
    uint64_t nonce;       /* lease */
};

struct consumer_limits {
    uint64_t max_leased;
    uint64_t max_unsettled;
};

/* False, with nothing changed, if the event does not fit the state. */
bool consumer_apply(struct consumer *consumer, const struct consumer_event *event);

/* For messages that the log no longer holds. Returns how many of them were not yet settled. */
uint64_t consumer_forget_below(struct consumer *consumer, uint64_t offset);

void consumer_clear(struct consumer *consumer);

/* The message that has waited longest in a log that ends at `end_offset`, or NO_OFFSET. */
uint64_t consumer_oldest_ready(const struct consumer *consumer, uint64_t end_offset);

/* The same, if the limits allow a lease on it. */
uint64_t consumer_next(const struct consumer *consumer, uint64_t end_offset,
                       struct consumer_limits limits);

/* Whether this lease is live, and so may be settled or extended. */
bool consumer_holds(const struct consumer *consumer, uint64_t offset, uint64_t nonce,
                    uint64_t now_ms);

/* The message whose lease has lapsed first, or NO_OFFSET. */
uint64_t consumer_lapsed(const struct consumer *consumer, uint64_t now_ms);

/* When the next lease lapses, or UINT64_MAX. */
uint64_t consumer_next_deadline_ms(const struct consumer *consumer);

/* Everything below this is settled. */
uint64_t consumer_floor(const struct consumer *consumer);

uint64_t consumer_ready_count(const struct consumer *consumer, uint64_t end_offset);
uint64_t consumer_leased_count(const struct consumer *consumer);

/* How often an unsettled message has been delivered. */
uint32_t consumer_deliveries(const struct consumer *consumer, uint64_t offset);

/* For restoring a saved state: `saved` is above all other unsettled offsets, and below the cursor.
 * False if it is not. */
bool consumer_restore_entry(struct consumer *consumer, const struct unsettled *saved);
