/* health.c: gRPC's standard probes. Every service is as well as the node. */
#include "api/grpc/exchange.h"
#include "api/grpc/services.h"

#include <grpc/health/v1/health.pb-c.h>

#define HEALTH(status) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##status

struct watch {
    struct grpc_call call;
    struct link link;
    Grpc__Health__V1__HealthCheckResponse told;
};

static bool names_service(struct slice name)
{
    for (size_t i = 0; i < grpc_service_count; i++) {
        if (slice_equal(name, slice_of_string(grpc_services[i]->name)))
            return true;
    }
    return name.size == 0;
}

static Grpc__Health__V1__HealthCheckResponse health_for(const struct grpc_call *call)
{
    const struct grpc_server *server = call->exchange->server;
    const Grpc__Health__V1__HealthCheckRequest *request = call->request;
    Grpc__Health__V1__HealthCheckResponse health = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    if (!names_service(grpc_slice(request->service)))
        health.status = HEALTH(SERVICE_UNKNOWN);
    else if (server->node.broker == NULL || server->is_shutting_down)
        health.status = HEALTH(NOT_SERVING);
    else
        health.status = HEALTH(SERVING);
    return health;
}

static void run_check(struct grpc_call *call)
{
    static const struct error unknown = {ERROR_NOT_FOUND,
                                         "there is no such service: reflection lists them"};
    Grpc__Health__V1__HealthCheckResponse health = health_for(call);
    if (health.status == HEALTH(SERVICE_UNKNOWN))
        grpc_fail(call, &unknown);
    else
        grpc_reply(call, &health.base);
}

static void tell_if_changed(struct watch *watch)
{
    Grpc__Health__V1__HealthCheckResponse health = health_for(&watch->call);
    if (health.status != watch->told.status)
        grpc_send(&watch->call, &health.base);
    watch->told = health;
}

void health_tell_watchers(struct grpc_server *server)
{
    LIST_FOR_EACH_OF (struct watch, link, watch, &server->health_watches)
        tell_if_changed(watch);
}

/* A watch needs no login and has no time-out, so only this cap keeps them from holding the node's
 * whole budget of memory for ever. A client that watches has one for each connection. */
static void run_watch(struct grpc_call *call)
{
    static const struct error crowded = {
        ERROR_TOO_MANY_REQUESTS, "the node has as many watches as grpc.max_connections: use Check"};
    struct grpc_server *server = call->exchange->server;
    if (server->health_watch_count >= server->settings->limits.max_connections) {
        grpc_fail(call, &crowded);
        return;
    }
    struct watch *watch = CONTAINER_OF(call, struct watch, call);
    list_append(&server->health_watches, &watch->link);
    server->health_watch_count++;
    tell_if_changed(watch);
}

static void cancel_watch(struct grpc_call *call)
{
    static const struct error cancelled = {ERROR_CANCELLED, "the watch is over"};
    link_remove(&CONTAINER_OF(call, struct watch, call)->link);
    call->exchange->server->health_watch_count--;
    grpc_fail(call, &cancelled);
}

#define REQUEST &grpc__health__v1__health_check_request__descriptor

static const struct grpc_method methods[] = {
    {.name = "Check", .is_probe = true, .request = REQUEST, .run = run_check},
    {.name = "Watch",
     .is_probe = true,
     .request = REQUEST,
     .run = run_watch,
     .shape = GRPC_STREAM_OF_REPLIES,
     .call_bytes = sizeof(struct watch),
     .cancel = cancel_watch},
};

const struct grpc_service health_service = {"grpc.health.v1.Health", methods,
                                            G_N_ELEMENTS(methods)};
