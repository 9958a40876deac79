/* remote.h: other clusters, and the links that copy topics to them, as the catalog knows them.
 *
 * A link's child is a stub: a topic with no partitions, consumers or owner, which holds the link's
 * name and settings. It exists only for as long as the link does. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/units.h"

#include <jansson.h>

struct catalog;
struct catalog_topic;

enum {
    REMOTE_LEVEL = 2, /* of all entries about them */
    CATALOG_MAX_REMOTES = 64,
    REMOTE_MAX_NAME_BYTES = 63,
    REMOTE_MAX_LINKS = 16, /* of one parent */
    REMOTE_MAX_LANES = 8,
    REMOTE_MAX_SKIPS = 4000, /* in one partition; past this, the earliest are forgotten */
    REMOTE_MAX_REASON_BYTES = 256,
};

#define REMOTE_MIN_RETENTION_MS DAY_MS /* of a parent */

enum remote_limit {
    REMOTE_MAX_IN_FLIGHT,
    REMOTE_REQUEST_TIMEOUT_MS,
    REMOTE_IDLE_TIMEOUT_MS,
    REMOTE_CONNECTION_AGE_MS,
    REMOTE_CHECK_INTERVAL_MS,
    REMOTE_LIMIT_COUNT,
};

struct remote_limits {
    uint64_t values[REMOTE_LIMIT_COUNT];
    bool compresses;
};

struct remote_limits remote_default_limits(void);
json_t *remote_limits_write(const struct remote_limits *limits);

/* Reads what `object` gives over `limits`, by the rules for a client's JSON. */
bool remote_limits_read(json_t *object, struct remote_limits *limits, struct error *error);

/* The catalog can neither open nor judge it. */
struct sealed_password {
    const char *text;
    const char *fingerprint;
    const char *key_version;
    uint64_t key_used_since_ms; /* for any remote */
};

struct catalog_remote {
    uint64_t id; /* never reused */
    const char *name;
    const char *url;
    const char *username;
    const char *ca_pem; /* NULL for the system's roots */
    struct remote_limits limits;

    struct sealed_password password;
    uint64_t credential_version; /* how often the password has been set */
    uint64_t password_set_at_ms;
    const char *password_set_by;

    uint64_t revision; /* from 1. In a change, the one that it replaces */
    uint64_t created_at_ms;
    const char *created_by;

    json_t *keeper; /* owns the strings; NULL if they are borrowed */
};

/* The caller clears the copy. Clearing accepts a zeroed one. */
struct catalog_remote catalog_remote_copy(const struct catalog_remote *remote);
void catalog_remote_clear(struct catalog_remote *remote);

enum link_start {
    LINK_FROM_ATTACH,
    LINK_FROM_UNCONSUMED,
    LINK_FROM_EARLIEST,
    LINK_START_COUNT,
};

extern const char *const link_start_names[LINK_START_COUNT];

/* Zeroed, the child is local. */
struct remote_link {
    const char *remote; /* by name, so a remote that is made again takes its links back */
    const char *topic;
    const char *target_id; /* the topic's there; empty if the target shows none */
    bool target_is_dray;
    enum link_start from;
    uint32_t lanes;
    const char *created_by;

    bool is_paused;
    const char *pause_reason; /* these two may be NULL */
    const char *paused_by;
    uint64_t paused_at_ms;

    json_t *skips;  /* {"2":[41,45]}: offsets by partition, never changed in place; may be NULL */
    json_t *keeper; /* as above, and of `skips` too */
};

/* The offsets that are skipped in one partition, or NULL. */
const json_t *remote_link_skips(const struct remote_link *link, uint32_t partition);
bool remote_link_is_skipping(const struct remote_link *link, uint32_t partition, uint64_t offset);

/* It borrows all that it points to. A change to a link names the parent as its topic, and the stub
 * in its link_change. */
struct remote_change {
    struct catalog_remote remote; /* whole, as it is to be; in a delete, its name and id */
    bool is_forced;               /* a delete, even if links use it */

    /* Whole in an attach. A pause has the reason, and a resume what it found of the target. */
    struct remote_link link;

    uint32_t partition; /* of a skip */
    uint64_t offset;
};

/* Fails with ERROR_INVALID. */
bool remote_check_name(struct slice name, struct error *error);

/* These two fill `error` in words meant for the client, and return false. */
bool remote_not_found(struct error *error);
bool stub_refuse(const struct catalog_topic *stub, struct error *error);

/* These return NULL for none, and lend as catalog_find does. Remotes come in the order of their
 * names, and stubs in that of their ids. */
const struct catalog_remote *catalog_find_remote(const struct catalog *catalog, struct slice name);
const struct catalog_remote *catalog_next_remote(const struct catalog *catalog, const char *name);
const struct catalog_topic *catalog_next_stub(const struct catalog *catalog, uint64_t id);

/* The same among one parent's, in the order of attaching. NULL gives the first. */
const struct catalog_topic *catalog_next_stub_of(const struct catalog *catalog, uint64_t parent_id,
                                                 const struct catalog_topic *previous);

const struct catalog_topic *catalog_newest_stub_of(const struct catalog *catalog,
                                                   uint64_t parent_id);

#define FOR_EACH_REMOTE(item, catalog)                                                             \
    for (const struct catalog_remote *(item) = catalog_next_remote((catalog), ""); (item) != NULL; \
         (item) = catalog_next_remote((catalog), (item)->name))

#define FOR_EACH_STUB(item, catalog)                                                               \
    for (const struct catalog_topic *(item) = catalog_next_stub((catalog), 0); (item) != NULL;     \
         (item) = catalog_next_stub((catalog), (item)->id))

#define FOR_EACH_STUB_OF(item, catalog, parent_id)                                                 \
    for (const struct catalog_topic *(item) = catalog_next_stub_of((catalog), (parent_id), NULL);  \
         (item) != NULL; (item) = catalog_next_stub_of((catalog), (parent_id), (item)))
