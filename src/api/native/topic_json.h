/* topic_json.h: topics and their links, as clients see them. Pure.
 * Each function returns a new reference. `catalog` gives the names of a parent and of children. */
#pragma once

#include "broker/command.h"

#include <jansson.h>

json_t *topic_json(const struct catalog_topic *topic, const struct catalog *catalog);

/* With the statistics of one partition, or of all for ANY_PARTITION. */
json_t *topic_json_details(const struct describe *found, const struct catalog *catalog,
                           uint32_t partition, const char *node_id);

/* Up to `limit` of the topics whose names follow `after`. */
json_t *topic_json_page(const struct catalog *catalog, struct slice after, size_t limit,
                        bool with_system);

json_t *topic_json_children(const struct describe *found);
