/* delivery.h: the settings and counts that topics and consumers both have, as flags and as rows of
 * a two-column table. */
#pragma once

#include "cli/flag.h"
#include "cli/table.h"

#include <jansson.h>

extern const struct flag delivery_flag_visibility;
extern const struct flag delivery_flag_max_in_flight;
extern const struct flag delivery_flag_backoff;
extern const struct flag delivery_flag_max_deliveries;
extern const struct flag delivery_flag_dead_letter_topic;
extern const struct flag delivery_flag_on_exhausted;

#define DELIVERY_FLAGS                                                                             \
    &delivery_flag_visibility, &delivery_flag_max_in_flight, &delivery_flag_backoff,               \
        &delivery_flag_max_deliveries, &delivery_flag_dead_letter_topic,                           \
        &delivery_flag_on_exhausted

/* `owner` is a topic or a consumer, as the API gives it. */
void delivery_add_settings(struct table *table, const json_t *owner);
void delivery_add_counts(struct table *table, const json_t *owner);

/* Ready, leased, delayed and blocked together. */
uint64_t delivery_unsettled(const json_t *owner);

/* Prints where its dead letters go, if anywhere: the server may have made that topic unasked. */
void delivery_announce_dead_letters(const json_t *owner);
