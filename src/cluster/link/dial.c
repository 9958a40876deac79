#include "cluster/link/dial.h"

#include "cluster/link/state.h"

/* It may outlive its dial and the links, since a lookup that has begun cannot be stopped. */
struct lookup {
    uv_getaddrinfo_t request;
    struct dial *dial; /* NULL once nobody waits */
};

struct dial {
    struct links *links;
    struct link link;
    struct dial_request request;
    char *address;
    struct timer deadline;
    struct error failure; /* the most telling so far */

    struct lookup *lookup;
    struct addrinfo *addresses;
    const struct addrinfo *untried;
    struct connection *connection;
};

void dial_cancel(struct dial *dial)
{
    if (dial == NULL)
        return;
    if (dial->lookup != NULL) {
        dial->lookup->dial = NULL;
        uv_cancel((uv_req_t *)&dial->lookup->request);
    }
    if (dial->connection != NULL)
        connection_close(dial->connection);
    timer_stop(dial->links->options.runtime, &dial->deadline);
    link_remove(&dial->link);
    uv_freeaddrinfo(dial->addresses);
    g_free(dial->address);
    g_free(dial);
}

void dial_finish(struct dial *dial, struct connection *connection)
{
    struct dial_request request = dial->request;
    struct error failure = dial->failure;
    dial_cancel(dial);
    request.done(request.context, connection, connection == NULL ? &failure : NULL);
}

static void on_deadline(struct timer *timer)
{
    dial_finish(CONTAINER_OF(timer, struct dial, deadline), NULL);
}

static void fail_this_turn(struct dial *dial)
{
    timer_start_this_turn(dial->links->options.runtime, &dial->deadline, TURN_DECIDE);
}

static void on_proven(void *owner)
{
    struct dial *dial = owner;
    dial_finish(dial, g_steal_pointer(&dial->connection));
}

static void try_next_address(struct dial *dial);

/* What one address refused us for says more than that another could not be reached. */
static void on_lost(void *owner, const struct error *cause)
{
    struct dial *dial = owner;
    dial->connection = NULL;
    if (cause->code != ERROR_UNAVAILABLE || dial->failure.code == ERROR_UNAVAILABLE)
        dial->failure = *cause;
    if (dial->untried != NULL)
        try_next_address(dial);
    else
        dial_finish(dial, NULL);
}

static void try_next_address(struct dial *dial)
{
    static const struct connection_events events = {.proven = on_proven, .lost = on_lost};
    dial->connection = connection_dial(dial->links, dial->untried->ai_addr, dial->request.purpose,
                                       dial->request.node);
    connection_adopt(dial->connection, &events, dial);
    dial->untried = dial->untried->ai_next;
}

static void follow_lookup(struct dial *dial, int status, struct addrinfo *addresses)
{
    dial->untried = dial->addresses = addresses;
    if (status == 0) {
        try_next_address(dial);
        return;
    }
    error_set(&dial->failure, ERROR_UNAVAILABLE, "its name cannot be resolved: %s",
              uv_strerror(status));
    fail_this_turn(dial);
}

static void on_looked_up(uv_getaddrinfo_t *request, int status, struct addrinfo *addresses)
{
    g_autofree struct lookup *lookup = CONTAINER_OF(request, struct lookup, request);
    if (lookup->dial == NULL) {
        uv_freeaddrinfo(addresses);
        return;
    }
    lookup->dial->lookup = NULL;
    follow_lookup(lookup->dial, status, addresses);
}

/* A number needs no name server, so it does not queue behind names that wait for one. */
static void look_up(struct dial *dial, const char *host, const char *service)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    struct addrinfo *addresses = NULL;
    if (getaddrinfo(host, service, &hints, &addresses) == 0) {
        follow_lookup(dial, 0, addresses);
        return;
    }
    hints.ai_flags = 0;
    dial->lookup = g_new0(struct lookup, 1);
    dial->lookup->dial = dial;
    int status = uv_getaddrinfo(dial->links->options.loop, &dial->lookup->request, on_looked_up,
                                host, service, &hints);
    if (status != 0) {
        g_free(g_steal_pointer(&dial->lookup));
        follow_lookup(dial, status, NULL);
    }
}

static void resolve(struct dial *dial)
{
    g_autofree char *uri = g_strconcat("dray://", dial->address, NULL);
    g_autofree char *host = NULL;
    int port = 0;
    if (g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) && port > 0) {
        g_autofree char *service = g_strdup_printf("%d", port);
        look_up(dial, host, service);
        return;
    }
    error_set(&dial->failure, ERROR_INVALID,
              "\"%s\" is not an address: write host:port, with an IPv6 host in brackets",
              dial->address);
    fail_this_turn(dial);
}

struct dial *dial_start(struct links *links, const struct dial_request *request)
{
    struct dial *dial = g_new0(struct dial, 1);
    dial->links = links;
    dial->request = *request;
    dial->address = g_strdup(request->address);
    dial->deadline.fire = on_deadline;
    error_set(&dial->failure, ERROR_UNAVAILABLE, "it did not answer in time");
    list_append(&links->dials, &dial->link);
    if (request->timeout_ms != NEVER)
        timer_start(links->options.runtime, &dial->deadline, request->timeout_ms);
    if (dial->address != NULL)
        resolve(dial);
    return dial;
}

bool dial_has_greeted(const struct dial *dial)
{
    return dial->connection != NULL && dial->connection->is_greeted;
}

struct dial *dial_find_waiting(struct links *links, uint64_t node)
{
    LIST_FOR_EACH_OF (struct dial, link, dial, &links->dials) {
        if (dial->address == NULL && dial->request.node == node)
            return dial;
    }
    return NULL;
}

void dial_finish_all(struct links *links)
{
    for (struct link *link; (link = list_pop(&links->dials)) != NULL;)
        dial_finish(CONTAINER_OF(link, struct dial, link), NULL);
}
