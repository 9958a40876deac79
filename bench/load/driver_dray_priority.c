/* driver_dray_priority.c: Dray's priority queues over HTTP. A produce is an add, and a consume is a
 * pull. Each body is put together in the session's `receipts`, since its size comes first. */
#include "load/hand.h"
#include "load/http.h"

static void post_body(struct session *session, struct slice route)
{
    struct buffer *out = &session->connection.output;
    buffer_append(out, SLICE("POST /v1/priority/"));
    buffer_append(out, session->topic);
    buffer_append(out, route);
    end_head(session, session->receipts.size);
    buffer_append(out, buffer_slice(&session->receipts));
    session->receipts.size = 0;
}

/* This takes the slow first check of the password. */
static void log_in(struct session *session)
{
    buffer_append(&session->connection.output, SLICE("GET /v1/topics"));
    end_head(session, 0);
    struct answer answer;
    while (!take_answer(&session->connection, &answer))
        connection_exchange(&session->connection);
    if (answer.status != 200)
        fail_quoting("logging in", answer.whole);
}

/* Closes the message before it, and leaves this one open. */
static void start_message(struct buffer *body, struct held_message message)
{
    buffer_append(body,
                  body->size == 0 ? SLICE("{\"messages\":[{\"id\":\"") : SLICE("},{\"id\":\""));
    hand_append_id(body, message.sequence);
    buffer_append(body, SLICE("\",\"score\":"));
    buffer_append_decimal(body, message.score);
}

static void add(struct session *session)
{
    struct buffer *body = &session->receipts;
    for (uint32_t i = 0; i < session->count; i++) {
        uint64_t sequence = ledger_sent(session->ledger);
        start_message(body, (struct held_message){sequence, hand_first_score(sequence)});
        buffer_append(body, SLICE(",\"payload\":"));
        ledger_send(session->ledger, body);
    }
    buffer_append(body, SLICE("}]}"));
    post_body(session, SLICE("/add"));
}

static void pull(struct session *session)
{
    buffer_printf(&session->receipts, "{\"max\":%u,\"lease_ms\":%d,\"wait_ms\":%u}", session->count,
                  HAND_LEASE_MS, session->wait_ms);
    post_body(session, SLICE("/pull"));
}

static void ack(struct session *session)
{
    for (uint32_t i = 0; i < session->count; i++)
        start_message(&session->receipts, hand_release(session->state, session, i));
    buffer_append(&session->receipts, SLICE("}]}"));
    post_body(session, SLICE("/ack"));
}

static bool has_created_all(const struct session *session, struct slice body)
{
    uint64_t count = 0;
    return scan_past(&body, SLICE("\"created\":")) && scan_decimal(&body, &count) &&
           count == session->count;
}

/* The ledger steps over each payload, so names inside one cannot mislead the search. */
static bool take_messages(struct session *session, struct slice body)
{
    while (scan_past(&body, SLICE("{\"id\":\""))) {
        struct slice id;
        if (!scan_until(&body, SLICE("\""), &id) || !scan_literal(&body, SLICE(",\"payload\":")))
            return false;
        struct held_message message = {.sequence = ledger_receive_from(session->ledger, &body)};
        if (!scan_past(&body, SLICE("\"score\":")) || !scan_decimal(&body, &message.score))
            return false;
        hand_take(session->state, session, id, message);
    }
    return true;
}

static bool has_acked_all(const struct session *session, struct slice body)
{
    uint32_t count = 0;
    scan_literal(&body, SLICE("{\"results\":["));
    for (; scan_literal(&body, SLICE("{\"success\":true}")); count++)
        scan_literal(&body, SLICE(","));
    return count == session->count;
}

static bool accept_body(struct session *session, struct slice body)
{
    if (session->step == STEP_PRODUCE)
        return has_created_all(session, body);
    return session->step == STEP_CONSUME ? take_messages(session, body)
                                         : has_acked_all(session, body);
}

static bool read_answer(struct session *session)
{
    struct answer answer;
    if (!take_answer(&session->connection, &answer))
        return false;
    if (answer.status != 200 || !accept_body(session, answer.body))
        fail_quoting("unexpected answer", answer.whole);
    return true;
}

const struct driver dray_priority_driver = {
    .name = "dray",
    .state_bytes = sizeof(struct hand),
    .greet = log_in,
    .produce = add,
    .consume = pull,
    .ack = ack,
    .read = read_answer,
};
