/* balance.h: which partition to move next. It is a pure function, and judges each partition by
 * where it will be once the moves under way have ended.
 *
 * Draining members are emptied first. Then, while the catalog is rebalancing, loads are brought
 * within one of each other by the fewest moves that can do it. Among those it prefers the ones that
 * part a replica from its original, and then the ones that spread a topic. It adds a move only to
 * keep such twins apart. */
#pragma once

#include "catalog/catalog.h"

#include <glib.h>

enum balance_verdict {
    BALANCE_SETTLED, /* no move is wanted, and none is under way */
    BALANCE_WAIT,    /* for a move to end, a member to return, or a partition's rest to be over */
    BALANCE_MOVE,
};

struct balance_plan {
    enum balance_verdict verdict;
    struct partition_id partition;
    uint64_t target;
};

/* An empty table whose keys are partition_ids. It frees its values, and each key lies in its value.
 */
GHashTable *balance_new_partition_table(void);

/* The partitions in `resting`, which is such a table, are left alone. */
struct balance_plan balance_plan(const struct catalog *catalog, const struct absences *absences,
                                 GHashTable *resting);
