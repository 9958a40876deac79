#include "api/native/api.h"

#include "api/native/guards.h"
#include "api/native/routes.h"

#define USUAL_MAX_BODY_BYTES MIB

/* Stands in for a request that has no route. */
static const struct operation no_operation = {0};

struct api_options api_default_options(void)
{
    return (struct api_options){
        .topic_defaults = topic_default_settings(),
        .max_wait_ms = 10 * SECOND_MS,
        .max_open_consumes = 16384,
    };
}

struct api *api_create(const struct api_options *options)
{
    struct api *api = g_new0(struct api, 1);
    api->options = *options;
    api->consumes.limit = options->max_open_consumes;
    api->produces.limit = options->max_open_produces;
    api->statistics = g_new0(struct route_statistics, route_count + 1);
    return api;
}

void api_begin_shutdown(struct api *api)
{
    api->is_shutting_down = true;
}

void api_destroy(struct api *api)
{
    if (api == NULL)
        return;
    quota_free(&api->consumes);
    quota_free(&api->produces);
    g_free(api->statistics);
    g_free(api);
}

static struct call *begin_call(struct api *api, struct http_request *request,
                               const struct route *route)
{
    const struct operation *operation = route != NULL ? route->operation : &no_operation;
    struct call *call = g_malloc0(MAX(operation->call_bytes, sizeof *call));
    call->api = api;
    call->request = request;
    call->operation = operation;
    call->statistics = &api->statistics[route != NULL ? (size_t)(route - routes) : route_count];
    call->started_us = runtime_steady_us(api->options.runtime);
    request->state = call;
    return call;
}

static bool check_guards(struct call *call, struct error *error)
{
    struct guard_headers headers = {0};
    struct http_header header;
    for (size_t cursor = 0; http_next_header(call->request, &cursor, &header);)
        guard_headers_note(&headers, header);
    call->names_client = headers.names_client;

    return guard_check_site(&headers, error) &&
           (!call->api->options.local_hosts_only || guard_check_local_host(&headers, error)) &&
           guard_check_write(&headers, call->request->method, error);
}

static void answer_without_route(struct call *call)
{
    struct http_request *request = call->request;
    struct buffer methods = {0};
    route_append_methods(&methods, request->path);
    if (methods.size == 0) {
        buffer_append(&request->answer, SLICE("404 page not found\n"));
        call_answer(call, HTTP_STATUS_NOT_FOUND, HTTP_PLAIN_TEXT);
        return;
    }
    http_add_header(request, "Allow", buffer_slice(&methods));
    buffer_printf(&request->answer, "405 method not allowed: use %.*s\n",
                  SLICE_FORMAT(buffer_slice(&methods)));
    buffer_free(&methods);
    call_answer(call, HTTP_STATUS_METHOD_NOT_ALLOWED, HTTP_PLAIN_TEXT);
}

static bool prepare(struct call *call, const struct route_segments *segments, struct error *error)
{
    if (!query_decode_segment(segments->topic, &call->decoded_topic, &call->command.topic) ||
        !query_decode_segment(segments->name, &call->decoded_name, &call->name))
        return error_set(error, ERROR_INVALID,
                         "the path has a %% without two hex digits after it: write a percent sign "
                         "as %%25");
    if (call->operation->prepare == NULL)
        return true;
    struct query query;
    query_parse(call->request->query, &call->decoded_query, &query);
    return call->operation->prepare(call, &query, error);
}

static void on_head(void *api, struct http_request *request)
{
    struct route_segments segments;
    const struct route *route = route_find(request->method, request->path, &segments);
    struct call *call = begin_call(api, request, route);
    uint64_t max_body_bytes = call->operation->max_body_bytes;

    struct error error;
    bool is_allowed =
        (route != NULL && route->access == ACCESS_PROBE) || check_guards(call, &error);
    if (is_allowed && route == NULL)
        answer_without_route(call);
    else if (is_allowed && prepare(call, &segments, &error))
        http_accept_body(request, max_body_bytes > 0 ? max_body_bytes : USUAL_MAX_BODY_BYTES);
    else
        call_fail(call, &error);
}

static void on_handle(void *api, struct http_request *request)
{
    (void)api;
    struct call *call = request->state;
    call->operation->run(call);
}

static void on_refuse(void *api, struct http_request *request, const struct error *error)
{
    call_fail(request->state != NULL ? request->state : begin_call(api, request, NULL), error);
}

static void on_interrupt(void *api, struct http_request *request)
{
    (void)api;
    struct call *call = request->state;
    if (call->operation->interrupt != NULL)
        call->operation->interrupt(call);
}

static void on_finished(void *api, struct http_request *request, bool sent)
{
    (void)api;
    struct call *call = request->state;
    if (call->operation->finish != NULL)
        call->operation->finish(call, sent && !call->is_answer_dropped);
    quota_return(&call->consume_claim);
    quota_return(&call->produce_claim);
    buffer_free(&call->decoded_topic);
    buffer_free(&call->decoded_name);
    buffer_free(&call->decoded_query);
    g_free(call);
}

struct http_handler api_handler(struct api *api)
{
    return (struct http_handler){
        .context = api,
        .head = on_head,
        .handle = on_handle,
        .refuse = on_refuse,
        .interrupt = on_interrupt,
        .finished = on_finished,
    };
}
