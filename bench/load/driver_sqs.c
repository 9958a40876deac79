/* driver_sqs.c: the batch actions of Amazon SQS's API on a standard queue, in JSON and signed. */
#include "base/units.h"
#include "load/driver.h"
#include "load/fail.h"
#include "load/http.h"
#include "load/scan.h"
#include "load/signer.h"

#include <glib.h>

struct sqs_state {
    struct signer *signer;
    struct buffer body; /* written ahead of its request's head, which holds its signature */
};

static void sqs_greet(struct session *session)
{
    struct sqs_state *state = session->state;
    state->signer = signer_open(session->credentials);
}

static void sqs_part(struct session *session)
{
    struct sqs_state *state = session->state;
    signer_close(state->signer);
    buffer_free(&state->body);
}

/* Leaves the string that ends with the queue's name open. */
static struct buffer *start_body(struct session *session, struct slice before_name)
{
    struct sqs_state *state = session->state;
    state->body.size = 0;
    buffer_append(&state->body, before_name);
    buffer_append(&state->body, session->topic);
    return &state->body;
}

static struct buffer *start_queue_body(struct session *session)
{
    return start_body(session, SLICE("{\"QueueUrl\":\"http://localhost/000000000000/"));
}

static void send_body(struct session *session, struct slice action, struct slice last)
{
    struct sqs_state *state = session->state;
    buffer_append(&state->body, last);
    signer_append_request(state->signer, action, buffer_slice(&state->body),
                          &session->connection.output);
}

static void sqs_create_topic(struct session *session)
{
    start_body(session, SLICE("{\"QueueName\":\""));
    send_body(session, SLICE("CreateQueue"), SLICE("\"}"));

    struct answer answer;
    while (!take_answer(&session->connection, &answer))
        connection_exchange(&session->connection);
    if (answer.status != 200)
        fail_quoting("creating a queue", answer.whole);
}

/* Closes the string before it, and leaves its own Id open. */
static void start_entry(struct buffer *out, uint32_t index)
{
    buffer_append(out, index == 0 ? SLICE("\",\"Entries\":[{\"Id\":\"") : SLICE("\"},{\"Id\":\""));
    buffer_append_decimal(out, index);
}

static void sqs_produce(struct session *session)
{
    struct buffer *body = start_queue_body(session);
    for (uint32_t i = 0; i < session->count; i++) {
        start_entry(body, i);
        buffer_append(body, SLICE("\",\"MessageBody\":\""));
        ledger_send(session->ledger, body);
    }
    send_body(session, SLICE("SendMessageBatch"), SLICE("\"}]}"));
}

static void sqs_consume(struct session *session)
{
    struct buffer *body = start_queue_body(session);
    buffer_append(body, SLICE("\",\"MaxNumberOfMessages\":"));
    buffer_append_decimal(body, session->count);
    buffer_append(body, SLICE(",\"WaitTimeSeconds\":"));
    buffer_append_decimal(body, session->wait_ms / SECOND_MS);
    send_body(session, SLICE("ReceiveMessage"), SLICE("}"));
}

static void sqs_ack(struct session *session)
{
    buffer_append(start_queue_body(session), buffer_slice(&session->receipts));
    send_body(session, SLICE("DeleteMessageBatch"), SLICE("\"}]}"));
}

static void take_handles(struct session *session, struct slice members)
{
    struct slice handle;
    while (scan_past(&members, SLICE("\"ReceiptHandle\":\"")) &&
           scan_until(&members, SLICE("\""), &handle)) {
        start_entry(&session->receipts, session->received++);
        buffer_append(&session->receipts, SLICE("\",\"ReceiptHandle\":\""));
        buffer_append(&session->receipts, handle);
    }
}

/* Servers differ in whether a handle comes before its message's body or after it. */
static bool take_messages(struct session *session, struct slice body)
{
    uint32_t payloads = 0;
    for (struct slice members; scan_until(&body, SLICE("\"Body\":\""), &members); payloads++) {
        take_handles(session, members);
        ledger_receive_from(session->ledger, &body);
        if (!scan_literal(&body, SLICE("\"")))
            return false;
    }
    take_handles(session, body);
    return session->received == payloads && payloads <= session->count;
}

/* A failed entry has an Id too, and always says whose fault it is. */
static bool have_all_succeeded(const struct session *session, struct slice body)
{
    uint32_t count = 0;
    for (struct slice rest = body; scan_past(&rest, SLICE("\"Id\":"));)
        count++;
    return count == session->count && !scan_past(&body, SLICE("\"SenderFault\":"));
}

static bool sqs_read(struct session *session)
{
    struct answer answer;
    if (!take_answer(&session->connection, &answer))
        return false;
    if (answer.status != 200 ||
        !(session->step == STEP_CONSUME ? take_messages(session, answer.body)
                                        : have_all_succeeded(session, answer.body)))
        fail_quoting("unexpected answer", answer.whole);
    return true;
}

const struct driver sqs_driver = {
    .name = "sqs",
    .state_bytes = sizeof(struct sqs_state),
    .quotes_payloads = true,
    .greet = sqs_greet,
    .create_topic = sqs_create_topic,
    .part = sqs_part,
    .produce = sqs_produce,
    .consume = sqs_consume,
    .ack = sqs_ack,
    .read = sqs_read,
};
