#include "server/shared_port.h"

#include "api/sqs/api.h"

static const struct http_handler *choose(const struct shared_port *port,
                                         struct http_request *request)
{
    if (request->delegate == NULL)
        request->delegate = sqs_api_claims(request) ? &port->sqs : &port->native;
    return request->delegate;
}

static void on_head(void *port, struct http_request *request)
{
    const struct http_handler *handler = choose(port, request);
    handler->head(handler->context, request);
}

static void on_handle(void *port, struct http_request *request)
{
    const struct http_handler *handler = choose(port, request);
    handler->handle(handler->context, request);
}

static void on_refuse(void *port, struct http_request *request, const struct error *error)
{
    const struct http_handler *handler = choose(port, request);
    handler->refuse(handler->context, request, error);
}

static void on_interrupt(void *port, struct http_request *request)
{
    const struct http_handler *handler = choose(port, request);
    handler->interrupt(handler->context, request);
}

static void on_finished(void *port, struct http_request *request, bool sent)
{
    const struct http_handler *handler = choose(port, request);
    handler->finished(handler->context, request, sent);
}

struct http_handler shared_port_handler(struct shared_port *port)
{
    return (struct http_handler){
        .context = port,
        .head = on_head,
        .handle = on_handle,
        .refuse = on_refuse,
        .interrupt = on_interrupt,
        .finished = on_finished,
    };
}
