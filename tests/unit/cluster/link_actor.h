/* link_actor.h: the other end of a connection, played by hand. Every wait turns the rig. */
#pragma once

#include "cluster/link/greeting.h"
#include "unit/cluster/link_fixture.h"
#include "unit/net/certificate_fixture.h"

enum {
    ACTOR_NODE = RIG_MAX_NODES,
};

struct actor {
    struct rig *rig;
    int socket;
    SSL *ssl; /* NULL before the handshake */
};

struct actor_greeting {
    char bytes[GREETING_BYTES];
};

void actor_close(struct actor *actor);
#define ACTOR __attribute__((cleanup(actor_close))) struct actor

/* Only connects, from the loopback address `source`. */
struct actor actor_knock(const struct rig_node *node, const char *source);

/* These two finish the handshake too. The second has `node` dial it as ACTOR_NODE. */
struct actor actor_dial(const struct rig_node *node);
struct actor actor_be_dialled(struct rig_node *node, const struct identity *identity);

void actor_shake_hands(struct actor *actor, bool is_dialler, const struct identity *identity);

/* What a true member would say to `node`. */
struct greeting actor_hello(const struct rig_node *node);

/* With a proof that is good for this connection. */
struct actor_greeting actor_prove(const struct actor *actor, struct greeting greeting);

void actor_write(struct actor *actor, struct slice bytes);
void actor_greet(struct actor *actor, struct actor_greeting greeting);
struct actor_greeting actor_hear(struct actor *actor);
enum verdict actor_hear_verdict(struct actor *actor);

/* Drops what has arrived, and says whether the node has stopped sending. */
bool actor_is_cut_off(const struct actor *actor);
