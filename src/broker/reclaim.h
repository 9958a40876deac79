/* reclaim.h: frees the disk that settled messages take up, in a topic that keeps messages until
 * they are acked. What lies before the oldest unsettled message is trimmed; after it, a segment is
 * removed if it is all dead, and compacted if only stragglers are left. */
#pragma once

#include "broker/local_topic.h"

/* False if there is more to do later. */
bool reclaim_topic(struct local_topic *topic);
