/* steward.h: what the leader does unasked. It starts the moves that drain a member or even out the
 * cluster after a join, aborts those whose target is dead or draining, and removes a member that
 * has been drained and no longer votes. So a leader must hand over before it can go.
 *
 * Every node has one, which acts only while that node leads. It runs on the loop thread. */
#pragma once

#include "broker/broker.h"
#include "broker/overview.h"

struct steward;

struct steward_options {
    /* These four must outlive the steward. */
    struct runtime *runtime;
    struct broker *broker;
    struct consensus *consensus;
    struct overview *overview; /* NULL where consensus has no voters to give up first */

    /* 0 for the defaults. */
    uint64_t rest_ms;        /* a partition is left alone for this long after an abort */
    uint64_t dead_target_ms; /* a move is aborted once its target has been absent for this long */
};

/* Copies `options`. The broker need not be ready yet. */
struct steward *steward_create(const struct steward_options *options);

/* Accepts NULL. Call it at any time before broker_close. */
void steward_destroy(struct steward *steward);
