#include "server/gate.h"

#include "api/sqs/api.h"

#define REASON                                                                                     \
    "the node is recovering its data, or waiting to catch up with its cluster: try again shortly"

/* A request that the gate answers has the gate as its state, and never gets behind it. */
static bool passes(const struct gate *gate, const struct http_request *request)
{
    return gate->is_open && request->state != gate;
}

static void answer(struct gate *gate, struct http_request *request, llhttp_status_t status,
                   struct slice body)
{
    request->state = gate;
    buffer_append(&request->answer, body);
    http_answer(request, status, "application/json");
}

static void turn_away(struct gate *gate, struct http_request *request)
{
    http_add_header(request, "Retry-After", SLICE("1"));
    if (sqs_api_claims(request)) {
        request->state = gate;
        sqs_api_turn_away(request, REASON);
    } else {
        answer(gate, request, HTTP_STATUS_SERVICE_UNAVAILABLE,
               SLICE("{\"error\":\"" REASON "\",\"code\":\"unavailable\"}\n"));
    }
}

static void on_head(void *context, struct http_request *request)
{
    struct gate *gate = context;
    if (passes(gate, request))
        gate->behind.head(gate->behind.context, request);
    else if (slice_equal(request->path, SLICE("/healthz")))
        answer(gate, request, HTTP_STATUS_OK, SLICE("{\"status\":\"ok\"}\n"));
    else
        turn_away(gate, request);
}

static void on_handle(void *context, struct http_request *request)
{
    const struct gate *gate = context;
    gate->behind.handle(gate->behind.context, request);
}

static void on_refuse(void *context, struct http_request *request, const struct error *error)
{
    struct gate *gate = context;
    if (passes(gate, request))
        gate->behind.refuse(gate->behind.context, request, error);
    else
        turn_away(gate, request);
}

static void on_interrupt(void *context, struct http_request *request)
{
    const struct gate *gate = context;
    gate->behind.interrupt(gate->behind.context, request);
}

static void on_finished(void *context, struct http_request *request, bool sent)
{
    const struct gate *gate = context;
    if (passes(gate, request))
        gate->behind.finished(gate->behind.context, request, sent);
}

struct http_handler gate_handler(struct gate *gate)
{
    return (struct http_handler){
        .context = gate,
        .head = on_head,
        .handle = on_handle,
        .refuse = on_refuse,
        .interrupt = on_interrupt,
        .finished = on_finished,
    };
}

void gate_open(struct gate *gate, struct http_handler behind)
{
    *gate = (struct gate){.is_open = true, .behind = behind};
}
