/* settle.h: acking, extending and handing back leased messages. */
#pragma once

#include "cli/client.h"
#include "cli/incoming.h"

enum settle_action {
    SETTLE_ACK,
    SETTLE_EXTEND,
    SETTLE_RELEASE, /* unlike a nack, it brings a message no nearer to being a dead letter */
};

/* Replaces `body` with the handles of `count` messages, at least one, and returns a request that
 * sends it. */
struct request settle_request(const char *topic, enum settle_action action,
                              const struct incoming_message *messages, size_t count,
                              struct buffer *body);

/* How many of `count` handles the answer does not report as settled. */
size_t settle_count_refused(struct slice answer, size_t count);
