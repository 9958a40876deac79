/* snapshot_members.h: the parts of a snapshot that are about members, placements and tombstones.
 * Private to this folder. Each encoder returns NULL where its part is as on a lone node, and each
 * reader accepts NULL for that. */
#pragma once

#include "catalog/state.h"

json_t *snapshot_encode_cluster(const struct catalog *catalog);
json_t *snapshot_encode_placements(const struct catalog *catalog,
                                   const struct catalog_topic *topic);

/* Never NULL. */
json_t *snapshot_encode_tombstones(const struct catalog *catalog);

/* This comes first, and leaves out who is draining, which could forbid the topics' creation. */
bool snapshot_restore_cluster(struct catalog *catalog, json_t *cluster, member_set *draining,
                              struct error *error);
bool snapshot_restore_placements(struct catalog *catalog, struct held_topic *held, json_t *list,
                                 struct error *error);
bool snapshot_restore_tombstone(struct catalog *catalog, json_t *item, struct error *error);
