/* topic.h: a topic as the catalog knows it, and the rules for its name and settings. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <stdint.h>

enum {
    TOPIC_MAX_NAME_BYTES = 200,
};

enum retention_policy {
    RETENTION_AGE,   /* a message goes when it is old, acked or not */
    RETENTION_ACKED, /* a message goes when it is acked, however old */
};

/* These numbers are stored: add to the end, and never reuse one. */
enum topic_setting {
    TOPIC_PARTITIONS,
    TOPIC_RETENTION_MS, /* 0: for ever */
    TOPIC_VISIBILITY_TIMEOUT_MS,
    TOPIC_MAX_IN_FLIGHT,
    TOPIC_MAX_ACKED_AHEAD, /* stored and shown; has no effect */
    TOPIC_RETENTION_POLICY,
    TOPIC_RETENTION_BYTES, /* 0: no cap */
    TOPIC_SETTING_COUNT,
};

struct topic_settings {
    uint64_t values[TOPIC_SETTING_COUNT];
};

struct catalog_topic {
    uint64_t id; /* never 0, and never reused */
    char *name;
    uint64_t created_at_ms;
    struct topic_settings settings;
    uint64_t revision;        /* the catalog's, when this topic last changed; a purge counts */
    uint64_t purged_revision; /* the catalog's at the last purge, or 0 */
};

/* 3 partitions, 7 days by age with no cap, 30-second leases, 1,024 of them a partition. */
struct topic_settings topic_default_settings(void);
