/* schema_history.h: the versions of a topic's schema. The catalog keeps only their text. Whoever
 * proposes a version has compiled it, and has compared it with the one that it names as its base. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

/* Immutable and reference-counted, so topics and their copies share it; NULL is no schema. */
struct schema_history;

/* 0 for NULL. */
uint32_t schema_history_latest(const struct schema_history *history);

/* Versions count from 1. Both results are lent. */
struct slice schema_history_text(const struct schema_history *history, uint32_t version);
const char *schema_history_digest(const struct schema_history *history, uint32_t version);

/* These two accept NULL. */
struct schema_history *schema_history_ref(struct schema_history *history);
void schema_history_unref(struct schema_history *history);
