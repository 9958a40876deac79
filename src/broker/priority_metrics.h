/* priority_metrics.h: what this node's priority queues have done, for a front door to serve. */
#pragma once

#include "base/buffer.h"
#include "catalog/access.h"

struct broker;

/* Appends whole families in Prometheus's text format, under Deckard's names; nothing if priority
 * queues have never been used. Labels hold the prefixes of queues' names, and clients' reasons, so
 * `reader` gets only the series of a prefix P with a grant that matches "P" or "P::". */
void priority_metrics_write(const struct broker *broker, struct caller reader, struct buffer *out);
