/* driver_redis_priority.c: a priority queue in Redis. Waiting ids are in a sorted set by score,
 * pulled ones in another by deadline, and payloads in a hash. A pull is one script and an ack is
 * another, and each runs two or three commands however many messages it has. */
#include "load/hand.h"
#include "load/resp.h"

#include <glib.h>

enum {
    KEY_COUNT = 3,
    SHA_BYTES = 40,
};

/* ARGV has the count and the deadline. It answers [[id, score, ...], [payload, ...]]. */
static const char pull_script[] = "local popped = redis.call('ZPOPMIN', KEYS[1], ARGV[1])\n"
                                  "if #popped == 0 then return {{}, {}} end\n"
                                  "local ids, leases, deadline = {}, {}, ARGV[2]\n"
                                  "for i = 1, #popped / 2 do\n"
                                  "  local id = popped[2 * i - 1]\n"
                                  "  ids[i] = id\n"
                                  "  leases[2 * i - 1] = deadline\n"
                                  "  leases[2 * i] = id\n"
                                  "end\n"
                                  "redis.call('ZADD', KEYS[2], unpack(leases))\n"
                                  "return {popped, redis.call('HMGET', KEYS[3], unpack(ids))}\n";

/* ARGV has a score and an id for each message. It answers how many of them were pulled. */
static const char ack_script[] = "local ids, given = {}, ARGV\n"
                                 "for i = 1, #given / 2 do ids[i] = given[2 * i] end\n"
                                 "local count = redis.call('ZREM', KEYS[2], unpack(ids))\n"
                                 "redis.call('ZADD', KEYS[1], unpack(given))\n"
                                 "return count\n";

struct client {
    char pull_sha[SHA_BYTES];
    char ack_sha[SHA_BYTES];
    struct hand hand;

    /* Of the answer that is being read. */
    struct slice ids[MAX_BATCH];
    struct slice scores[MAX_BATCH];
    struct slice payloads[MAX_BATCH];
};

static void put_key(struct session *session, struct slice suffix)
{
    struct buffer *out = &session->connection.output;
    put_header(out, '$', session->topic.size + suffix.size);
    buffer_append(out, session->topic);
    buffer_append(out, suffix);
    buffer_append(out, SLICE("\r\n"));
}

static void put_id(struct buffer *out, uint64_t sequence)
{
    put_header(out, '$', HAND_ID_BYTES);
    hand_append_id(out, sequence);
    buffer_append(out, SLICE("\r\n"));
}

static void load_script(struct connection *connection, const char *script, char *sha)
{
    buffer_append(&connection->output, SLICE("*3\r\n$6\r\nSCRIPT\r\n$4\r\nLOAD\r\n"));
    put_string(&connection->output, slice_of_string(script));
    struct slice rest;
    struct slice answer;
    do {
        connection_exchange(connection);
        rest = connection->unread;
    } while (!take_string(&rest, &answer));
    if (answer.size != SHA_BYTES)
        fail_quoting("loading a script", answer);
    memcpy(sha, answer.data, SHA_BYTES);
    connection->unread = rest;
}

static void load_scripts(struct session *session)
{
    struct client *client = session->state;
    load_script(&session->connection, pull_script, client->pull_sha);
    load_script(&session->connection, ack_script, client->ack_sha);
}

static void start_script(struct session *session, const char *sha, uint32_t argument_count)
{
    struct buffer *out = &session->connection.output;
    put_header(out, '*', 3 + KEY_COUNT + argument_count);
    put_string(out, SLICE("EVALSHA"));
    put_string(out, slice_of(sha, SHA_BYTES));
    put_number(out, KEY_COUNT);
    put_key(session, SLICE(":waiting"));
    put_key(session, SLICE(":pulled"));
    put_key(session, SLICE(":payloads"));
}

static void start_pairs(struct session *session, struct slice command, struct slice key_suffix)
{
    put_header(&session->connection.output, '*', 2 + 2 * session->count);
    put_string(&session->connection.output, command);
    put_key(session, key_suffix);
}

static void add(struct session *session)
{
    struct buffer *out = &session->connection.output;
    uint64_t first = ledger_sent(session->ledger);
    start_pairs(session, SLICE("HSET"), SLICE(":payloads"));
    for (uint32_t i = 0; i < session->count; i++) {
        put_id(out, first + i);
        put_header(out, '$', ledger_next_size(session->ledger, 0));
        ledger_send(session->ledger, out);
        buffer_append(out, SLICE("\r\n"));
    }
    start_pairs(session, SLICE("ZADD"), SLICE(":waiting"));
    for (uint32_t i = 0; i < session->count; i++) {
        put_number(out, hand_first_score(first + i));
        put_id(out, first + i);
    }
}

static void pull(struct session *session)
{
    const struct client *client = session->state;
    struct buffer *out = &session->connection.output;
    start_script(session, client->pull_sha, 2);
    put_number(out, session->count);
    put_number(out, (uint64_t)g_get_real_time() / G_TIME_SPAN_MILLISECOND + HAND_LEASE_MS);
}

static void ack(struct session *session)
{
    const struct client *client = session->state;
    struct buffer *out = &session->connection.output;
    start_script(session, client->ack_sha, 2 * session->count);
    for (uint32_t i = 0; i < session->count; i++) {
        struct held_message message = hand_release(&client->hand, session, i);
        put_number(out, message.score);
        put_id(out, message.sequence);
    }
}

/* What the hash gained, and then the set. */
static bool take_added(const struct session *session, struct slice *rest)
{
    for (int command = 0; command < 2; command++)
        if (!take_exactly(rest, SLICE(":"), session->count))
            return false;
    return true;
}

static bool split_pulled(struct client *client, struct slice *rest, uint64_t *count)
{
    uint64_t strings = 0;
    if (!take_exactly(rest, SLICE("*"), 2) || !take_header(rest, SLICE("*"), &strings))
        return false;
    *count = strings / 2;
    if (*count > MAX_BATCH)
        fail_quoting("a pull gave too many messages", *rest);
    for (uint64_t i = 0; i < *count; i++)
        if (!take_string(rest, &client->ids[i]) || !take_string(rest, &client->scores[i]))
            return false;
    if (!take_exactly(rest, SLICE("*"), *count))
        return false;
    for (uint64_t i = 0; i < *count; i++)
        if (!take_string(rest, &client->payloads[i]))
            return false;
    return true;
}

static bool take_pulled(struct session *session, struct slice *rest)
{
    struct client *client = session->state;
    uint64_t count = 0;
    if (!split_pulled(client, rest, &count))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        struct held_message message = {.sequence =
                                           ledger_receive(session->ledger, client->payloads[i])};
        scan_decimal(&client->scores[i], &message.score);
        hand_take(&client->hand, session, client->ids[i], message);
    }
    return true;
}

static bool take_answer(struct session *session, struct slice *rest)
{
    if (session->step == STEP_PRODUCE)
        return take_added(session, rest);
    return session->step == STEP_CONSUME ? take_pulled(session, rest)
                                         : take_exactly(rest, SLICE(":"), session->count);
}

static bool read_answer(struct session *session)
{
    struct slice rest = session->connection.unread;
    if (!take_answer(session, &rest))
        return false;
    session->connection.unread = rest;
    return true;
}

const struct driver redis_priority_driver = {
    .name = "redis",
    .state_bytes = sizeof(struct client),
    .subscribe = load_scripts,
    .produce = add,
    .consume = pull,
    .ack = ack,
    .read = read_answer,
};
