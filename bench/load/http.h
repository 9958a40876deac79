/* http.h: the HTTP that Dray's drivers share. */
#pragma once

#include "load/driver.h"
#include "load/fail.h"
#include "load/scan.h"

struct answer {
    struct slice whole;
    uint64_t status;
    struct slice body;
};

static inline bool take_answer(struct connection *connection, struct answer *answer)
{
    struct slice rest = connection->unread;
    struct slice head;
    if (!scan_until(&rest, SLICE("\r\n\r\n"), &head))
        return false;
    if (!scan_literal(&head, SLICE("HTTP/1.1 ")) || !scan_decimal(&head, &answer->status))
        fail_quoting("an answer is not HTTP", connection->unread);
    uint64_t body_bytes = 0;
    if (scan_past(&head, SLICE("\r\nContent-Length: ")))
        scan_decimal(&head, &body_bytes);
    if (!scan_bytes(&rest, body_bytes, &answer->body))
        return false;
    answer->whole = slice_of(connection->unread.data, connection->unread.size - rest.size);
    connection->unread = rest;
    return true;
}

/* Follows the request's path. */
static inline void append_headers(struct session *session)
{
    struct buffer *out = &session->connection.output;
    buffer_append(out, SLICE(" HTTP/1.1\r\nHost: localhost\r\nX-Dray-Client: load\r\n"));
    buffer_append(out, session->login_header);
}

static inline void end_head(struct session *session, size_t body_bytes)
{
    struct buffer *out = &session->connection.output;
    append_headers(session);
    buffer_append(out, SLICE("Content-Length: "));
    buffer_append_decimal(out, body_bytes);
    buffer_append(out, SLICE("\r\n\r\n"));
}
