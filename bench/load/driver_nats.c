/* driver_nats.c: NATS JetStream. A topic is a stream on file with one pull consumer, "c".
 *
 * A batch is pipelined publishes, each confirmed; or, with nats_atomic_driver, one atomic batch,
 * which the server can cover with one sync. It handles acks in order, so only the last of a batch
 * asks to be confirmed. */
#include "load/driver.h"
#include "load/fail.h"
#include "load/scan.h"

#include <glib.h>
#include <unistd.h>

enum {
    NS_PER_MS = 1000 * 1000,
    MAX_INBOX_BYTES = 32,
    MAX_MESSAGE_FIELDS = 5, /* subject, subscription, reply, header size, total size */
};

/* The subject of this session's answers. It holds the process id, because a pull that an earlier
 * run left waiting is still answered. */
struct inbox {
    char subject[MAX_INBOX_BYTES];
};

struct message {
    struct slice reply_subject;
    struct slice headers;
    struct slice body;
};

/* Parses what follows "MSG " or "HMSG ", and takes the message's bytes from `rest`. */
static bool take_content(struct slice line, bool has_headers, struct slice *rest,
                         struct message *message)
{
    struct slice fields[MAX_MESSAGE_FIELDS];
    size_t count = 0;
    while (count < MAX_MESSAGE_FIELDS - 1 && scan_until(&line, SLICE(" "), &fields[count]))
        count++;

    uint64_t total_bytes = 0;
    uint64_t header_bytes = 0;
    if (count < (has_headers ? 3U : 2U) || !scan_decimal(&line, &total_bytes) ||
        (has_headers && !scan_decimal(&fields[--count], &header_bytes)))
        fail_quoting("a message has no size", line);
    *message = (struct message){.reply_subject = count > 2 ? fields[2] : SLICE("")};
    return scan_counted_line(rest, total_bytes, &message->body) &&
           scan_bytes(&message->body, header_bytes, &message->headers);
}

static bool take_message(struct connection *connection, struct message *message)
{
    struct slice rest = connection->unread;
    for (struct slice line; scan_line(&rest, &line); connection->unread = rest) {
        bool has_headers = scan_literal(&line, SLICE("HMSG "));
        if (has_headers || scan_literal(&line, SLICE("MSG "))) {
            if (!take_content(line, has_headers, &rest, message))
                return false;
            connection->unread = rest;
            return true;
        }
        if (slice_equal(line, SLICE("PING")))
            buffer_append(&connection->output, SLICE("PONG\r\n"));
        else if (!scan_literal(&line, SLICE("INFO ")))
            fail_quoting("unexpected answer", line);
    }
    return false;
}

static void require_success(const struct message *message)
{
    struct slice body = message->body;
    if (message->headers.size > 0)
        fail_quoting("unexpected status", message->headers);
    if (scan_past(&body, SLICE("\"error\"")))
        fail_quoting("unexpected answer", message->body);
}

static void put_inbox(struct session *session)
{
    const struct inbox *inbox = session->state;
    buffer_append_byte(&session->connection.output, ' ');
    buffer_append(&session->connection.output, slice_of_string(inbox->subject));
}

static void put_size(struct buffer *out, size_t size)
{
    buffer_append_byte(out, ' ');
    buffer_append_decimal(out, size);
}

/* Follows "PUB <subject>". */
static void put_request(struct session *session, struct slice body)
{
    struct buffer *out = &session->connection.output;
    put_inbox(session);
    put_size(out, body.size);
    buffer_append(out, SLICE("\r\n"));
    buffer_append(out, body);
    buffer_append(out, SLICE("\r\n"));
}

static void call_api(struct session *session, const char *operation, const char *suffix,
                     const char *body)
{
    buffer_printf(&session->connection.output, "PUB $JS.API.%s.%.*s%s", operation,
                  SLICE_FORMAT(session->topic), suffix);
    put_request(session, slice_of_string(body));
    struct message answer;
    while (!take_message(&session->connection, &answer))
        connection_exchange(&session->connection);
    require_success(&answer);
}

static void nats_greet(struct session *session)
{
    struct inbox *inbox = session->state;
    g_snprintf(inbox->subject, sizeof inbox->subject, "in.%d.%u", getpid(), session->number);
    buffer_printf(&session->connection.output,
                  "CONNECT {\"verbose\":false,\"headers\":true,\"no_responders\":true}\r\n"
                  "SUB %s 1\r\n",
                  inbox->subject);
    connection_exchange(&session->connection);
}

static void nats_create_topic(struct session *session)
{
    g_autofree char *stream =
        g_strdup_printf("{\"name\":\"%.*s\",\"storage\":\"file\",\"allow_atomic\":true}",
                        SLICE_FORMAT(session->topic));
    call_api(session, "STREAM.CREATE", "", stream);
}

static void nats_subscribe(struct session *session)
{
    g_autofree char *consumer =
        g_strdup_printf("{\"stream_name\":\"%.*s\",\"config\":{\"durable_name\":\"c\","
                        "\"ack_policy\":\"explicit\",\"max_ack_pending\":-1}}",
                        SLICE_FORMAT(session->topic));
    call_api(session, "CONSUMER.CREATE", ".c", consumer);
}

static void put_publish(struct session *session, struct slice headers, bool is_confirmed)
{
    struct buffer *out = &session->connection.output;
    buffer_append(out, headers.size > 0 ? SLICE("HPUB ") : SLICE("PUB "));
    buffer_append(out, session->topic);
    if (is_confirmed) {
        put_inbox(session);
        session->awaited++;
    }
    if (headers.size > 0)
        put_size(out, headers.size);
    put_size(out, headers.size + ledger_next_size(session->ledger, 0));
    buffer_append(out, SLICE("\r\n"));
    buffer_append(out, headers);
    ledger_send(session->ledger, out);
    buffer_append(out, SLICE("\r\n"));
}

static void nats_produce(struct session *session)
{
    for (uint32_t i = 0; i < session->count; i++)
        put_publish(session, SLICE(""), true);
}

static void nats_produce_atomically(struct session *session)
{
    if (session->count == 1) {
        nats_produce(session);
        return;
    }
    struct buffer headers = {0};
    buffer_append(&headers, SLICE("NATS/1.0\r\nNats-Batch-Id: "));
    buffer_append_decimal(&headers, ledger_sent(session->ledger));
    buffer_append(&headers, SLICE("\r\nNats-Batch-Sequence: "));
    size_t shared_bytes = headers.size;
    for (uint32_t position = 1; position <= session->count; position++) {
        bool is_last = position == session->count;
        headers.size = shared_bytes;
        buffer_append_decimal(&headers, position);
        if (is_last)
            buffer_append(&headers, SLICE("\r\nNats-Batch-Commit: 1"));
        buffer_append(&headers, SLICE("\r\n\r\n"));
        put_publish(session, buffer_slice(&headers), is_last);
    }
    buffer_free(&headers);
}

/* With both `no_wait` and `expires`, a pull waits for its first message but not for the rest. */
static void nats_consume(struct session *session)
{
    struct buffer pull = {0};
    buffer_append(&pull, SLICE("{\"no_wait\":true,\"batch\":"));
    buffer_append_decimal(&pull, session->count);
    buffer_append(&pull, SLICE(",\"expires\":"));
    buffer_append_decimal(&pull, (uint64_t)session->wait_ms * NS_PER_MS);
    buffer_append_byte(&pull, '}');

    struct buffer *out = &session->connection.output;
    buffer_append(out, SLICE("PUB $JS.API.CONSUMER.MSG.NEXT."));
    buffer_append(out, session->topic);
    buffer_append(out, SLICE(".c"));
    put_request(session, buffer_slice(&pull));
    buffer_free(&pull);
    session->awaited = session->count;
}

/* The receipts are the acks themselves, of which the last lacks all but its subject. */
static void nats_ack(struct session *session)
{
    buffer_append(&session->connection.output, buffer_slice(&session->receipts));
    put_request(session, SLICE(""));
    session->awaited = 1;
}

static void keep_delivery(struct session *session, const struct message *message)
{
    ledger_receive(session->ledger, message->body);
    if (session->received++ > 0)
        buffer_append(&session->receipts, SLICE(" 0\r\n\r\n"));
    buffer_append(&session->receipts, SLICE("PUB "));
    buffer_append(&session->receipts, message->reply_subject);
}

static bool ends_pull(struct slice headers)
{
    return scan_literal(&headers, SLICE("NATS/1.0 404")) ||
           scan_literal(&headers, SLICE("NATS/1.0 408"));
}

static bool nats_read(struct session *session)
{
    for (; session->awaited > 0; session->awaited--) {
        struct message message;
        if (!take_message(&session->connection, &message))
            return false;
        if (session->step != STEP_CONSUME)
            require_success(&message);
        else if (message.reply_subject.size > 0)
            keep_delivery(session, &message);
        else if (ends_pull(message.headers))
            return true;
        else
            fail_quoting("unexpected status", message.headers);
    }
    return true;
}

#define NATS_DRIVER(driver_name, produce_function)                                                 \
    {                                                                                              \
        .name = (driver_name), .state_bytes = sizeof(struct inbox), .greet = nats_greet,           \
        .create_topic = nats_create_topic, .subscribe = nats_subscribe,                            \
        .produce = (produce_function), .consume = nats_consume, .ack = nats_ack,                   \
        .read = nats_read,                                                                         \
    }

const struct driver nats_driver = NATS_DRIVER("nats", nats_produce);
const struct driver nats_atomic_driver = NATS_DRIVER("nats-atomic", nats_produce_atomically);
