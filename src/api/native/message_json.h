/* message_json.h: messages as clients receive them. Pure. */
#pragma once

#include "broker/command.h"

/* Escapes can make an answer six times the size of what the broker gathered. */
#define MESSAGE_JSON_MAX_ANSWER_BYTES (8 * MIB)

struct message_style {
    struct slice topic;
    bool always_base64; /* for payloads */
};

/* Appends the deliveries as objects with commas between, and returns how many. It stops early
 * rather than fill the answer past its bound, but never before the first. */
size_t message_json_append(struct buffer *out, struct message_style style,
                           const struct delivery *deliveries, size_t count);
