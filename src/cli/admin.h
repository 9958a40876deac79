/* admin.h: what verbs share in reading and writing the administrative API's JSON. */
#pragma once

#include "cli/call.h"
#include "cli/client.h"

/* The operand of a verb that acts on an existing topic. */
#define ADMIN_TOPIC_OPERAND                                                                        \
    {                                                                                              \
        .name = "TOPIC", .suggest = admin_suggest_topics                                           \
    }

/* A field's value; 0 or "" if it is missing or of another type. */
uint64_t admin_number(const json_t *object, const char *field);
const char *admin_text(const json_t *object, const char *field);

/* A new object with the field of each flag that was given and has one. */
json_t *admin_body_of_flags(const struct call *call);

/* If the server's error begins with one of those fields, names its flag. Returns false. */
bool admin_blame_flag(const struct call *call, struct error *error);

/* These return a new reference, or NULL and fill `error`. */
json_t *admin_describe_topic(struct client *client, const char *topic, struct error *error);
json_t *admin_list_topics(struct client *client, struct error *error);

/* What a topic's details add up to. */
struct topic_usage {
    uint64_t messages; /* stored, acked or not */
    uint64_t size_bytes;
    uint64_t ready;
    uint64_t leased;
};

struct topic_usage admin_topic_usage(const json_t *details);

void admin_suggest_topics(struct call *call, GPtrArray *words);
