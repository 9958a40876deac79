/* driver_redis.c: Redis streams over RESP2. A batch is pipelined XADDs, then one XREADGROUP, then
 * one XACK. An entry has one field, "p", and the group is "g". */
#include "load/driver.h"
#include "load/fail.h"
#include "load/resp.h"
#include "load/scan.h"

static void redis_subscribe(struct session *session)
{
    struct connection *connection = &session->connection;
    buffer_printf(&connection->output, "XGROUP CREATE %.*s g 0 MKSTREAM\r\n",
                  SLICE_FORMAT(session->topic));
    struct slice line;
    while (!scan_line(&connection->unread, &line))
        connection_exchange(connection);
    if (!slice_equal(line, SLICE("+OK")) && !scan_literal(&line, SLICE("-BUSYGROUP")))
        fail_quoting("creating a group", line);
}

static void redis_produce(struct session *session)
{
    struct buffer *out = &session->connection.output;
    for (uint32_t i = 0; i < session->count; i++) {
        buffer_append(out, SLICE("*5\r\n$4\r\nXADD\r\n"));
        put_string(out, session->topic);
        buffer_append(out, SLICE("$1\r\n*\r\n$1\r\np\r\n"));
        put_header(out, '$', ledger_next_size(session->ledger, 0));
        ledger_send(session->ledger, out);
        buffer_append(out, SLICE("\r\n"));
    }
    session->awaited = session->count;
}

static void redis_consume(struct session *session)
{
    struct buffer *out = &session->connection.output;
    buffer_append(out, SLICE("*11\r\n$10\r\nXREADGROUP\r\n$5\r\nGROUP\r\n$1\r\ng\r\n"));
    put_number(out, session->number);
    buffer_append(out, SLICE("$5\r\nCOUNT\r\n"));
    put_number(out, session->count);
    buffer_append(out, SLICE("$5\r\nBLOCK\r\n"));
    put_number(out, session->wait_ms);
    buffer_append(out, SLICE("$7\r\nSTREAMS\r\n"));
    put_string(out, session->topic);
    buffer_append(out, SLICE("$1\r\n>\r\n"));
}

static void redis_ack(struct session *session)
{
    struct buffer *out = &session->connection.output;
    put_header(out, '*', 3 + session->count);
    buffer_append(out, SLICE("$4\r\nXACK\r\n"));
    put_string(out, session->topic);
    buffer_append(out, SLICE("$1\r\ng\r\n"));
    buffer_append(out, buffer_slice(&session->receipts));
}

static bool take_new_id(struct slice *rest)
{
    struct slice id;
    return take_string(rest, &id);
}

/* [[topic, [entry, ...]]], up to the first entry. */
static bool take_entry_count(struct slice *rest, uint64_t *count)
{
    struct slice topic;
    return take_exactly(rest, SLICE("*"), 1) && take_exactly(rest, SLICE("*"), 2) &&
           take_string(rest, &topic) && take_header(rest, SLICE("*"), count);
}

/* [id, [field, payload]] */
static bool take_entry(struct session *session, struct slice *rest)
{
    struct slice id;
    struct slice field;
    struct slice payload;
    if (!take_exactly(rest, SLICE("*"), 2) || !take_string(rest, &id) ||
        !take_exactly(rest, SLICE("*"), 2) || !take_string(rest, &field) ||
        !take_string(rest, &payload))
        return false;
    ledger_receive(session->ledger, payload);
    put_string(&session->receipts, id);
    session->received++;
    return true;
}

/* `unread` moves only past what has come whole. */
static bool redis_read(struct session *session)
{
    struct slice *unread = &session->connection.unread;
    if (session->step == STEP_ACK)
        return take_exactly(unread, SLICE(":"), session->count);

    struct slice rest = *unread;
    bool is_consume = session->step == STEP_CONSUME;
    if (is_consume && session->awaited == 0) {
        uint64_t count = 0;
        if (!scan_literal(&rest, SLICE("*-1\r\n")) && !take_entry_count(&rest, &count))
            return false;
        session->awaited = (uint32_t)count;
        *unread = rest;
    }
    for (; session->awaited > 0; session->awaited--) {
        if (!(is_consume ? take_entry(session, &rest) : take_new_id(&rest)))
            return false;
        *unread = rest;
    }
    return true;
}

const struct driver redis_driver = {
    .name = "redis",
    .subscribe = redis_subscribe,
    .produce = redis_produce,
    .consume = redis_consume,
    .ack = redis_ack,
    .read = redis_read,
};
