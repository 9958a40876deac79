#include "unit/cluster/link_actor.h"

#include "base/wire.h"
#include "net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

enum {
    VERDICT_OFFSET = 32,
};

void actor_close(struct actor *actor)
{
    SSL_free(actor->ssl);
    close(actor->socket);
}

struct actor actor_knock(const struct rig_node *node, const char *source)
{
    struct sockaddr_in from;
    struct sockaddr_in to;
    uv_ip4_addr(source, 0, &from);
    uv_ip4_addr("127.0.0.1", node->port, &to);
    struct actor actor = {.rig = node->rig, .socket = socket(AF_INET, SOCK_STREAM, 0)};
    EXPECT_EQUAL(bind(actor.socket, (struct sockaddr *)&from, sizeof from), 0);
    EXPECT_EQUAL(connect(actor.socket, (struct sockaddr *)&to, sizeof to), 0);
    return actor;
}

void actor_shake_hands(struct actor *actor, bool is_dialler, const struct identity *identity)
{
    SSL_CTX *settings = SSL_CTX_new(TLS_method());
    if (identity != NULL)
        EXPECT(SSL_CTX_use_cert_and_key(settings, identity->certificate, identity->key, NULL, 1));
    actor->ssl = SSL_new(settings);
    SSL_CTX_free(settings);
    fcntl(actor->socket, F_SETFL, O_NONBLOCK);
    setsockopt(actor->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    SSL_set_fd(actor->ssl, actor->socket);
    RIG_AWAIT(actor->rig, (is_dialler ? SSL_connect(actor->ssl) : SSL_accept(actor->ssl)) == 1);
    EXPECT_EQUAL(SSL_version(actor->ssl), TLS1_3_VERSION);
}

struct actor actor_dial(const struct rig_node *node)
{
    struct actor actor = actor_knock(node, "127.0.0.1");
    actor_shake_hands(&actor, true, NULL);
    return actor;
}

struct actor actor_be_dialled(struct rig_node *node, const struct identity *identity)
{
    uint16_t port = 0;
    struct error error;
    int listener = listener_open("127.0.0.1", &port, &error);
    fcntl(listener, F_SETFL, O_NONBLOCK);
    g_autofree char *address = g_strdup_printf("127.0.0.1:%u", port);
    links_set_members(node->links, &(struct link_target){ACTOR_NODE, address, NULL}, 1, NULL, 0);

    struct actor actor = {.rig = node->rig};
    RIG_AWAIT(node->rig, (actor.socket = accept(listener, NULL, NULL)) >= 0);
    close(listener);
    actor_shake_hands(&actor, false, identity);
    return actor;
}

struct greeting actor_hello(const struct rig_node *node)
{
    return (struct greeting){
        .oldest_version = PEER_PROTOCOL_OLDEST,
        .newest_version = PEER_PROTOCOL_NEWEST,
        .purpose = PURPOSE_LINK,
        .cluster = RIG_CLUSTER,
        .node = ACTOR_NODE,
        .meant_node = node->id,
    };
}

struct actor_greeting actor_prove(const struct actor *actor, struct greeting greeting)
{
    struct greeting_keys keys = {0};
    struct error error;
    EXPECT(greeting_keys_add(&keys, SLICE(RIG_SECRET), &error));
    struct greeting_speaker speaker = {.is_dialler = !SSL_is_server(actor->ssl)};
    EXPECT(SSL_export_keying_material(actor->ssl, speaker.binding, sizeof speaker.binding,
                                      GREETING_BINDING_LABEL, strlen(GREETING_BINDING_LABEL), NULL,
                                      0, 0));
    struct buffer bytes = {0};
    greeting_write(&bytes, &greeting, &speaker, keys.keys, keys.count);
    struct actor_greeting proven;
    memcpy(proven.bytes, bytes.data, sizeof proven.bytes);
    buffer_free(&bytes);
    return proven;
}

void actor_write(struct actor *actor, struct slice bytes)
{
    ERR_clear_error();
    RIG_AWAIT(actor->rig, SSL_write(actor->ssl, bytes.data, (int)bytes.size) > 0);
}

void actor_greet(struct actor *actor, struct actor_greeting greeting)
{
    actor_write(actor, slice_of(greeting.bytes, sizeof greeting.bytes));
}

struct actor_greeting actor_hear(struct actor *actor)
{
    struct actor_greeting heard;
    RIG_AWAIT(actor->rig, SSL_read(actor->ssl, heard.bytes, GREETING_BYTES) == GREETING_BYTES);
    return heard;
}

enum verdict actor_hear_verdict(struct actor *actor)
{
    struct actor_greeting heard = actor_hear(actor);
    return (enum verdict)wire_load_u64(heard.bytes + VERDICT_OFFSET);
}

bool actor_is_cut_off(const struct actor *actor)
{
    char dropped[4096];
    ssize_t size = 1;
    while (size > 0)
        size = recv(actor->socket, dropped, sizeof dropped, MSG_DONTWAIT);
    return size == 0 || errno != EAGAIN;
}
