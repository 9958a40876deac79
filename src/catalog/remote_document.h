/* remote_document.h: remotes and their links in entries and snapshots. Private to this folder. */
#pragma once

#include "catalog/state.h"

/* An entry's part. What is decoded borrows from `object`. */
json_t *remote_encode_change(const struct catalog_change *change);
bool remote_decode_change(json_t *object, struct catalog_change *change, struct error *error);

/* A snapshot's part, which is NULL if there is nothing to say. It holds the stubs, and is restored
 * after the other topics. */
json_t *remote_encode_state(const struct catalog *catalog);
bool remote_restore_state(struct catalog *catalog, json_t *object, struct error *error);

/* A copy that owns its strings, and whose `keeper` the caller drops. */
struct remote_link remote_link_keep(const struct remote_link *link);
