/* settle.h: acking, nacking and extending leased messages. */
#pragma once

#include "cli/client.h"
#include "cli/incoming.h"

#define SETTLE_ACK_PATH "/ack"
#define SETTLE_NACK_PATH "/ack?extend=0"
#define SETTLE_EXTEND_PATH "/ack?extend=true"

/* Replaces `body` with the handles of `count` messages, and returns a request that sends it. */
struct request settle_request(const char *topic, const char *path,
                              const struct incoming_message *messages, size_t count,
                              struct buffer *body);

/* How many of `count` handles the answer does not report as settled. */
size_t settle_count_refused(struct slice answer, size_t count);
