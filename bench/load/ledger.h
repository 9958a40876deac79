/* ledger.h: makes every message of a run, and checks those that come back.
 *
 * A payload is a JSON object whose first member is its sequence number: {"seq":"0000000042",...}.
 * The rest is built before the run and chosen by that number, so a payload that returns can be
 * compared byte for byte, even by a later process. */
#pragma once

#include "base/buffer.h"

enum {
    LEDGER_MAX_MESSAGES = 1000 * 1000 * 1000,
    LEDGER_MAX_PAYLOAD_BYTES = 100 * 1000,
};

struct ledger;

/* `path` names a file with a JSON object on each line. With NULL, payloads are orders of about 256
 * bytes with varied values. The first `earlier` messages count as sent by another run. With
 * `is_quoted`, payloads go and come escaped for the inside of a JSON string. */
struct ledger *ledger_open(const char *path, uint64_t earlier, bool is_quoted);
void ledger_close(struct ledger *ledger);

uint64_t ledger_sent(const struct ledger *ledger);

/* The size of the payload that will be sent after `skipped` others. */
size_t ledger_next_size(const struct ledger *ledger, uint32_t skipped);

/* Appends the next payload. */
void ledger_send(struct ledger *ledger, struct buffer *out);

/* Takes a payload from the front of `rest`, and returns its sequence number. Fails the run if it
 * was never sent, has changed or has been seen before. */
uint64_t ledger_receive_from(struct ledger *ledger, struct slice *rest);

/* The same, for a protocol that says where the payload ends. */
uint64_t ledger_receive(struct ledger *ledger, struct slice payload);

/* The message may arrive once more. */
void ledger_release(struct ledger *ledger, uint64_t sequence);

/* Fails the run, naming the messages that have not come back, unless there are none. */
void ledger_require_all_seen(const struct ledger *ledger);
