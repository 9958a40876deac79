/* leadership.h: what a node does while libraft has it lead. Runs on the Raft thread. */
#pragma once

#include "base/log.h"
#include "catalog/catalog.h"

#include <glib.h>
#include <raft.h>

/* Set the first three and zero the rest. It must not move. */
struct leadership {
    struct raft *raft;
    const struct catalog *catalog;
    const struct logger *logger;

    bool is_retiring; /* set by its owner: hand over, now and whenever the leadership comes back */

    raft_term term; /* that it leads, or 0 */
    raft_time began_at_ms;
    raft_index first_index; /* of that term's entries */
    bool is_established;    /* all that earlier leaders committed has been applied */
    GArray *followers;

    /* Each has a callback while libraft has it. */
    struct raft_barrier barrier;
    struct raft_change change;
    struct raft_transfer transfer;
};

/* Call it as each turn ends, since libraft has no callback for a change of leader. */
void leadership_review(struct leadership *leadership);

void leadership_note_heard(struct leadership *leadership, uint64_t node);

void leadership_clear(struct leadership *leadership);
