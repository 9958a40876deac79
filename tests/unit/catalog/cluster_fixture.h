/* cluster_fixture.h: catalogs with several members. The member with the id N is named node-N. */
#pragma once

#include "unit/catalog/fixture.h"

#include <glib.h>

#define ABSENT(...)                                                                                \
    ((struct absences){{__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__} / sizeof(uint64_t)})

static inline struct catalog_change on_member(enum catalog_action action, uint64_t id)
{
    return (struct catalog_change){.action = action, .member.id = id};
}

static inline struct catalog_change announcing(enum catalog_action action, uint64_t id)
{
    g_autofree char *name = g_strdup_printf("node-%" G_GUINT64_FORMAT, id);
    return (struct catalog_change){.action = action,
                                   .member = {id, slice_of_string(g_intern_string(name)),
                                              SLICE("host:7943"), SLICE("host:7942"),
                                              CATALOG_LEVEL}};
}

static inline struct catalog_change joining(uint64_t id)
{
    return announcing(CATALOG_ADD_MEMBER, id);
}

static inline struct catalog_change without(struct absences absences, struct catalog_change change)
{
    change.absences = absences;
    return change;
}

static inline struct catalog_change abandoning(uint64_t id)
{
    return without(ABSENT(id), on_member(CATALOG_ABANDON_MEMBER, id));
}

/* Its members have the ids 1 to `count`, and it is not rebalancing. */
static inline struct catalog *cluster_of(uint64_t count)
{
    struct catalog *catalog = catalog_create();
    make(catalog, announcing(CATALOG_UPDATE_MEMBER, FOUNDER_ID));
    for (uint64_t id = 2; id <= count; id++)
        make(catalog, joining(id));
    make(catalog, (struct catalog_change){.action = CATALOG_END_REBALANCE});
    return catalog;
}

/* It is named for its id. `parent_id` may be 0. */
static inline struct catalog_change topic_of_size(uint64_t id, uint32_t partitions,
                                                  uint64_t parent_id)
{
    g_autofree char *name = g_strdup_printf("topic-%" G_GUINT64_FORMAT, id);
    struct catalog_change change = creation(g_intern_string(name), id);
    change.settings.values[TOPIC_PARTITIONS] = partitions;
    change.altered = TOPIC_BIT(TOPIC_PARTITIONS);
    change.link.other_id = parent_id;
    return change;
}

static inline struct placement place_of(const struct catalog *catalog, uint64_t topic_id,
                                        uint32_t index)
{
    return *catalog_find_placement(catalog, (struct partition_id){topic_id, index});
}

static inline struct catalog_change moving(uint64_t topic_id, uint32_t index, uint64_t target)
{
    return (struct catalog_change){.action = CATALOG_START_MOVE,
                                   .topic_id = topic_id,
                                   .member.id = target,
                                   .move.partition = index};
}

/* A later step of the move that the partition is in now. */
static inline struct catalog_change step_of(const struct catalog *catalog,
                                            enum catalog_action action, uint64_t topic_id,
                                            uint32_t index)
{
    struct placement placement = place_of(catalog, topic_id, index);
    uint64_t epoch = placement.target != 0 ? placement.target_epoch : placement.epoch;
    return (struct catalog_change){.action = action, .topic_id = topic_id, .move = {index, epoch}};
}

static inline void complete_move(struct catalog *catalog, uint64_t topic_id, uint32_t index)
{
    if (place_of(catalog, topic_id, index).target != 0)
        make(catalog, step_of(catalog, CATALOG_SWITCH_MOVE, topic_id, index));
    make(catalog, step_of(catalog, CATALOG_FINISH_MOVE, topic_id, index));
}

static inline uint32_t load_of(const struct catalog *catalog, uint64_t member)
{
    return member_load(catalog_find_member_id(catalog, member));
}

static inline uint32_t share_of(const struct catalog *catalog, uint64_t topic_id, uint64_t member)
{
    const struct catalog_topic *topic = catalog_find_id(catalog, topic_id);
    uint32_t share = 0;
    for (uint32_t i = 0; i < topic_partition_count(topic); i++)
        share += topic->placements[i].owner == member;
    return share;
}

/* The most less the least that a staying member has: of one topic, or with 0, of all. */
static inline uint32_t unevenness(const struct catalog *catalog, uint64_t topic_id)
{
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    FOR_EACH_MEMBER (member, catalog) {
        if (member->is_draining)
            continue;
        uint32_t count =
            topic_id != 0 ? share_of(catalog, topic_id, member->id) : member_load(member);
        least = MIN(least, count);
        most = MAX(most, count);
    }
    return most - least;
}

/* How many of the child's partitions are on the same node as its parent's. */
static inline uint32_t clashes_of(const struct catalog *catalog, uint64_t child_id)
{
    const struct catalog_topic *child = catalog_find_id(catalog, child_id);
    uint32_t clashes = 0;
    for (uint32_t i = 0; i < topic_partition_count(child); i++)
        clashes += child->placements[i].owner == place_of(catalog, child->link.parent_id, i).owner;
    return clashes;
}
