/* member.h: the nodes of a cluster, and which of them holds each partition. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <stdint.h>

/* Every catalog starts with this member, which has no name until it gives one. The others' ids are
 * random, and a node that loses its disk comes back with a new one. They are libraft's ids too. */
#define FOUNDER_ID UINT64_C(1)

enum {
    CATALOG_MAX_MEMBERS = 64,
    CATALOG_MAX_VOTERS = 5,
    CATALOG_MAX_REMOVED_MEMBERS = 10000, /* past this, the earliest are forgotten */
    MEMBER_MAX_ADDRESS_BYTES = 300,

    /* Each kind of entry has a level, and this release knows all up to this one. A kind is refused
     * until every member has said that it knows it, and a node that is below a level that has been
     * used cannot join. */
    CATALOG_LEVEL = 3,
    CATALOG_FIRST_LEVEL = 1,
};

struct catalog_member {
    uint64_t id;        /* never 0 */
    char *name;         /* these three are empty, not NULL, until the founder gives them */
    char *peer_address; /* host:port, where the host may be a DNS name */
    char *http_address; /* the same */
    uint32_t level;
    bool is_draining;

    /* Kept by the catalog. */
    uint32_t owned_partitions;
    uint32_t owned_system_partitions; /* of those; they count for nothing in the balance */
    uint32_t outbound_moves;          /* both count a move from its start to its finish */
    uint32_t inbound_moves;
};

/* An epoch is the catalog's revision at the entry that began it, or 0 for a partition's first
 * place. So each names one stay of the partition on one node, and later ones are higher. */
struct placement {
    uint64_t owner;
    uint64_t epoch;
    bool came_by_move; /* so an owner that lacks it has lost it, and is not just to start it */

    /* While it is being copied: where to, and the epoch that it will have there. Otherwise 0. */
    uint64_t target;
    uint64_t target_epoch;
    uint64_t move_started_at_ms;

    /* From the switch until the new owner has served it: who keeps the old copy. Otherwise 0. No
     * other move of the partition starts meanwhile. */
    uint64_t former_owner;
    uint64_t former_epoch; /* which it goes back to, should the new owner be abandoned */
};

static inline bool placement_is_moving(const struct placement *placement)
{
    return placement->target != 0 || placement->former_owner != 0;
}

/* The two ends of its move, before the switch or after it. Both are the owner if there is none. */
static inline uint64_t placement_source(const struct placement *placement)
{
    return placement->former_owner != 0 ? placement->former_owner : placement->owner;
}

static inline uint64_t placement_destination(const struct placement *placement)
{
    return placement->target != 0 ? placement->target : placement->owner;
}

struct partition_id {
    uint64_t topic_id;
    uint32_t index;
};

/* It borrows what it points to. */
struct member_change {
    uint64_t id;       /* the broker fills it in from `name`, if it is 0 */
    struct slice name; /* of the member as it is, or in an add or an update, as it is to be */
    struct slice peer_address;
    struct slice http_address;
    uint32_t level;
};

/* The topic is the change's. In a start the member is the target. In an abort it is the target that
 * the move must have, if any is named. The end of a rebalance has only an epoch, which is
 * catalog_rebalance_epoch's, or 0 for whichever there is. */
struct move_change {
    uint32_t partition;
    uint64_t target_epoch; /* the move that is meant; in an abort, 0 for whichever there is */
};

/* Why a member cannot be drained. */
enum drain_obstacle {
    DRAIN_BELOW_MIN_VOTERS = 1 << 0,
    DRAIN_NO_HEALTHY_MAJORITY = 1 << 1,
    DRAIN_NO_RECEIVERS = 1 << 2,
    DRAIN_OWNER_DEAD = 1 << 3,
};

/* Why something cannot go on. Both strings are constants. */
struct reason {
    const char *code; /* for programs */
    const char *message;
};

struct reason drain_obstacle_reason(enum drain_obstacle obstacle);

/* The members that a node cannot reach. A change carries its proposer's, so that the catalog can
 * place partitions on live nodes and still read no clock. */
struct absences {
    uint64_t ids[CATALOG_MAX_MEMBERS];
    uint32_t count;
};

static inline bool absences_include(const struct absences *absences, uint64_t id)
{
    for (uint32_t i = 0; i < absences->count; i++) {
        if (absences->ids[i] == id)
            return true;
    }
    return false;
}

static inline bool member_can_receive(const struct catalog_member *member,
                                      const struct absences *absences)
{
    return !member->is_draining && !absences_include(absences, member->id);
}

/* The partitions that count in the balance. */
static inline uint32_t member_load(const struct catalog_member *member)
{
    return member->owned_partitions - member->owned_system_partitions;
}

static inline bool member_holds_nothing(const struct catalog_member *member)
{
    return member->owned_partitions + member->outbound_moves + member->inbound_moves == 0;
}

/* A member's name follows the rule for topics' names. Fails with ERROR_INVALID. */
bool member_check_name(struct slice name, struct error *error);

/* Fills `error` in words meant for the client, and returns false. */
bool member_not_found(struct error *error);
