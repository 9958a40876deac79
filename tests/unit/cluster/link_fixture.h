/* link_fixture.h: nodes' links on loopback. Each node has a loop of its own, so that a test can
 * pause one, and all share a clock that moves only when the test says. */
#pragma once

#include "base/buffer.h"
#include "cluster/links.h"
#include "unit/test.h"

#include <glib.h>

#define RIG_SECRET "a secret for the tests of links"

enum {
    RIG_CLUSTER = 77,
    RIG_MAX_NODES = 4, /* their ids start at 1 */
};

struct rig {
    uint64_t now_ms;
    struct rig_node *nodes[RIG_MAX_NODES + 1];
};

/* What one channel has been told. */
struct rig_ear {
    struct rig_node *node;
    bool is_linked[RIG_MAX_NODES + 1];
    size_t links_total;
    GPtrArray *frames; /* of GBytes */
};

/* What has come of a call that answers later. */
struct rig_outcome {
    struct rig_node *node;
    bool is_done;
    int socket;
    char answer[64];
    struct error failure;
};

struct rig_node {
    struct rig *rig;
    uint64_t id;
    uv_loop_t loop;
    struct runtime runtime;
    struct logger logger;
    char *log;
    size_t log_size;
    struct links *links; /* NULL once closed */
    struct error failure;
    uint16_t port;
    char address[32];
    bool is_paused;

    size_t callbacks_total;
    size_t close_at_callback; /* 0 for never */
    struct rig_ear ears[CHANNEL_END];
    struct rig_outcome accepted_stream;
    struct join_request *request;
    char question[64];
    size_t disownments_total;
};

struct rig_options {
    uint64_t id;
    uint16_t port;
    const char *host;
    const char *secret;
    const char *previous_secret;
    const char *certificate_file;
    const char *key_file;
    const char *ca_file;
    uint64_t cluster;
    bool is_outside;     /* it does not enter a cluster */
    bool is_broker_late; /* the test starts that channel */
};

void rig_free(struct rig *rig);
#define RIG(name) __attribute__((cleanup(rig_free))) struct rig name = {.now_ms = SECOND_MS}

/* Replaces any node with that id. If its links cannot be opened, `failure` says why. */
struct rig_node *rig_start(struct rig *rig, struct rig_options options);
#define RIG_START(rig, ...) rig_start(rig, (struct rig_options){__VA_ARGS__})

void rig_listen(struct rig_node *node, enum link_channel channel);
void rig_close(struct rig_node *node);

/* Makes `to` the only target of `from`. */
void rig_aim(struct rig_node *from, const struct rig_node *to);

/* Aims, and waits for the link. */
void rig_link(struct rig_node *from, const struct rig_node *to);
bool rig_are_linked(const struct rig_node *one, const struct rig_node *other);

void rig_send(struct rig_node *from, enum link_channel channel, uint64_t to, struct slice body);
uint64_t rig_backlog_bytes(struct rig_node *from, uint64_t to);
void rig_dial_raft(struct rig_node *from, uint64_t to, struct rig_outcome *outcome);
void rig_ask(struct rig_node *from, const char *address, struct rig_outcome *outcome);

/* Closes the sockets that it was given. */
void rig_outcome_clear(struct rig_outcome *outcome);

const char *rig_log(struct rig_node *node);
uint64_t rig_refusals(const struct rig_node *node);

/* One turn of one node, or of each that is not paused. */
void rig_turn_node(struct rig_node *node);
void rig_turn(struct rig *rig);

void rig_pass(struct rig *rig, uint64_t duration_ms);

/* Turns, with the clock still, until `condition` holds. Fails after a long while. */
#define RIG_AWAIT(rig, condition)                                                                  \
    for (int64_t end_us = g_get_monotonic_time() + 30L * G_USEC_PER_SEC; !(condition);             \
         rig_turn(rig))                                                                            \
    EXPECT(g_get_monotonic_time() < end_us)

/* Lets time pass until `condition` holds, which it must within `limit_ms`. */
#define RIG_AWAIT_WITHIN(rig, limit_ms, condition)                                                 \
    for (uint64_t end_ms = (rig)->now_ms + (limit_ms); !(condition); rig_pass(rig, 1))             \
    EXPECT((rig)->now_ms < end_ms)
