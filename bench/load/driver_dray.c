/* driver_dray.c: Dray's HTTP API. A run with batches or envelopes uses the batch form of each
 * route. */
#include "load/driver.h"
#include "load/fail.h"
#include "load/http.h"
#include "load/scan.h"

#include <glib.h>

static bool uses_batches(const struct session *session)
{
    return session->batch > 1 || session->settles || envelope_size(session->envelope) > 0;
}

static struct buffer *start_request(struct session *session, struct slice method,
                                    struct slice route)
{
    struct buffer *out = &session->connection.output;
    buffer_append(out, method);
    buffer_append(out, SLICE(" /v1/topics/"));
    buffer_append(out, session->topic);
    buffer_append(out, route);
    return out;
}

/* As a run's first request, this also takes the slow first check of the password. */
static void dray_create_topic(struct session *session)
{
    g_autofree char *body = g_strdup_printf("{\"name\":\"%.*s\"%s}", SLICE_FORMAT(session->topic),
                                            session->envelope->keys > 0 ? ",\"ordered\":true" : "");
    struct buffer *out = &session->connection.output;
    buffer_append(out, SLICE("POST /v1/topics"));
    end_head(session, strlen(body));
    buffer_append(out, slice_of_string(body));

    struct answer answer;
    while (!take_answer(&session->connection, &answer))
        connection_exchange(&session->connection);
    if (answer.status != 201 && answer.status != 409)
        fail_quoting("creating a topic", answer.whole);
}

static void produce_batch(struct session *session)
{
    const struct slice first = SLICE("{\"messages\":[{\"payload\":");
    const struct slice between = SLICE("},{\"payload\":");
    const struct slice last = SLICE("}]}");

    size_t body_bytes = first.size + (session->count - 1) * between.size + last.size;
    body_bytes += session->count * envelope_size(session->envelope);
    for (uint32_t i = 0; i < session->count; i++)
        body_bytes += ledger_next_size(session->ledger, i);

    struct buffer *out = start_request(session, SLICE("POST"), SLICE("/produce/batch"));
    end_head(session, body_bytes);
    for (uint32_t i = 0; i < session->count; i++) {
        buffer_append(out, i == 0 ? first : between);
        uint64_t sequence = ledger_sent(session->ledger);
        ledger_send(session->ledger, out);
        envelope_append(session->envelope, session->number, sequence, out);
    }
    buffer_append(out, last);
}

static void dray_produce(struct session *session)
{
    if (uses_batches(session)) {
        produce_batch(session);
        return;
    }
    struct buffer *out = start_request(session, SLICE("POST"), SLICE("/produce"));
    end_head(session, ledger_next_size(session->ledger, 0));
    ledger_send(session->ledger, out);
}

static void dray_consume(struct session *session)
{
    struct buffer *out = start_request(session, SLICE("GET"), SLICE("/consume?wait="));
    buffer_append_decimal(out, session->wait_ms);
    buffer_append(out, SLICE("ms"));
    if (uses_batches(session)) {
        buffer_append(out, SLICE("&max="));
        buffer_append_decimal(out, session->count);
    }
    append_headers(session);
    buffer_append(out, SLICE("\r\n"));
}

static void send_receipts(struct session *session, struct slice route, struct slice first,
                          struct slice last)
{
    struct buffer *out = start_request(session, SLICE("POST"), route);
    end_head(session, first.size + session->receipts.size + last.size);
    buffer_append(out, first);
    buffer_append(out, buffer_slice(&session->receipts));
    buffer_append(out, last);
}

static void dray_ack(struct session *session)
{
    if (uses_batches(session)) {
        send_receipts(session, SLICE("/ack"), SLICE("{\"receipt_handles\":[\""), SLICE("\"]}"));
        return;
    }
    struct buffer *out = start_request(session, SLICE("POST"), SLICE("/ack?receipt_handle="));
    buffer_append(out, buffer_slice(&session->receipts));
    end_head(session, 0);
}

static void dray_settle(struct session *session)
{
    const struct slice first = SLICE("{\"settle\":[{\"receipt_handle\":\"");
    char last[sizeof "\"}],\"consume\":{\"max\":4294967295,\"wait_ms\":4294967295}}"] = "\"}]}";
    if (session->count > 0)
        g_snprintf(last, sizeof last, "\"}],\"consume\":{\"max\":%u,\"wait_ms\":%u}}",
                   session->count, session->wait_ms);
    session->awaited = session->received;
    send_receipts(session, SLICE("/settle"), first, slice_of_string(last));
}

/* The ledger steps over each payload, so names inside one cannot mislead the search. */
static bool take_messages(struct session *session, struct slice body)
{
    struct slice between = session->settles ? SLICE("\"},{\"receipt_handle\":\"") : SLICE("\",\"");
    for (struct slice members; scan_until(&body, SLICE("\"payload\":"), &members);) {
        envelope_receive(session->envelope, ledger_receive_from(session->ledger, &body), members);
        struct slice handle;
        if (!scan_past(&body, SLICE("\"receipt_handle\":\"")) ||
            !scan_until(&body, SLICE("\""), &handle))
            return false;
        if (session->received++ > 0)
            buffer_append(&session->receipts, between);
        buffer_append(&session->receipts, handle);
    }
    return session->received > 0;
}

/* 0 if any was a duplicate, which the server would have had no need to store. */
static uint64_t stored_count(struct slice body)
{
    uint64_t count = 0;
    if (scan_past(&body, SLICE("\"accepted\":")))
        scan_decimal(&body, &count);
    return scan_past(&body, SLICE("\"duplicates\":")) ? 0 : count;
}

static uint32_t acked_count(struct slice body)
{
    uint32_t count = 0;
    while (scan_past(&body, SLICE("\"status\":204")))
        count++;
    return count;
}

static bool take_settlement(struct session *session, struct slice body)
{
    struct slice results = body;
    bool has_messages = scan_until(&body, SLICE("\"messages\":["), &results);
    return acked_count(results) == session->awaited &&
           (!has_messages || scan_literal(&body, SLICE("]}")) || take_messages(session, body));
}

static bool accept_answer(struct session *session, const struct answer *answer)
{
    bool is_batch = uses_batches(session);
    if (session->step == STEP_PRODUCE)
        return answer->status == 202 && (!is_batch || stored_count(answer->body) == session->count);
    if (session->step == STEP_CONSUME)
        return answer->status == 200 ? take_messages(session, answer->body) : answer->status == 204;
    if (session->step == STEP_SETTLE)
        return answer->status == 200 && take_settlement(session, answer->body);
    return is_batch ? answer->status == 200 && acked_count(answer->body) == session->count
                    : answer->status == 204;
}

static bool dray_read(struct session *session)
{
    struct answer answer;
    if (!take_answer(&session->connection, &answer))
        return false;
    if (!accept_answer(session, &answer))
        fail_quoting("unexpected answer", answer.whole);
    return true;
}

const struct driver dray_driver = {
    .name = "dray",
    .create_topic = dray_create_topic,
    .produce = dray_produce,
    .consume = dray_consume,
    .ack = dray_ack,
    .settle = dray_settle,
    .read = dray_read,
};
