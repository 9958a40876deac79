/* remotes.h: this node's part in copying topics to other clusters. It sends the partitions that the
 * broker serves, and answers the other nodes' inquiries. Calls run on the loop thread. */
#pragma once

#include "broker/broker.h"
#include "remote/guard.h"
#include "remote/keyring.h"
#include "remote/pace.h"

#include <uv.h>

struct remotes;

struct remotes_settings {
    struct guard_settings guard;
    uint64_t max_held_bytes;
    bool is_api_hop_encrypted; /* the operator's word that a password reaches this node safely */
};

struct remotes_options {
    /* These four must outlive the result. */
    uv_loop_t *loop;
    struct runtime *runtime;
    struct broker *broker;
    const char *node_name;

    struct remotes_settings settings;
    const char *secret; /* these two may be NULL */
    const char *previous_secret;
    bool is_secured;
};

/* Fails with ERROR_INVALID. */
bool remotes_check_settings(const struct remotes_settings *settings, struct error *error);

/* The settings must have passed that check. */
struct remotes *remotes_create(const struct remotes_options *options);

/* Accepts NULL. Call it once the broker has stopped, and before that is closed. */
void remotes_destroy(struct remotes *remotes);

/* Once the broker is ready: fails with ERROR_INVALID if there are remotes and no secret. */
bool remotes_check_start(const struct remotes *remotes, struct error *error);

const struct guard *remotes_guard(const struct remotes *remotes);
const struct keyring *remotes_keyring(const struct remotes *remotes);

/* Whether this node may take a password. Fails with ERROR_PRECONDITION. */
bool remotes_check_may_seal(const struct remotes *remotes, struct error *error);

/* As pace_admit. */
uint64_t remotes_admit(struct remotes *remotes, enum paced kind, uint64_t subject);

/* In the Prometheus text format. They name topics, so are for admins. */
void remotes_append_metrics(const struct remotes *remotes, struct buffer *out);

/* How long until age takes a message of `parent` that is `lag_ms` old; NEVER if it does not. */
uint64_t remotes_headroom_ms(const struct catalog_topic *parent, uint64_t lag_ms);
