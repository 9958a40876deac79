/* trail.h: the audit records of priority queues, if the broker is set to write them.
 *
 * A decision's records are gathered, and journaled after its changes and in their batch. They never
 * hold a queue up: those that the disk or the batch has no room for are only counted. */
#pragma once

#include "broker/command.h"

struct trail {
    struct buffer records; /* byte strings, each a JSON text */
};

void trail_note_creation(struct broker *broker, struct slice queue, struct slice id);
void trail_note_removal(struct broker *broker, struct slice queue, struct slice id,
                        struct slice reason);
void trail_note_settlement(struct broker *broker, struct slice queue,
                           const struct priority_settle_item *item);
void trail_note_signal(struct broker *broker, enum priority_signal signal, struct slice queue,
                       struct slice id);

void trail_flush(struct broker *broker);
void trail_clear(struct trail *trail);
