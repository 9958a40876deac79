/* point_read.h: reads the payloads of many scattered messages of one log, in one job. It passes the
 * block cache by, since little of what lies around such a message will be wanted. */
#pragma once

#include "base/runtime.h"
#include "store/message_log.h"

struct point {
    uint64_t offset;
    uint32_t size; /* that its payload should have */
    char *into;    /* room for that, in the read's `bytes` */
    bool is_found; /* result: false if it is damaged or not held */
};

struct point_read {
    /* The caller fills these before the start. Until the end it leaves the points and their rooms
     * alone, and may then take `bytes`. */
    struct buffer bytes; /* which must not grow past its first capacity */
    GArray *points;

    struct error *failure; /* result: NULL, or why the disk could not be read for now */

    struct store *store;
    GArray *spots;
    struct job job;
    struct link in_queue;
    struct list waiters;
    bool is_working;
    bool is_abandoned;
};

/* The store's share. */
struct point_reads {
    struct list queued;
    uint32_t working;
};

struct point_read *point_read_create(size_t capacity);

/* Returns the room for the payload, at the end of `bytes`. */
struct slice point_read_add(struct point_read *read, uint64_t offset, uint32_t size);

/* Reads the messages as they are now, whatever then becomes of the log. */
void point_read_start(struct point_read *read, const struct message_log *log);

/* Resumes `waiter` once the read has ended. Returns false if it already has. */
bool point_read_await(struct point_read *read, struct waiter *waiter);

/* Accepts NULL, and a read that is under way but that nothing waits for. */
void point_read_free(struct point_read *read);
