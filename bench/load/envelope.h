/* envelope.h: what a run sends to Dray beside each payload, and what it then checks. */
#pragma once

#include "base/buffer.h"
#include "load/timetable.h"

enum {
    ENVELOPE_MAX_KEYS = 1000 * 1000,
};

/* Zeroed adds nothing. */
struct envelope {
    bool has_ids;
    struct timetable timetable;

    /* Each key belongs to one connection, so the order of its messages is that of their numbers. */
    uint32_t keys;
    uint32_t connections;
    uint64_t *next_by_key; /* the lowest sequence number that may still arrive */
};

/* The size of what envelope_append writes, which is the same for every message. */
size_t envelope_size(const struct envelope *envelope);

/* Appends members of a batch message's JSON object, each after a comma. */
void envelope_append(const struct envelope *envelope, uint32_t connection, uint64_t sequence,
                     struct buffer *out);

/* `members` is the JSON of a consumed message, up to its payload. Fails the run if the message is
 * early, or comes after a later one of its key. */
void envelope_receive(struct envelope *envelope, uint64_t sequence, struct slice members);
