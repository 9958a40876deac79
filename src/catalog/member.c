#include "catalog/member.h"

#include "base/assert.h"
#include "catalog/topic.h"

bool member_check_name(struct slice name, struct error *error)
{
    return catalog_check_name(name, "node name", error);
}

bool member_not_found(struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND,
                     "member not found: `dray cluster members` lists those that there are");
}

struct reason drain_obstacle_reason(enum drain_obstacle obstacle)
{
    switch (obstacle) {
    case DRAIN_BELOW_MIN_VOTERS:
        return (struct reason){"below_min_voters",
                               "fewer than three members would stay, so the cluster could not "
                               "outlast the loss of one: join another node first"};
    case DRAIN_NO_HEALTHY_MAJORITY:
        return (struct reason){"no_healthy_majority",
                               "too few of the members that would stay can be reached to make a "
                               "majority: bring the others back, or abandon them"};
    case DRAIN_NO_RECEIVERS:
        return (struct reason){"no_receivers",
                               "no other member can take its partitions: bring one back, join one, "
                               "or cancel another's decommission"};
    case DRAIN_OWNER_DEAD:
        return (struct reason){"owner_dead",
                               "it cannot be reached, so its partitions cannot be copied: bring it "
                               "back, or abandon it if its disk is lost"};
    }
    UNREACHABLE();
}
