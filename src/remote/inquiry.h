/* inquiry.h: one question to every node at once, through CALL_REMOTE. Questions and answers are
 * JSON, which answers.c describes. */
#pragma once

#include "remote/remotes.h"

struct inquiry_row {
    char *name;
    json_t *answer; /* NULL if it gave none */
};

/* Set `done` and zero the rest. It may be used again, which drops the earlier rows. */
struct inquiry {
    void (*done)(struct inquiry *inquiry); /* never inside a call */
    struct inquiry_row *rows;              /* in the order of the members' ids */
    uint32_t row_count;
    struct inquiry_call *calls;
    uint32_t awaited;
};

#define FOR_EACH_ROW(item, inquiry)                                                                \
    for (const struct inquiry_row *(item) = (inquiry)->rows;                                       \
         (item) != (inquiry)->rows + (inquiry)->row_count; (item)++)

/* Which keys it has, and how each remote's credential stands. */
void inquiry_ask_status(struct inquiry *inquiry, struct remotes *remotes);

/* Of a topic's partitions, and of its links in them. */
void inquiry_ask_progress(struct inquiry *inquiry, struct remotes *remotes, uint64_t parent_id);

/* `source_id` may be 0. */
void inquiry_ask_check(struct inquiry *inquiry, struct remotes *remotes, const char *remote,
                       const char *topic, uint64_t source_id, bool asks_every_node);

/* Accepts a zeroed one. `done` does not run. */
void inquiry_clear(struct inquiry *inquiry);

/* A number in an answer; 0 if it is absent. */
static inline uint64_t inquiry_number(const json_t *object, const char *field)
{
    return (uint64_t)json_integer_value(json_object_get(object, field));
}

/* NULL if it is absent. */
static inline const char *inquiry_text(const json_t *object, const char *field)
{
    return json_string_value(json_object_get(object, field));
}
