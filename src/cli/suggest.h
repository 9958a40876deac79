/* suggest.h: names from the server, for completion. Each adds owned strings to `words`, or nothing
 * if the server does not answer promptly. */
#pragma once

#include "cli/call.h"

void suggest_topics(struct call *call, GPtrArray *words);
void suggest_queues(struct call *call, GPtrArray *words);
void suggest_members(struct call *call, GPtrArray *words);
void suggest_users(struct call *call, GPtrArray *words);

/* Of the topic that the call's first operand names. */
void suggest_consumers(struct call *call, GPtrArray *words);
void suggest_children(struct call *call, GPtrArray *words);
