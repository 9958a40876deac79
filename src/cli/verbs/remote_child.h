/* remote_child.h: what the verbs for any child, and those for remotes, need of remote children. */
#pragma once

#include "cli/admin.h"

/* Like client_exchange, for a request that makes a check, of which a node allows one in 5 s. */
json_t *remote_child_exchange_in_turn(const struct call *call, struct request request,
                                      const json_t *body, struct error *error);

/* The `checks` and `warnings` of a test or a dry run. */
void remote_child_print_checks(const json_t *report);

/* `body` has the attach's fields. */
bool remote_child_attach(const struct call *call, json_t *body, struct error *error);

/* A table of those in a list of children that are remote, and of their partitions if it has them.
 */
void remote_child_print_all(const json_t *children);
