#include "catalog/move_budget.h"

bool move_budget_has_room(const struct catalog *catalog, const struct absences *absences,
                          uint64_t member)
{
    uint32_t in_all = 0;
    uint32_t of_member = 0;
    for (struct partition_id id = {0}; catalog_next_move(catalog, &id);) {
        const struct placement *placement = catalog_find_placement(catalog, id);
        uint64_t source = placement_source(placement);
        uint64_t destination = placement_destination(placement);
        if (absences_include(absences, source) || absences_include(absences, destination))
            continue;
        in_all++;
        of_member += source == member || destination == member;
        if (in_all == MOVE_BUDGET_IN_ALL || of_member == MOVE_BUDGET_PER_MEMBER)
            return false;
    }
    return true;
}
