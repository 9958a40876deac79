/* moment.h: points in time as people type them, read as Unix milliseconds. Both functions fail
 * with ERROR_INVALID. */
#pragma once

#include "base/error.h"

#include <stdint.h>

uint64_t moment_now_ms(void);

/* A Unix time in milliseconds, or an ISO 8601 date with or without a time of day. With no zone it
 * is local time. A fraction of a millisecond rounds up, so that nothing is due early. */
bool moment_parse(const char *text, uint64_t *unix_ms, struct error *error);

/* The same, or a duration, which stands for that long before `now_ms`. */
bool moment_parse_past(const char *text, uint64_t now_ms, uint64_t *unix_ms, struct error *error);
