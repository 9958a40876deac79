#include "cluster/link/dial.h"
#include "cluster/link/raft_streams.h"
#include "cluster/link/state.h"
#include "net/listener.h"

#include <openssl/crypto.h>

#define TICK_MS UINT64_C(250)

/* The most that the time between two ticks counts for. */
#define MAX_TICK_MS (2 * TICK_MS)

static uint64_t awake_at(const struct links *links, uint64_t steady_ms)
{
    return links->awake_ms + MIN(steady_ms - links->ticked_at_ms, MAX_TICK_MS);
}

uint64_t links_awake_ms(const struct links *links)
{
    return awake_at(links, runtime_steady_ms(links->options.runtime));
}

static void on_tick(struct timer *timer)
{
    struct links *links = CONTAINER_OF(timer, struct links, ticker);
    uint64_t now_ms = runtime_steady_ms(links->options.runtime);
    links->awake_ms = awake_at(links, now_ms);
    links->ticked_at_ms = now_ms;
    timer_start(links->options.runtime, timer, TICK_MS);
    LIST_FOR_EACH_OF (struct connection, among_all, connection, &links->connections)
        connection_tick(connection);
}

static bool make_keys(struct links *links, const struct links_options *options, struct error *error)
{
    if (!greeting_keys_add(&links->keys, options->secret, error))
        return error_prefix(error, "the cluster secret");
    return options->previous_secret == NULL ||
           greeting_keys_add(&links->keys, slice_of_string(options->previous_secret), error) ||
           error_prefix(error, "the previous cluster secret");
}

static bool open_tls(struct links *links, struct error *error)
{
    const struct links_options *options = &links->options;
    bool has_ca = options->ca_file != NULL;
    if ((options->certificate_file != NULL) != has_ca || (options->key_file != NULL) != has_ca)
        return error_set(error, ERROR_INVALID,
                         "mutual TLS between nodes needs a certificate, its key and a CA file: "
                         "give all three or none");
    struct tls_options tls = {
        .certificate_file = options->certificate_file,
        .key_file = options->key_file,
        .client_ca_file = options->ca_file,
        .client_auth = has_ca ? TLS_CLIENT_AUTH_REQUIRED : TLS_CLIENT_AUTH_OFF,
        .is_for_peers = true,
    };
    links->tls = tls_context_open(&tls, error);
    return links->tls != NULL || error_prefix(error, "the cluster port");
}

static struct links *create_links(const struct links_options *options)
{
    struct links *links = g_new0(struct links, 1);
    links->options = *options;
    links->options.host = links->options.previous_secret = NULL;
    links->options.secret = SLICE("");
    links->options.certificate_file = g_strdup(options->certificate_file);
    links->options.key_file = g_strdup(options->key_file);
    links->options.ca_file = g_strdup(options->ca_file);
    links->run = runtime_random(options->runtime);
    links->removed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    links->ticker.fire = on_tick;
    links->ticked_at_ms = runtime_steady_ms(options->runtime);
    list_init(&links->connections);
    list_init(&links->dials);
    mesh_init(links);
    return links;
}

static void free_links(struct links *links)
{
    mesh_free(&links->mesh);
    tls_context_close(links->tls);
    g_array_unref(links->removed);
    g_free((char *)links->options.certificate_file);
    g_free((char *)links->options.key_file);
    g_free((char *)links->options.ca_file);
    OPENSSL_cleanse(&links->keys, sizeof links->keys);
    g_free(links);
}

struct links *links_open(const struct links_options *options, struct error *error)
{
    struct links *links = create_links(options);
    int descriptor = -1;
    if (make_keys(links, options, error) && open_tls(links, error))
        descriptor = listener_open(options->host, &links->options.port, error);
    if (descriptor < 0) {
        free_links(links);
        return NULL;
    }
    handshake_queue_init(&links->handshakes, options->loop);
    links->handshakes.idler.data = links;
    links->open_handles++;
    door_open(links, descriptor);
    timer_start(options->runtime, &links->ticker, TICK_MS);
    return links;
}

void links_release(struct links *links)
{
    if (--links->open_handles == 0)
        free_links(links);
}

static void on_idler_closed(uv_handle_t *idler)
{
    links_release(idler->data);
}

void links_close(struct links *links)
{
    if (links == NULL)
        return;
    links->is_closed = true;
    timer_stop(links->options.runtime, &links->ticker);
    door_close(links);
    mesh_stop(links);
    dial_finish_all(links);

    struct error cause;
    error_set(&cause, ERROR_CANCELLED, "this node is stopping");
    LIST_FOR_EACH_OF (struct connection, among_all, connection, &links->connections)
        connection_fail(connection, &cause);
    uv_close((uv_handle_t *)&links->handshakes.idler, on_idler_closed);
}

uint16_t links_port(const struct links *links)
{
    return links->options.port;
}

void links_enter(struct links *links, uint64_t cluster_id)
{
    ASSERT(!links->has_entered || links->cluster_id == cluster_id);
    links->cluster_id = cluster_id;
    links->has_entered = true;
    mesh_dial_targets(links);
}

bool links_is_removed(const struct links *links, uint64_t node)
{
    for (size_t i = 0; i < links->removed->len; i++) {
        if (g_array_index(links->removed, uint64_t, i) == node)
            return true;
    }
    return false;
}

void links_set_members(struct links *links, const struct link_target *members, size_t member_count,
                       const uint64_t *removed, size_t removed_count)
{
    g_array_set_size(links->removed, 0);
    g_array_append_vals(links->removed, removed, (unsigned)removed_count);
    mesh_set_targets(links, members, member_count);
    for (size_t i = 0; i < removed_count; i++) {
        const struct neighbour *neighbour = mesh_find(&links->mesh, removed[i]);
        if (neighbour != NULL && neighbour->connection != NULL)
            connection_doom(neighbour->connection, "it has been removed from the cluster");
        raft_streams_end(links, removed[i]);
    }
}

bool links_reload(struct links *links, struct error *error)
{
    return links->options.ca_file == NULL || tls_context_reload(links->tls, error) ||
           error_prefix(error, "the cluster port");
}

struct links_statistics links_statistics(const struct links *links)
{
    struct tls_expiries expiries = {0};
    if (links->options.ca_file != NULL)
        expiries = tls_context_expiries(links->tls);
    return (struct links_statistics){
        .sent_bytes_total = links->sent_bytes_total,
        .received_bytes_total = links->received_bytes_total,
        .refusals_total = links->refusals.total,
        .certificate_expires_at_ms = expiries.certificate_ms,
        .ca_expires_at_ms = expiries.last_ca_ms,
    };
}
