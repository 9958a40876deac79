/* content.h: a priority message's content, as the payload of its record in LOG_CONTENTS:
 *
 *   varint       1 if the payload is known to be JSON, and otherwise 0
 *   byte string  description
 *   byte string  metadata
 *   byte string  typed payloads
 *                payload, to the end */
#pragma once

#include "broker/priority_command.h"

/* Of all four parts. */
static inline size_t content_size(const struct priority_content *content)
{
    return content->payload.size + content->description.size + content->metadata.size +
           content->typed_payloads.size;
}

/* Fails with ERROR_INVALID or ERROR_TOO_LARGE. */
bool content_check(const struct priority_content *content, struct error *error);

void content_encode(const struct priority_content *content, struct buffer *out);

/* `content` points into `bytes`. False if they are malformed. */
bool content_decode(struct slice bytes, struct priority_content *content);

/* Replaces each part for which `newer` has one that is not empty. True if any was different. */
bool content_overlay(struct priority_content *content, const struct priority_content *newer);

/* What it counts towards a command's limit. The journal has the queue's name with each. */
static inline size_t new_message_size(struct slice queue,
                                      const struct priority_new_message *message)
{
    return queue.size + message->addition.id.size + content_size(&message->content);
}
