/* quarantine.h: sets stray copies aside (custody_is_stray), one at a time. Each is durable in the
 * quarantine before its partition is deleted, and nothing there is ever removed. */
#pragma once

#include "base/runtime.h"
#include "broker/moves/quarantine_folder.h"

struct quarantine {
    struct broker *broker;
    GArray *strays; /* of struct partition_id, in the order of their turns */
    struct timer timer;
    struct waiter waiter;
    struct job job;
    bool is_working;

    /* The first stray, from when its turn comes. */
    struct set_aside copy;
    bool has_begun;
    uint64_t epoch;
    uint64_t paused_until_steady_ms;
    struct error result;
    struct error last_failure;

    /* What the folder holds. An operator may take from it at any time. */
    GArray *copies; /* of struct quarantined_copy */
    GArray *surveyed;
    uint64_t next_survey_steady_ms;
};

void quarantine_init(struct quarantine *quarantine, struct broker *broker);
void quarantine_clear(struct quarantine *quarantine);

/* Accepts one that it has. */
void quarantine_add(struct quarantine *quarantine, struct partition_id stray);

/* Gets on with whatever there is to do. */
void quarantine_review(struct quarantine *quarantine);

void quarantine_report(const struct quarantine *quarantine, struct node_status *status);
