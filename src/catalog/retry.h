/* retry.h: the settings for failed deliveries, which topics and consumers both have. */
#pragma once

#include "base/error.h"
#include "queue/retry.h"

#define DEAD_LETTER_SUFFIX ".dead"

enum {
    RETRY_MOST_DELIVERIES = 1000000,
};

enum on_exhausted {
    EXHAUSTED_DEAD_LETTER,
    EXHAUSTED_DROP,
};

/* Zeroed are the defaults. */
struct retry_settings {
    struct retry_policy policy;
    enum on_exhausted on_exhausted;
    char *dead_letter_topic; /* NULL for none. In the catalog it names a topic that exists */
};

/* For saying which of them a change gives. */
enum retry_field {
    RETRY_BACKOFF = 1 << 0,
    RETRY_MAX_DELIVERIES = 1 << 1,
    RETRY_ON_EXHAUSTED = 1 << 2,
    RETRY_DEAD_LETTER_TOPIC = 1 << 3,
};

/* Checks each of those in `which` by itself. Fails with ERROR_INVALID, in words meant for the
 * client. */
bool retry_check_settings(const struct retry_settings *settings, uint32_t which,
                          struct error *error);
