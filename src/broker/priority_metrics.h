/* priority_metrics.h: what this node's priority queues have done, for a front door to serve. */
#pragma once

#include "base/buffer.h"

struct broker;

/* Appends whole families in Prometheus's text format, under Deckard's names; nothing if priority
 * queues have never been used. Labels hold the prefixes of queues' names, and clients' reasons. */
void priority_metrics_write(const struct broker *broker, struct buffer *out);
