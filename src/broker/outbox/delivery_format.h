/* delivery_format.h: the question of a CALL_DELIVER.
 *
 * It is the topic's id and the run (senders.h) in 8 bytes each, the partition, and then message
 * records (store/message.h) without their checksums. The answer is an enum owner_room. One with no
 * messages only asks that. */
#pragma once

#include "catalog/member.h"
#include "store/message.h"

/* An owner journals a delivery in one batch, so it refuses a larger one. */
#define DELIVERY_MAX_BYTES (4 * MIB)

enum {
    DELIVERY_MAX_MESSAGES = 4096,
};

struct delivery_heading {
    struct partition_id partition;
    uint64_t run;
};

struct delivery_reader {
    struct wire_reader records; /* `failed` once it has met something malformed */
    uint32_t count;             /* of the messages that it has given */
};

void delivery_put_heading(struct buffer *out, struct delivery_heading heading);

/* `reader` points into `question`. False if that is malformed. */
bool delivery_open(struct slice question, struct delivery_heading *heading,
                   struct delivery_reader *reader);

/* False at the end, or if the reader has failed. */
bool delivery_next(struct delivery_reader *reader, struct message *message);
