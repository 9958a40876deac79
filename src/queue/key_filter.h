/* key_filter.h: patterns over keys, in tokens that dots separate. The token * stands for any one
 * token, and a last token > for one or more: orders.*.paid, orders.> */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum {
    KEY_FILTER_MAX_BYTES = 256,
};

/* Fails with ERROR_INVALID, in words meant for the client. An empty filter is allowed. */
bool key_filter_check(struct slice filter, struct error *error);

/* An empty filter matches every key. No other matches an empty key. A key may have empty tokens,
 * which only a wildcard matches. */
bool key_filter_matches(struct slice filter, struct slice key);
