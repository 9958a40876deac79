#include "net/http_connection.h"

/* An unwanted body up to this size costs less to read than a new connection does. */
#define MAX_SKIPPED_BYTES (64 * KIB)

void http_add_header(struct http_request *request, const char *name, struct slice value)
{
    struct buffer *out = &http_connection_of(request)->exchange.answer_headers;
    buffer_append(out, slice_of_string(name));
    buffer_append(out, SLICE(": "));
    buffer_append(out, value);
    buffer_append(out, SLICE("\r\n"));
}

static void decide_keep_alive(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;
    struct http_framing *framing = &exchange->framing;
    bool is_skippable = !exchange->request.awaits_continue && !framing->is_chunked &&
                        framing->body_bytes <= MAX_SKIPPED_BYTES;
    if (connection->server->is_stopping || (exchange->is_body_unread && !is_skippable))
        framing->keep_alive = false;

    if (!framing->keep_alive)
        http_add_header(&exchange->request, "Connection", SLICE("close"));
    else if (framing->is_version_1_0)
        http_add_header(&exchange->request, "Connection", SLICE("keep-alive"));
}

static void append_head(struct buffer *out, struct http_connection *connection,
                        struct http_answer_head head)
{
    decide_keep_alive(connection);
    head.date = &connection->server->date;
    head.other_headers = buffer_slice(&connection->exchange.answer_headers);
    http_answer_head_append(out, &head);
}

void http_answer(struct http_request *request, llhttp_status_t status, const char *content_type)
{
    struct http_connection *connection = http_connection_of(request);
    ASSERT(connection->phase >= PHASE_HEAD && connection->phase <= PHASE_HANDLING);
    struct buffer *head = &connection->server->answer_head;
    head->size = 0;
    append_head(head, connection,
                (struct http_answer_head){.status = status,
                                          .content_type = content_type,
                                          .body_bytes = request->answer.size});
    if (request->method == HTTP_HEAD)
        buffer_free(&request->answer);
    http_connection_send(connection, buffer_slice(head), PHASE_WRITING);
}

void http_begin_parts(struct http_request *request, llhttp_status_t status,
                      const char *content_type)
{
    struct http_connection *connection = http_connection_of(request);
    struct http_exchange *exchange = &connection->exchange;
    ASSERT(connection->phase == PHASE_HANDLING && request->method != HTTP_HEAD);
    if (exchange->framing.is_version_1_0)
        exchange->framing.keep_alive = false;
    else
        http_add_header(request, "Transfer-Encoding", SLICE("chunked"));
    append_head(&exchange->part_head, connection,
                (struct http_answer_head){
                    .status = status, .content_type = content_type, .is_length_unknown = true});
}

/* A chunk of no bytes is what ends the answer. */
static void frame_chunk(struct buffer *head, struct buffer *part, bool is_last)
{
    if (part->size > 0) {
        buffer_printf(head, "%zx\r\n", part->size);
        buffer_append(part, SLICE("\r\n"));
    }
    if (is_last)
        buffer_append(part, SLICE("0\r\n\r\n"));
}

static void send_part(struct http_connection *connection, bool is_last)
{
    struct http_exchange *exchange = &connection->exchange;
    ASSERT(connection->phase == PHASE_HANDLING);
    struct buffer head = buffer_take(&exchange->part_head);
    if (!exchange->framing.is_version_1_0)
        frame_chunk(&head, &exchange->request.answer, is_last);
    http_connection_send(connection, buffer_slice(&head),
                         is_last ? PHASE_WRITING : PHASE_STREAMING);
    buffer_free(&head);
}

void http_send_part(struct http_request *request, void (*drained)(struct http_request *request))
{
    struct http_connection *connection = http_connection_of(request);
    ASSERT(request->answer.size > 0);
    connection->exchange.part_drained = drained;
    send_part(connection, false);
}

void http_send_last_part(struct http_request *request)
{
    send_part(http_connection_of(request), true);
}
