/* handout.h: the leases in an answer, kept until it is out so that they can be given back. */
#pragma once

#include "api/native/call.h"
#include "api/native/message_json.h"

/* A zeroed handout holds none. */
struct handout {
    struct receipt *receipts;
    size_t count;
};

/* Appends what the call's consume has found to its answer, and notes the leases in the empty
 * `handout`. Those of messages that do not fit are given back. */
void handout_write(struct handout *handout, struct call *call, struct message_style style);

/* Leaves it empty. Unless the answer was `sent`, the messages are ready again and their delivery is
 * not counted. */
void handout_end(struct handout *handout, struct call *call, bool sent);
