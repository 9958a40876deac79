/* retry.h: the settings for failed deliveries, which topics and consumers both have. */
#pragma once

#include "queue/retry.h"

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
