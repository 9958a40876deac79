/* driver_amqp.c: RabbitMQ quorum queues over AMQP 0-9-1, with publisher confirms.
 *
 * The broker pushes up to a batch of messages ahead, so a consume sends nothing, and is finished
 * once any have come. The protocol has no answer to an ack, so an ack is finished at once.
 *
 * A frame is a type (1 byte), a channel (2), a size (4), that many bytes and FRAME_END, with
 * big-endian integers. A message is three frames: a method, a header and a body. */
#include "load/driver.h"
#include "load/fail.h"
#include "load/scan.h"

#include <glib.h>

#define METHOD(class, method) ((class) << 16 | (method))

enum method {
    CONNECTION_START = METHOD(10, 10),
    CONNECTION_START_OK = METHOD(10, 11),
    CONNECTION_TUNE = METHOD(10, 30),
    CONNECTION_TUNE_OK = METHOD(10, 31),
    CONNECTION_OPEN = METHOD(10, 40),
    CONNECTION_OPEN_OK = METHOD(10, 41),
    CONNECTION_CLOSE = METHOD(10, 50),
    CONNECTION_CLOSE_OK = METHOD(10, 51),
    CHANNEL_OPEN = METHOD(20, 10),
    CHANNEL_OPEN_OK = METHOD(20, 11),
    QUEUE_DECLARE = METHOD(50, 10),
    QUEUE_DECLARE_OK = METHOD(50, 11),
    BASIC_QOS = METHOD(60, 10),
    BASIC_QOS_OK = METHOD(60, 11),
    BASIC_CONSUME = METHOD(60, 20),
    BASIC_CONSUME_OK = METHOD(60, 21),
    BASIC_PUBLISH = METHOD(60, 40),
    BASIC_DELIVER = METHOD(60, 60),
    BASIC_ACK = METHOD(60, 80),
    CONFIRM_SELECT = METHOD(85, 10),
    CONFIRM_SELECT_OK = METHOD(85, 11),
};

enum frame_type {
    FRAME_METHOD = 1,
    FRAME_HEADER = 2,
    FRAME_BODY = 3,
};

enum {
    FRAME_START_BYTES = 7,
    FRAME_END = 0xce,
    MAX_FRAME_BYTES = 128 * 1024,
    CLASS_BASIC = 60,
    REPLY_SUCCESS = 200,
    FLAG_DURABLE = 2,
    FLAG_MANDATORY = 1,
    FLAG_MULTIPLE = 1,
    PROPERTY_DELIVERY_MODE = 0x1000,
    DELIVERY_PERSISTENT = 2,
};

_Static_assert(LEDGER_MAX_PAYLOAD_BYTES + FRAME_START_BYTES < MAX_FRAME_BYTES, "one body frame");

/* Each direction numbers its messages from 1, so these counts are also tags. */
struct channel {
    uint64_t published;
    uint64_t confirmed;
    uint64_t delivered;
    uint64_t acked;
};

struct frame {
    uint64_t type;
    uint64_t method; /* 0 in other types of frame */
    struct slice content;
};

static void store_integer(char *bytes, size_t width, uint64_t number)
{
    for (; width > 0; number >>= 8)
        bytes[--width] = (char)number;
}

static void put_integer(struct buffer *out, size_t width, uint64_t number)
{
    store_integer(buffer_extend(out, width), width, number);
}

/* Also a table, which has a size of four bytes. */
static void put_string(struct buffer *out, size_t size_width, struct slice string)
{
    put_integer(out, size_width, string.size);
    buffer_append(out, string);
}

/* Returns where the content starts, for end_frame. */
static size_t start_frame(struct buffer *out, enum frame_type type, uint16_t channel)
{
    put_integer(out, 1, type);
    put_integer(out, 2, channel);
    put_integer(out, 4, 0);
    return out->size;
}

static size_t start_method(struct buffer *out, enum method method)
{
    size_t start = start_frame(out, FRAME_METHOD, method < CHANNEL_OPEN ? 0 : 1);
    put_integer(out, 4, method);
    return start;
}

static void end_frame(struct buffer *out, size_t start)
{
    store_integer(out->data + start - 4, 4, out->size - start);
    put_integer(out, 1, FRAME_END);
}

static uint64_t take_integer(struct slice *rest, size_t width)
{
    struct slice bytes;
    if (!scan_bytes(rest, width, &bytes))
        fail_quoting("a frame is cut short", *rest);
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static bool take_frame(struct connection *connection, struct frame *frame)
{
    struct slice rest = connection->unread;
    if (rest.size < FRAME_START_BYTES)
        return false;
    frame->type = take_integer(&rest, 1);
    take_integer(&rest, 2);
    uint64_t size = take_integer(&rest, 4);
    if (!scan_bytes(&rest, size, &frame->content) || rest.size == 0)
        return false;
    if (take_integer(&rest, 1) != FRAME_END)
        fail_quoting("an answer is not AMQP", connection->unread);
    frame->method = frame->type == FRAME_METHOD ? take_integer(&frame->content, 4) : 0;
    connection->unread = rest;
    return true;
}

static void take_confirmation(struct channel *channel, struct slice arguments)
{
    uint64_t tag = take_integer(&arguments, 8);
    bool covers_earlier = (take_integer(&arguments, 1) & FLAG_MULTIPLE) != 0;
    if (tag > channel->published || (!covers_earlier && tag != channel->confirmed + 1))
        fail("a confirmation is out of order");
    channel->confirmed = tag;
}

/* Handles a frame that may come at any time. */
static void handle_frame(struct session *session, const struct frame *frame)
{
    struct channel *channel = session->state;
    if (frame->type == FRAME_BODY) {
        ledger_receive(session->ledger, frame->content);
        channel->delivered++;
    } else if (frame->method == BASIC_ACK) {
        take_confirmation(channel, frame->content);
    } else if (frame->type != FRAME_HEADER && frame->method != BASIC_DELIVER) {
        fail_quoting("unexpected frame", frame->content);
    }
}

static void await_method(struct session *session, enum method method)
{
    for (struct frame frame;; handle_frame(session, &frame)) {
        while (!take_frame(&session->connection, &frame))
            connection_exchange(&session->connection);
        if (frame.method == method)
            return;
    }
}

/* Ends the method begun at `start`, and waits for its answer. */
static void call(struct session *session, size_t start, enum method answer)
{
    end_frame(&session->connection.output, start);
    await_method(session, answer);
}

static void open_connection(struct session *session)
{
    struct buffer *out = &session->connection.output;
    buffer_append(out, SLICE("AMQP\0\0\x09\x01"));
    await_method(session, CONNECTION_START);

    size_t start = start_method(out, CONNECTION_START_OK);
    put_string(out, 4, SLICE("")); /* client properties */
    put_string(out, 1, SLICE("PLAIN"));
    put_string(out, 4, SLICE("\0guest\0guest"));
    put_string(out, 1, SLICE("en_US"));
    call(session, start, CONNECTION_TUNE);

    start = start_method(out, CONNECTION_TUNE_OK);
    put_integer(out, 2, 1); /* channels */
    put_integer(out, 4, MAX_FRAME_BYTES);
    put_integer(out, 2, 0); /* no heartbeats */
    end_frame(out, start);

    start = start_method(out, CONNECTION_OPEN);
    put_string(out, 1, SLICE("/"));
    put_integer(out, 2, 0); /* reserved */
    call(session, start, CONNECTION_OPEN_OK);
}

static void amqp_greet(struct session *session)
{
    open_connection(session);

    struct buffer *out = &session->connection.output;
    size_t start = start_method(out, CHANNEL_OPEN);
    put_integer(out, 1, 0); /* reserved */
    call(session, start, CHANNEL_OPEN_OK);

    start = start_method(out, CONFIRM_SELECT);
    put_integer(out, 1, 0); /* flags */
    call(session, start, CONFIRM_SELECT_OK);
}

static void amqp_create_topic(struct session *session)
{
    struct buffer table = {0};
    put_string(&table, 1, SLICE("x-queue-type"));
    buffer_append_byte(&table, 'S');
    put_string(&table, 4, SLICE("quorum"));

    struct buffer *out = &session->connection.output;
    size_t start = start_method(out, QUEUE_DECLARE);
    put_integer(out, 2, 0); /* reserved */
    put_string(out, 1, session->topic);
    put_integer(out, 1, FLAG_DURABLE);
    put_string(out, 4, buffer_slice(&table));
    call(session, start, QUEUE_DECLARE_OK);
    buffer_free(&table);
}

static void amqp_subscribe(struct session *session)
{
    struct buffer *out = &session->connection.output;
    size_t start = start_method(out, BASIC_QOS);
    put_integer(out, 4, 0); /* no limit in bytes */
    put_integer(out, 2, session->batch);
    put_integer(out, 1, 0); /* flags */
    call(session, start, BASIC_QOS_OK);

    start = start_method(out, BASIC_CONSUME);
    put_integer(out, 2, 0); /* reserved */
    put_string(out, 1, session->topic);
    put_string(out, 1, SLICE("c")); /* the consumer's tag */
    put_integer(out, 1, 0);         /* flags */
    put_string(out, 4, SLICE(""));  /* arguments */
    call(session, start, BASIC_CONSUME_OK);
}

/* A clean close shows that the broker refused none of the acks before it. */
static void amqp_part(struct session *session)
{
    struct buffer *out = &session->connection.output;
    size_t start = start_method(out, CONNECTION_CLOSE);
    put_integer(out, 2, REPLY_SUCCESS);
    put_string(out, 1, SLICE("done"));
    put_integer(out, 4, 0); /* no method is to blame */
    call(session, start, CONNECTION_CLOSE_OK);
}

static void amqp_produce(struct session *session)
{
    struct buffer *out = &session->connection.output;
    for (uint32_t i = 0; i < session->count; i++) {
        size_t start = start_method(out, BASIC_PUBLISH);
        put_integer(out, 2, 0);        /* reserved */
        put_string(out, 1, SLICE("")); /* the default exchange */
        put_string(out, 1, session->topic);
        put_integer(out, 1, FLAG_MANDATORY);
        end_frame(out, start);

        start = start_frame(out, FRAME_HEADER, 1);
        put_integer(out, 2, CLASS_BASIC);
        put_integer(out, 2, 0); /* reserved */
        put_integer(out, 8, ledger_next_size(session->ledger, 0));
        put_integer(out, 2, PROPERTY_DELIVERY_MODE);
        put_integer(out, 1, DELIVERY_PERSISTENT);
        end_frame(out, start);

        start = start_frame(out, FRAME_BODY, 1);
        ledger_send(session->ledger, out);
        end_frame(out, start);
    }
    struct channel *channel = session->state;
    channel->published += session->count;
}

static void amqp_ack(struct session *session)
{
    struct channel *channel = session->state;
    channel->acked += session->count;

    struct buffer *out = &session->connection.output;
    size_t start = start_method(out, BASIC_ACK);
    put_integer(out, 8, channel->acked);
    put_integer(out, 1, FLAG_MULTIPLE);
    end_frame(out, start);
}

static bool amqp_read(struct session *session)
{
    for (struct frame frame; take_frame(&session->connection, &frame);)
        handle_frame(session, &frame);

    const struct channel *channel = session->state;
    if (session->step != STEP_CONSUME)
        return channel->confirmed == channel->published;
    session->received = (uint32_t)MIN(channel->delivered - channel->acked, session->count);
    return session->received > 0;
}

const struct driver amqp_driver = {
    .name = "amqp",
    .state_bytes = sizeof(struct channel),
    .greet = amqp_greet,
    .create_topic = amqp_create_topic,
    .subscribe = amqp_subscribe,
    .part = amqp_part,
    .produce = amqp_produce,
    .ack = amqp_ack,
    .read = amqp_read,
};
