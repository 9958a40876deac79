/* topic_metrics.h: the series of topics, their consumers and their children. Pure.
 * The format wants a family's samples together, while figures come a topic at a time. So each
 * family gathers text of its own, and they are joined at the end. */
#pragma once

#include "broker/command.h"

struct topic_metrics;

struct topic_metrics *topic_metrics_create(void);

/* Accepts NULL. */
void topic_metrics_destroy(struct topic_metrics *metrics);

/* Returns how many bytes of text that added. */
size_t topic_metrics_add(struct topic_metrics *metrics, const struct describe *found);

/* Moves all the text to the end of `out`. */
void topic_metrics_write(struct topic_metrics *metrics, struct buffer *out);
