/* inspection.h: checks of priority queues that need every node to be well. */
#pragma once

#include "crawlers.h"

/* Lets the open calls end. Then reads every message, counts, and bounds the bytes on the disk. */
void inspection_run(struct crawlers *crawlers);

/* Deletes all queues and inspects, so that no content may be left. */
void inspection_dismantle(struct crawlers *crawlers);
