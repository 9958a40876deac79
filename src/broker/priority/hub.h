/* hub.h: what all of a node's priority queues share. Commands wait here and not in a shard, so a
 * partition can leave whatever waits for it. */
#pragma once

#include "broker/command.h"
#include "broker/priority/figures.h"
#include "broker/priority/pull_lines.h"
#include "broker/priority/survey.h"
#include "broker/priority/trail.h"

struct priority_hub {
    struct list awaiting_load; /* of commands */
    struct timer review;
    struct command *enabling;   /* the proposal of the priority topic; NULL if none is under way */
    struct list awaiting_topic; /* of commands */

    struct pull_lines lines;
    struct trail trail;
    struct priority_figures figures;
    struct priority_survey survey;
};

void priority_hub_init(struct broker *broker);
void priority_hub_clear(struct broker *broker);

/* For when there is no priority topic. A command that only looks finds nothing, and any other waits
 * while the topic is proposed. */
void priority_hub_run_without_topic(struct command *command);

/* Leaves the command waiting for a review, or finishes it if it can wait no longer. */
void priority_hub_await_load(struct command *command);

/* Says that a partition has come, gone or been loaded. Whatever waits for one is soon run again. */
void priority_hub_review(struct broker *broker);

/* For a node that has begun to stop. */
void priority_hub_end_waits(struct broker *broker);
