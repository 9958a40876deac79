/* move_budget.h: how many moves the cluster starts by itself. An operator may start more. */
#pragma once

#include "catalog/catalog.h"

enum {
    MOVE_BUDGET_PER_MEMBER = 2, /* to it and from it together */
    MOVE_BUDGET_IN_ALL = 8,
};

/* Whether the member may take part in one more. A move with an absent end does not count, so that a
 * dead node holds up no others. */
bool move_budget_has_room(const struct catalog *catalog, const struct absences *absences,
                          uint64_t member);
