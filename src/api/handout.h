/* handout.h: the leases in an answer, kept until it is out so that they can be given back. */
#pragma once

#include "broker/broker.h"

/* A zeroed handout holds none. */
struct handout {
    struct broker *broker;
    struct slice topic;
    struct receipt *receipts;
    size_t count;
};

/* Notes in the empty `handout` the leases that a consume has found. The name of the consume's topic
 * must last until handout_end. */
void handout_begin(struct handout *handout, struct broker *broker, const struct command *consume);

/* Gives back all but the first `count`. */
void handout_keep(struct handout *handout, size_t count);

/* Leaves it empty. Unless the answer was `sent`, the messages are ready again and their delivery is
 * not counted. */
void handout_end(struct handout *handout, bool sent);
