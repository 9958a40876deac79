/* submissions.h: the entries and barriers that libraft has been given, from this node or another.
 * Runs on the Raft thread. */
#pragma once

#include "cluster/raft/guard.h"
#include "cluster/raft/raft_store.h"

/* Set the first three and zero the rest. It must not move. */
struct submissions {
    struct raft_guard *guard;
    const struct raft_store *store;
    struct mailbox *to_node;
    size_t count; /* that libraft has yet to finish */
};

/* Takes a LETTER_SUBMIT. A LETTER_OUTCOME follows, unless it is an entry that gets committed. */
void submissions_take(struct submissions *submissions, const struct letter *letter);
