/* duration.h: lengths of time as people type them: 250ms, 1.5s, 1h30m, 7d.
 *
 * A duration is an optional sign and then one or more decimal numbers, each with a unit: ns, us,
 * µs, ms, s, m, h or d. Only 0 needs no unit. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Rounds away from zero, so that only a zero gives 0. Fails with ERROR_INVALID, also for more than
 * 292 years. */
bool duration_parse(struct slice text, int64_t *duration_ms, struct error *error);

/* Appends a short form that duration_parse reads back. */
void duration_append(struct buffer *out, uint64_t duration_ms);
