/* schema.h: the part that a schema plays in `topic add` and `topic edit`. */
#pragma once

#include "cli/call.h"
#include "cli/client.h"

extern const struct flag schema_flag;
extern const struct flag schema_flag_base_version;

/* Like client_exchange, but adds the exact bytes of the call's --schema, if any, to `body`. */
json_t *schema_exchange(const struct call *call, struct request request, const json_t *body,
                        struct error *error);

/* If the call had a --schema, prints which version the topic is now at. */
void schema_announce(const struct call *call);
