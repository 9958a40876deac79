/* consume.c: handing out messages: with leases, or without as in a replay or a browse. */
#include "api/native/message_json.h"
#include "api/native/routes.h"
#include "base/duration.h"

enum {
    DEFAULT_BROWSE_MAX = 100,
};

struct consume_call {
    struct call call;
    bool is_list;
    bool always_base64;

    /* The leases in the answer, in case it does not get out. */
    struct receipt *receipts;
    size_t receipt_count;
};

/* Outlives the call whose leases it gives back. */
struct release {
    struct command command;
    char topic[TOPIC_MAX_NAME_BYTES];
    struct settlement items[];
};

static struct consume_call *consume_call_of(struct call *call)
{
    return CONTAINER_OF(call, struct consume_call, call);
}

static bool read_encoding(struct consume_call *self, const struct query *query, struct error *error)
{
    struct slice encoding = {0};
    if (!query_text(query, PARAMETER_ENCODING, &encoding, error))
        return false;
    self->always_base64 = slice_equal(encoding, SLICE("base64"));
    return self->always_base64 || encoding.size == 0 ||
           error_set(error, ERROR_INVALID, "unknown encoding: give base64, or leave it out");
}

static bool check_consumer(const struct query *query, struct error *error)
{
    struct slice consumer = SLICE("default");
    if (!query_text(query, PARAMETER_CONSUMER, &consumer, error))
        return false;
    return slice_equal(consumer, SLICE("default")) ||
           error_set(error, ERROR_INVALID, "a consumer other than default " NOT_SUPPORTED);
}

/* What a replay and a browse share. */
static bool read_start(struct call *call, const struct query *query, struct error *error)
{
    call->command.kind = COMMAND_BROWSE;
    struct browse *browse = &call->command.browse;
    if (!query_has(query, PARAMETER_PARTITION))
        return error_set(error, ERROR_INVALID,
                         "partition required: each has its own offsets, so add one, as in "
                         "partition=0");
    return query_partition(query, &browse->partition, error) &&
           query_number(query, PARAMETER_OFFSET, 0, INT64_MAX, &browse->offset, error);
}

static bool prepare_browse(struct call *call, const struct query *query, struct error *error)
{
    struct browse *browse = &call->command.browse;
    consume_call_of(call)->is_list = true;
    browse->by_time = query_has(query, PARAMETER_SINCE_MS);
    if (browse->by_time && query_has(query, PARAMETER_OFFSET))
        return error_set(error, ERROR_INVALID,
                         "offset and since_ms both say where to start: "
                         "give only one");

    uint64_t max = DEFAULT_BROWSE_MAX;
    bool is_valid =
        read_start(call, query, error) && read_encoding(consume_call_of(call), query, error) &&
        query_number(query, PARAMETER_SINCE_MS, 0, INT64_MAX, &browse->since_ms, error) &&
        query_number(query, PARAMETER_MAX, 1, COMMAND_MAX_ITEMS, &max, error);
    browse->max = (uint32_t)max;
    return is_valid;
}

static bool prepare_replay(struct call *call, const struct query *query, struct error *error)
{
    call->command.browse.exact = true;
    call->command.browse.max = 1;
    return query_forbid(query, PARAMETER_BIT(PARAMETER_MAX),
                        "cannot go with offset, which replays one message: to read many, use "
                        "GET /v1/topics/{topic}/messages",
                        error) &&
           read_start(call, query, error);
}

static uint64_t clamp_wait(struct call *call, int64_t wait_ms)
{
    uint64_t max_wait_ms = call->api->options.max_wait_ms;
    if (wait_ms <= 0 || (uint64_t)wait_ms <= max_wait_ms)
        return (uint64_t)MAX(wait_ms, 0);
    struct buffer text = {0};
    duration_append(&text, max_wait_ms);
    http_add_header(call->request, "X-Narad-Wait-Clamped", buffer_slice(&text));
    buffer_free(&text);
    return max_wait_ms;
}

static bool prepare_consume(struct call *call, const struct query *query, struct error *error)
{
    struct consume_call *self = consume_call_of(call);
    int64_t wait_ms = 0;
    if (!check_consumer(query, error) || !read_encoding(self, query, error) ||
        !query_duration(query, PARAMETER_WAIT, &wait_ms, error))
        return false;
    if (query_has(query, PARAMETER_OFFSET))
        return prepare_replay(call, query, error);

    struct consume *consume = &call->command.consume;
    consume->partition = ANY_PARTITION;
    uint64_t max = 1;
    if (!query_partition(query, &consume->partition, error) ||
        !query_lease(query, &consume->lease_ms, error) ||
        !query_number(query, PARAMETER_MAX, 1, COMMAND_MAX_ITEMS, &max, error))
        return false;
    self->is_list = query_has(query, PARAMETER_MAX);
    if (self->is_list && !call->names_client)
        return error_set(error, ERROR_INVALID,
                         "a consume with max needs an X-Dray-Client or X-Narad-Client header: add "
                         "-H 'X-Dray-Client: curl'");

    call->command.kind = COMMAND_CONSUME;
    consume->max = (uint32_t)max;
    consume->wait_ms = clamp_wait(call, wait_ms);
    return true;
}

static void free_release(struct command *command)
{
    command_clear(command);
    g_free(CONTAINER_OF(command, struct release, command));
}

/* Gives back the call's leases from `first` on. If this fails, they lapse in their own time. */
static void release_from(struct consume_call *self, size_t first)
{
    struct broker *broker = self->call.api->options.broker;
    size_t count = self->receipt_count - first;
    self->receipt_count = first;
    if (count == 0 || !broker_is_ready(broker))
        return;

    struct release *release = g_malloc0(sizeof *release + count * sizeof release->items[0]);
    for (size_t i = 0; i < count; i++)
        release->items[i] =
            (struct settlement){.receipt = self->receipts[first + i], .action = SETTLE_RELEASE};
    struct slice topic = self->call.command.topic;
    ASSERT(topic.size <= sizeof release->topic);
    release->command.kind = COMMAND_SETTLE;
    release->command.topic = slice_of(memcpy(release->topic, topic.data, topic.size), topic.size);
    release->command.settle = (struct settle){.items = release->items, .count = count};
    release->command.done = free_release;
    broker_submit(broker, &release->command);
}

static void note_leases(struct consume_call *self, const struct delivery *deliveries, size_t count)
{
    self->receipts = g_new(struct receipt, count);
    self->receipt_count = count;
    for (size_t i = 0; i < count; i++)
        self->receipts[i] = deliveries[i].receipt;
}

static void write_messages(struct consume_call *self, const struct delivery *deliveries,
                           size_t count)
{
    const struct command *command = &self->call.command;
    struct buffer *out = &self->call.request->answer;
    if (self->is_list)
        buffer_append(out, SLICE("{\"messages\":["));
    struct message_style style = {command->topic, self->always_base64};
    size_t written = message_json_append(out, style, deliveries, count);

    if (command->kind == COMMAND_CONSUME) {
        note_leases(self, deliveries, count);
        release_from(self, written);
        buffer_append(out, self->is_list ? SLICE("]}") : SLICE(""));
    } else if (self->is_list) {
        buffer_append(out, SLICE("],\"next_offset\":"));
        buffer_append_decimal(out, written < count ? deliveries[written].message.offset
                                                   : command->browse.next_offset);
        buffer_append_byte(out, '}');
    }
}

static void answer_messages(struct command *command)
{
    struct call *call = call_of(command);
    bool was_interrupted = command->error.code == ERROR_CANCELLED;
    if (!was_interrupted && call_answer_failure(call))
        return;

    GArray *found = was_interrupted ? NULL : command->deliveries;
    size_t count = found != NULL ? found->len : 0;
    if (count == 0 && call->operation != &browse_operation) {
        call_answer_empty(call, HTTP_STATUS_NO_CONTENT);
        return;
    }
    write_messages(consume_call_of(call), count > 0 ? (void *)found->data : NULL, count);
    call_answer_json(call, HTTP_STATUS_OK);
}

static void run(struct call *call)
{
    if (call_open_consume(call))
        call_submit(call, call->command.kind, answer_messages);
}

/* A client that has stopped sending cannot be told from one that has left, so nothing waits for it.
 * A consume without a wait is about to end anyway. */
static void interrupt(struct call *call)
{
    if (call->command.kind == COMMAND_CONSUME && call->command.consume.wait_ms > 0)
        broker_cancel(call->api->options.broker, &call->command);
}

static void finish(struct call *call, bool sent)
{
    struct consume_call *self = consume_call_of(call);
    if (!sent)
        release_from(self, 0);
    g_free(self->receipts);
}

const struct operation consume_operation = {
    .call_bytes = sizeof(struct consume_call),
    .prepare = prepare_consume,
    .run = run,
    .interrupt = interrupt,
    .finish = finish,
};

const struct operation browse_operation = {
    .call_bytes = sizeof(struct consume_call),
    .prepare = prepare_browse,
    .run = run,
};
