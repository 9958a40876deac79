/* units.h: sizes in bytes and durations in milliseconds. */
#pragma once

#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define SECOND_MS UINT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

#define MILLISECOND_NS INT64_C(1000000)

/* A time that never comes. */
#define NEVER UINT64_MAX
