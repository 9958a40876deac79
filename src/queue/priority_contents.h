/* priority_contents.h: the offsets of the contents that messages still have. Neighbours share an
 * entry, so they cost half a byte each while they are dense, and about 14 bytes at worst. */
#pragma once

#include "queue/priority_order.h"

#include <glib.h>

/* Zeroed is empty. */
struct live_contents {
    struct order groups;
};

void live_contents_mark(struct live_contents *contents, uint64_t offset, bool is_live);

/* Counts those from `from` up to, and not including, `to`. Appends them in order to `offsets`, an
 * array of uint64_t, unless that is NULL. */
uint64_t live_contents_between(const struct live_contents *contents, uint64_t from, uint64_t to,
                               GArray *offsets);

void live_contents_clear(struct live_contents *contents);
