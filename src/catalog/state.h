/* state.h: what a catalog holds. Private to this folder. */
#pragma once

#include "catalog/catalog.h"

#include <glib.h>

/* Balanced trees rather than hash tables: listing needs the order, and no choice of names can slow
 * them down. */
struct catalog {
    uint64_t revision;
    uint64_t partitions;
    GTree *by_id; /* owns the topics */
    GTree *by_name;
    GTree *by_folded_name; /* without regard to letter case */
    GTree *tombstones;     /* a set of ids */
};

/* Copies `topic`, for which a create has passed catalog_check. */
void catalog_add_topic(struct catalog *catalog, const struct catalog_topic *topic);

void catalog_add_tombstone(struct catalog *catalog, uint64_t id);

/* Raises the revision, and makes the change or says in `rejection` why not. */
void catalog_decide(struct catalog *catalog, const struct catalog_change *change,
                    struct error *rejection);
