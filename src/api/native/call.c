#include "api/native/call.h"

#include <inttypes.h>

#define JSON_CONTENT_TYPE "application/json"

void call_submit(struct call *call, enum command_kind kind, void (*done)(struct command *command))
{
    call->command.kind = kind;
    call->command.done = done;
    broker_submit(call->api->options.broker, &call->command);
}

bool call_answer_failure(struct call *call)
{
    if (call->command.error.code == ERROR_NONE)
        return false;
    call_fail(call, &call->command.error);
    return true;
}

bool call_require_ready(struct call *call)
{
    static const struct error not_ready = {
        ERROR_UNAVAILABLE,
        "the node is not ready: it is starting or stopping; retry in a moment",
    };
    bool is_ready = broker_is_ready(call->api->options.broker);
    if (!is_ready)
        call_fail(call, &not_ready);
    return is_ready;
}

static bool open_within(struct call *call, struct quota *quota, size_t weight, const char *work)
{
    if (quota_take(quota, call->request->client_address, weight, &call->claim))
        return true;
    struct error error;
    error_set(&error, ERROR_TOO_MANY_REQUESTS,
              "too many open %s: a client may have %" PRIu64 " at once; retry when one has ended",
              work, quota->limit);
    call_fail(call, &error);
    return false;
}

bool call_open_consume(struct call *call)
{
    return open_within(call, &call->api->consumes, 1, "consumes");
}

bool call_open_produce(struct call *call, size_t message_count)
{
    return open_within(call, &call->api->produces, message_count, "produces");
}

static void send_answer(struct call *call, llhttp_status_t status, const char *content_type)
{
    uint64_t now_us = runtime_steady_us(call->api->options.runtime);
    histogram_record(&call->statistics->latency, now_us - call->started_us);
    call->statistics->answers[(int)status - FIRST_STATUS]++;

    /* A slow reader keeps the call alive, and must not keep the messages twice over. */
    command_clear(&call->command);
    http_answer(call->request, status, content_type);
}

void call_fail(struct call *call, const struct error *error)
{
    llhttp_status_t status = status_of_error(error->code);
    if (status == HTTP_STATUS_INTERNAL_SERVER_ERROR)
        log_write(call->api->options.runtime->logger, LOG_ERROR, "%s %.*s failed: %s",
                  llhttp_method_name(call->request->method), SLICE_FORMAT(call->request->path),
                  error->message);
    if (status_invites_retry(error->code))
        http_add_header(call->request, "Retry-After", SLICE("1"));

    struct buffer *out = &call->request->answer;
    buffer_free(out);
    buffer_append_byte(out, '{');
    status_append_error(out, error);
    buffer_append(out, SLICE("}\n"));
    send_answer(call, status, JSON_CONTENT_TYPE);
}

void call_answer_empty(struct call *call, llhttp_status_t status)
{
    send_answer(call, status, NULL);
}

/* A read can still be refused for want of memory. A write has happened, and must be told. */
void call_answer(struct call *call, llhttp_status_t status, const char *content_type)
{
    struct http_request *request = call->request;
    struct error error;
    if (request->method == HTTP_GET && !http_take_memory(request, request->answer.size, &error)) {
        call->is_answer_dropped = true;
        call_fail(call, &error);
    } else {
        send_answer(call, status, content_type);
    }
}

void call_answer_json(struct call *call, llhttp_status_t status)
{
    buffer_append_byte(&call->request->answer, '\n');
    call_answer(call, status, JSON_CONTENT_TYPE);
}

static int append_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, slice_of(piece, size));
    return 0;
}

void call_answer_document(struct call *call, llhttp_status_t status, json_t *document)
{
    int result = json_dump_callback(document, append_piece, &call->request->answer, JSON_COMPACT);
    ASSERT(result == 0);
    json_decref(document);
    call_answer_json(call, status);
}
