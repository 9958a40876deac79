/* route.h: how each kind of command is served when its partitions may be on other nodes. A router
 * stands in for the command's runner, and like it is called again after every wait. It hands a
 * command that needs no other node to the runner. */
#pragma once

#include "broker/local_topic.h"
#include "broker/routing/parts.h"

/* Takes any command on a topic as far as it can go. */
void route_command(struct command *command, struct local_topic *topic);

void route_settle(struct command *command, struct local_topic *topic);
void route_browse(struct command *command, struct local_topic *topic);
