/* log_reader.h: reads a message log forwards without blocking. A reader lives on the stack: it and
 * the messages that it lends are good until the log changes or control returns to the loop. */
#pragma once

#include "store/block_cache.h"
#include "store/message.h"
#include "store/message_log.h"

struct log_reader {
    /* The caller sets these and zeroes the rest. */
    const struct message_log *log;
    struct waiter *waiter;
    uint64_t end_offset; /* reading stops below this */
    uint64_t since_ms;   /* older messages are passed over */
    bool reads_ahead;

    uint64_t offset; /* the lowest that the next message may have */
    struct record_run run;
};

void log_reader_seek(struct log_reader *reader, uint64_t offset);

/* Whatever the status, nothing that the reader has passed without returning it is held, readable
 * and wanted. */
enum read_status log_reader_next(struct log_reader *reader, struct message *message,
                                 struct error *error);

/* Starts loading the message at `offset`, if that would take a read and the disk is not busy. */
void log_prefetch(const struct message_log *log, uint64_t offset);

/* Reads the message at `offset` and no other. READ_END means that it is not held, or unreadable. */
static inline enum read_status log_reader_fetch(struct log_reader *reader, uint64_t offset,
                                                struct message *message, struct error *error)
{
    reader->end_offset = offset + 1;
    log_reader_seek(reader, offset);
    return log_reader_next(reader, message, error);
}
