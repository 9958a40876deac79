/* consumer.h: a consumer as the catalog knows it, and the rules for its settings. */
#pragma once

#include "catalog/retry.h"

#define DEFAULT_CONSUMER_NAME "default"
#define NO_CONSUMER_ID UINT64_MAX
#define CONSUMER_EPHEMERAL_INACTIVE_MS (30 * SECOND_MS)
#define CONSUMER_MAX_INACTIVE_MS (3653 * DAY_MS)
#define CONSUMER_MAX_START_MS UINT64_C(253402300799999) /* the end of the year 9999 */

enum {
    DEFAULT_CONSUMER_ID = 0,
};

enum start_kind {
    START_EARLIEST,
    START_LATEST,
    START_AT_TIME,
};

struct consumer_start {
    enum start_kind kind;
    uint64_t time_ms;
};

/* Zeroed are the defaults. */
struct consumer_settings {
    struct consumer_start start;
    char *filter; /* NULL for none */
    bool paused;
    uint64_t inactive_ms;           /* 0: it is never deleted for want of use */
    uint64_t visibility_timeout_ms; /* 0: the topic's */
    uint64_t max_in_flight;         /* 0: the topic's */
};

/* For saying which of them a change gives. */
enum consumer_field {
    CONSUMER_FIELD_START = 1 << 0,
    CONSUMER_FIELD_FILTER = 1 << 1,
    CONSUMER_FIELD_PAUSED = 1 << 2,
    CONSUMER_FIELD_INACTIVE = 1 << 3,
    CONSUMER_FIELD_VISIBILITY_TIMEOUT = 1 << 4,
    CONSUMER_FIELD_MAX_IN_FLIGHT = 1 << 5,
};

/* Checks those in `which`. Fails with ERROR_INVALID, in words meant for the client. */
bool consumer_check_settings(const struct consumer_settings *settings, uint32_t which,
                             struct error *error);

/* Checks the filter of a consumer or of a link, likewise. Accepts NULL. */
bool catalog_check_filter(const char *filter, struct error *error);

struct catalog_consumer {
    /* DEFAULT_CONSUMER_ID, or the catalog's revision at its creation. So no other consumer ever has
     * it, and it is no link's epoch. */
    uint64_t id;
    char *name;
    bool is_ephemeral;
    bool has_own_backoff;
    uint64_t created_at_ms;
    uint64_t creator_id;     /* a user's, or 0 */
    uint64_t start_revision; /* the catalog's, at its creation or its last seek */
    struct consumer_settings settings;
    struct retry_settings retry;
};

struct catalog_topic;

/* A copy with the topic's values in place of those that it leaves to the topic. For the default
 * consumer that is all of `retry`. The caller clears the copy. */
struct catalog_consumer catalog_consumer_resolve(const struct catalog_consumer *consumer,
                                                 const struct catalog_topic *topic);

/* Accepts a zeroed one. */
void catalog_consumer_clear(struct catalog_consumer *consumer);
