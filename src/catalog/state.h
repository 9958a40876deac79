/* state.h: what a catalog holds, and the edits that keep its indexes in step. The edits check
 * nothing and set no revision. Private to this folder. */
#pragma once

#include "catalog/catalog.h"

#include <glib.h>

/* Balanced trees rather than hash tables: listing needs the order, and no choice of names can slow
 * them down. */
struct catalog {
    uint64_t revision;
    GTree *by_id; /* owns the held_topics */
    GTree *by_name;
    GTree *by_folded_name; /* without regard to letter case */
    GTree *tombstones;     /* a set of ids */
    GTree *users_by_id;    /* owns the held_users */
    GTree *users_by_name;

    /* What counts towards the limits. */
    uint64_t topics;
    uint64_t partitions;
    uint64_t consumers;
    uint64_t patterns;
    uint64_t schema_bytes;
};

struct held_topic {
    struct catalog_topic topic;
    struct slice key;       /* its name */
    GTree *consumers_by_id; /* owns the held_consumers */
    GTree *consumers_by_name;
    GTree *children; /* held_topics, by their links' epochs */
    GTree *senders;  /* a set of the retry_owners whose dead letters come here */
};

struct held_consumer {
    struct catalog_consumer consumer;
    struct slice key; /* its name */
};

struct held_user {
    struct catalog_user user;
    struct slice key; /* its name */
};

/* Who has a set of retry settings. The default consumer stands for the topic itself. */
struct retry_owner {
    uint64_t topic_id;
    uint64_t consumer_id;
};

/* Without even the system topics. */
struct catalog *state_create_empty(void);

/* These three return NULL for none. */
struct held_topic *state_topic(const struct catalog *catalog, uint64_t id);
struct held_consumer *state_consumer(const struct held_topic *held, uint64_t id);
struct held_user *state_user(const struct catalog *catalog, uint64_t id);

/* It starts with the default retry settings, no link and no consumer. */
struct held_topic *state_add_topic(struct catalog *catalog, uint64_t id, struct slice name,
                                   const struct topic_settings *settings);

/* Also removes its consumers. It must have no link, no children and no senders. */
void state_remove_topic(struct catalog *catalog, struct held_topic *held);

void state_add_tombstone(struct catalog *catalog, uint64_t id);

/* It starts with the default settings. */
struct catalog_consumer *state_add_consumer(struct catalog *catalog, struct held_topic *held,
                                            uint64_t id, struct slice name);
void state_remove_consumer(struct catalog *catalog, struct held_topic *held, uint64_t id);

/* Copies `retry`, whose dead-letter topic must exist. */
void state_set_retry(struct catalog *catalog, struct retry_owner owner,
                     const struct retry_settings *retry);

/* Takes a reference of its own. */
void state_set_schemas(struct catalog *catalog, struct held_topic *held,
                       struct schema_history *schemas);

/* Copies `link`. A child with no schema takes its parent's history. */
void state_link(struct catalog *catalog, struct held_topic *child, const struct catalog_link *link);
void state_unlink(struct catalog *catalog, struct held_topic *child);

/* It starts with no password and no grants. */
struct catalog_user *state_add_user(struct catalog *catalog, uint64_t id, struct slice name);
void state_remove_user(struct catalog *catalog, uint64_t id);

/* Takes a reference of its own. */
void state_set_grants(struct catalog *catalog, struct catalog_user *user, struct grants *grants);

static inline bool state_is_system_id(uint64_t id)
{
    return id == EVENTS_TOPIC_ID || id == AUDIT_TOPIC_ID;
}

/* A copy to keep, in which an empty string is NULL. */
static inline char *state_copy_text(const char *text)
{
    return text != NULL && text[0] != '\0' ? g_strdup(text) : NULL;
}
