/* pace.h: how often this node may do the things that reach other nodes or other clusters. Pure. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum paced {
    PACED_REMOTE_WRITE,
    PACED_LINK_WRITE,
    PACED_CHECK,        /* by remote */
    PACED_DELETE_CHECK, /* by parent */
};

/* Zeroed is ready. */
struct pace {
    GQueue recent; /* what still counts, the oldest first */
};

/* Counts one more and returns 0, or else says how long to wait. `subject` is an id, or 0. */
uint64_t pace_admit(struct pace *pace, enum paced kind, uint64_t subject, uint64_t now_ms);

/* Such as "10 changes to remotes a minute". */
const char *pace_describe(enum paced kind);

void pace_clear(struct pace *pace);
