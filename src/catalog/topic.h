/* topic.h: a topic as the catalog knows it, and the rules for its name and settings. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/units.h"
#include "catalog/member.h"
#include "catalog/remote.h"
#include "catalog/retry.h"
#include "catalog/schema_history.h"

#include <jansson.h>
#include <stdint.h>

enum {
    TOPIC_MAX_NAME_BYTES = 200,
    TOPIC_MAX_PARTITIONS = 108,
    TOPIC_MAX_CHILDREN = 108,
    TOPIC_MAX_ANNEX_BYTES = 128 * 1024, /* as compact JSON */
};

#define TOPIC_MAX_TTL_MS (3653 * DAY_MS) /* ten years */
#define TOPIC_MAX_DELAY_MS TOPIC_MAX_TTL_MS
#define TOPIC_MAX_LINK_DELAY_MS (365 * DAY_MS)

/* Every catalog has these system topics from the start. */
#define EVENTS_TOPIC_NAME "_events"
#define EVENTS_TOPIC_ID UINT64_C(1)
#define AUDIT_TOPIC_NAME "_audit"
#define AUDIT_TOPIC_ID UINT64_C(2)

/* These two are made when a priority queue is first used. The queues are in the partitions of the
 * first, which is hidden: it is placed and moved like any other, but no client can use it. */
#define PRIORITY_TOPIC_NAME "_priority"
#define PRIORITY_TOPIC_ID UINT64_C(3)
#define PRIORITY_AUDIT_TOPIC_NAME "_audit.priority"
#define PRIORITY_AUDIT_TOPIC_ID UINT64_C(4)

enum {
    PRIORITY_PARTITIONS = 24, /* which most small clusters share evenly */
    PRIORITY_LEVEL = 3,
};

enum retention_policy {
    RETENTION_AGE,   /* a message goes when it is old, acked or not */
    RETENTION_ACKED, /* a message goes when it is acked, however old */
};

/* Ends with NULL. */
extern const char *const retention_policy_names[];

/* Where Dray's rules and Amazon SQS's disagree, which of them a topic follows. */
enum delivery_rules {
    DELIVERY_RULES_DRAY,
    DELIVERY_RULES_SQS,
};

/* These numbers are stored: add to the end, and never reuse one. */
enum topic_setting {
    TOPIC_PARTITIONS,
    TOPIC_RETENTION_MS, /* 0: for ever */
    TOPIC_VISIBILITY_TIMEOUT_MS,
    TOPIC_MAX_IN_FLIGHT,
    TOPIC_MAX_ACKED_AHEAD, /* stored and shown; has no effect */
    TOPIC_RETENTION_POLICY,
    TOPIC_RETENTION_BYTES,   /* 0: no cap */
    TOPIC_TTL_MS,            /* for messages with none of their own; 0: none */
    TOPIC_DEDUPE_WINDOW_MS,  /* 0: ids are not checked */
    TOPIC_DELAY_MS,          /* for messages with no time of their own */
    TOPIC_ORDERED,           /* 0 or 1, and fixed for the topic's life */
    TOPIC_DELIVERY_RULES,    /* fixed likewise */
    TOPIC_MAX_AGE_MS,        /* older messages go, whatever the policy; 0: no limit */
    TOPIC_MAX_MESSAGE_BYTES, /* of a payload with its headers; 0: only the usual limits */
    TOPIC_DEDUPE_BY_KEY,     /* 0 or 1: whether an id repeats only one with the same key */
    TOPIC_SETTING_COUNT,
};

struct topic_settings {
    uint64_t values[TOPIC_SETTING_COUNT];
};

/* What ties a child to its parent. */
struct catalog_link {
    uint64_t parent_id; /* 0 if the topic is no child */
    uint64_t epoch;     /* the catalog's revision at the attach */
    uint64_t delay_ms;
    char *filter; /* NULL for none */

    /* Where copying starts in each of the parent's partitions. In any later one it starts at 0. */
    uint64_t *offsets;
    uint32_t offset_count;

    struct remote_link remote;
};

struct catalog_topic {
    uint64_t id; /* never 0, and never reused */
    char *name;
    uint64_t created_at_ms;
    struct topic_settings settings;
    struct retry_settings retry;
    struct catalog_link link;
    struct schema_history *schemas;
    struct placement *placements; /* one for each partition */
    uint64_t owner_id; /* the user that created it, who may have gone; 0 if security was off */
    bool is_system;    /* only the broker writes to it */

    /* An object that a front door keeps here, and that the catalog never looks into; NULL for none.
     * It is shared, so it is replaced and never edited. */
    json_t *annex;

    /* The catalog's, when this topic last changed. A purge counts, and so does any change to its
     * consumers or to which children it has. A change of placement does not. */
    uint64_t revision;
    uint64_t purged_revision; /* the catalog's at the last purge, or 0 */
};

static inline uint32_t topic_partition_count(const struct catalog_topic *topic)
{
    return (uint32_t)topic->settings.values[TOPIC_PARTITIONS];
}

static inline bool topic_has_sqs_rules(const struct catalog_topic *topic)
{
    return topic->settings.values[TOPIC_DELIVERY_RULES] == DELIVERY_RULES_SQS;
}

/* The lower of retention_ms and max_age_ms, or 0 if neither is set. */
static inline uint64_t topic_age_limit_ms(const struct catalog_topic *topic)
{
    uint64_t retention_ms = topic->settings.values[TOPIC_RETENTION_MS];
    uint64_t max_age_ms = topic->settings.values[TOPIC_MAX_AGE_MS];
    return retention_ms == 0 || (max_age_ms != 0 && max_age_ms < retention_ms) ? max_age_ms
                                                                               : retention_ms;
}

static inline bool topic_is_hidden(const struct catalog_topic *topic)
{
    return topic->id == PRIORITY_TOPIC_ID;
}

/* The other system topics are small, and stay where they are until their node is drained. */
static inline bool topic_counts_in_balance(const struct catalog_topic *topic)
{
    return !topic->is_system || topic->id == PRIORITY_TOPIC_ID;
}

static inline bool topic_is_stub(const struct catalog_topic *topic)
{
    return topic->link.remote.remote != NULL;
}

/* The caller clears the copy. Clearing accepts a zeroed topic. */
struct catalog_topic catalog_topic_copy(const struct catalog_topic *topic);
void catalog_topic_clear(struct catalog_topic *topic);

/* Frees what the link holds, and zeroes it. */
void catalog_link_clear(struct catalog_link *link);

/* Each rule's default_value. */
struct topic_settings topic_default_settings(void);

/* All that there is to know about one setting. */
struct topic_rule {
    const char *name; /* in JSON, on the wire and on the disk */
    uint64_t default_value;
    uint64_t min;
    uint64_t max;
    const char *zero_means;     /* if NULL, 0 is no value, and a client sends it for the default */
    bool only_grows;            /* a patch must raise it */
    bool is_fixed;              /* a patch cannot give it */
    bool is_boolean;            /* false or true in JSON */
    const char *const *choices; /* for an enum, its names in order and then NULL */
};

extern const struct topic_rule topic_rules[TOPIC_SETTING_COUNT];

/* Sets of settings have a bit for each. */
#define TOPIC_BIT(setting) (UINT32_C(1) << (setting))
#define TOPIC_ALL_SETTINGS (TOPIC_BIT(TOPIC_SETTING_COUNT) - 1)

bool catalog_is_name_character(char character);

/* These three fail with ERROR_INVALID, in words meant for the client. Consumers' names follow the
 * same rule as topics', so the error speaks of `what`, such as "consumer name". */
bool catalog_check_name(struct slice name, const char *what, struct error *error);
bool topic_check_name(struct slice name, struct error *error);
bool topic_check_settings(const struct topic_settings *settings, uint32_t which,
                          struct error *error);

/* NULL unless the id is a system topic's. */
const char *topic_system_name(uint64_t id);

/* Whether only a system topic may have this name, in any letter case. */
bool topic_name_is_reserved(struct slice name);

enum topic_request {
    TOPIC_REQUEST_CREATE,
    TOPIC_REQUEST_PATCH,
};

/* Reads the settings in the JSON object that a client sent, and removes their fields from it, which
 * leaves the caller those that are not settings. Names match in any letter case, and null counts as
 * absent. `settings` gets `defaults` for whatever is not in `given`. Fails with ERROR_INVALID_JSON
 * for a wrong type, and ERROR_INVALID for a value that breaks its rule. */
bool topic_settings_take(json_t *body, enum topic_request request,
                         const struct topic_settings *defaults, struct topic_settings *settings,
                         uint32_t *given, struct error *error);

/* Adds a field to `object` for each setting in `which`. */
void topic_settings_write(const struct topic_settings *settings, uint32_t which, json_t *object);

/* Reads back exactly what topic_settings_write wrote, over `settings`. Any other field or choice is
 * ERROR_NEWER_FORMAT. Ranges are not checked. */
bool topic_settings_read(json_t *object, struct topic_settings *settings, uint32_t *which,
                         struct error *error);
