/* pull_lines.h: the pulls that wait for a message, in a line for each queue. A line is served from
 * its front, and a pull is run only if a message waits in its range, so one message wakes one pull.
 *
 * A part that waits here is also known by a ticket, with which its sender can end the wait and
 * still get the answer. */
#pragma once

#include "broker/command.h"

struct pull_lines {
    GHashTable *lines; /* a set of struct pull_line */
    GHashTable *by_ticket;
    struct list all;
    struct list woken;
    struct timer timer;
    uint64_t salt;
};

void pull_lines_init(struct broker *broker);
void pull_lines_clear(struct broker *broker);

/* Leaves a pull waiting at the end of its queue's line. False if it should wait no longer. */
bool pull_lines_join(struct command *command);

/* Accepts one that is in no line. */
void pull_lines_leave(struct command *command);

/* Says that a message may have begun to wait in the queue, or in any. */
void pull_lines_wake(struct broker *broker, struct slice queue);
void pull_lines_wake_all(struct broker *broker);

/* Finishes every waiting pull, empty. */
void pull_lines_end_all(struct broker *broker);

/* Both accept a command that has none. */
void pull_lines_add_ticket(struct command *command);
void pull_lines_remove_ticket(struct command *command);

void pull_lines_end_wait_on(struct broker *broker, uint64_t node, uint64_t ticket);
