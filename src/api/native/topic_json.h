/* topic_json.h: topics as clients send and receive them. Pure. */
#pragma once

#include "broker/command.h"

#include <jansson.h>

/* Reads the body of a create or a patch into the settings of `change`. A create's name is appended
 * to `name`, unchecked. */
bool topic_json_read(struct slice body, enum topic_request request,
                     const struct topic_settings *defaults, struct catalog_change *change,
                     struct buffer *name, struct error *error);

/* These two return a new reference. */
json_t *topic_json(const struct catalog_topic *topic);

/* With the statistics of one partition, or of all for ANY_PARTITION. */
json_t *topic_json_details(const struct describe *found, uint32_t partition, const char *node_id);
