/* The ledger's life, its clock, and which rules judge which command. */
#include "ledger.h"

#define KEY(index) (1U << (index))
#define EVERY_KEY (KEY(LEDGER_KEYS) - 1)

const char *const ledger_keys[LEDGER_KEYS] = {
    "", "eu.cart.paid", "us.cart.paid", "eu.cart", "eu", "us.till.open", "\xff\xfe", "eu.till.paid",
};

/* The matches are spelt out, so that they owe nothing to the broker's own matcher. */
const struct ledger_filter ledger_filters[LEDGER_FILTERS] = {
    {NULL, EVERY_KEY},
    {"eu.>", KEY(1) | KEY(3) | KEY(7)},
    {"*.cart.paid", KEY(1) | KEY(2)},
    {"*.*.paid", KEY(1) | KEY(2) | KEY(7)},
    {">", EVERY_KEY & ~KEY(NO_KEY)},
    {"*", KEY(4) | KEY(6)},
};

static void free_entry(struct entry *entry)
{
    FOR_EACH (struct claim, claim, entry->claims) {
        g_ptr_array_unref(claim->leases);
        g_array_unref(claim->doubts);
    }
    g_ptr_array_unref(entry->claims);
}

static void free_topic(void *context)
{
    g_autofree struct ledger_topic *topic = context;
    FOR_EACH (struct reader, reader, topic->readers) {
        catalog_consumer_clear(&reader->consumer);
        g_ptr_array_unref(reader->holding);
    }
    FOR_EACH (struct entry, entry, topic->entries)
        free_entry(entry);
    g_ptr_array_unref(topic->readers);
    g_ptr_array_unref(topic->links);
    g_ptr_array_unref(topic->parcels);
    g_ptr_array_unref(topic->entries);
    for (size_t i = 0; i < LEDGER_MAX_PARTITIONS; i++)
        g_ptr_array_unref(topic->logs[i]);
    for (size_t i = 0; i < LEDGER_KEYS; i++)
        g_ptr_array_unref(topic->by_key[i]);
}

static void free_id(void *context)
{
    g_autofree struct ledger_id *id = context;
    g_ptr_array_unref(id->parcels);
    g_ptr_array_unref(id->named);
}

static void free_shipment(void *context)
{
    g_autofree struct shipment *shipment = context;
    g_ptr_array_unref(shipment->parcels);
}

static void free_parcel(void *context)
{
    g_autofree struct parcel *parcel = context;
    buffer_free(&parcel->payload);
    buffer_free(&parcel->headers);
    g_ptr_array_unref(parcel->entries);
}

struct ledger *ledger_create(struct sim_runtime *runtime)
{
    struct ledger *ledger = g_new(struct ledger, 1);
    *ledger = (struct ledger){
        .sim = runtime->sim,
        .runtime = runtime,
        .tick = FROM_THE_START,
        .strings = g_string_chunk_new(KIB),
        .topics = g_ptr_array_new_with_free_func(free_topic),
        .ids = g_ptr_array_new_with_free_func(free_id),
        .shipments = g_ptr_array_new_with_free_func(free_shipment),
        .parcels = g_ptr_array_new_with_free_func(free_parcel),
        .leases = g_ptr_array_new_with_free_func(g_free),
    };
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    if (ledger == NULL)
        return;
    g_ptr_array_unref(ledger->topics);
    g_ptr_array_unref(ledger->ids);
    g_ptr_array_unref(ledger->shipments);
    g_ptr_array_unref(ledger->parcels);
    g_ptr_array_unref(ledger->leases);
    g_string_chunk_free(ledger->strings);
    g_free(ledger);
}

const char *ledger_keep(struct ledger *ledger, struct slice text)
{
    return g_string_chunk_insert_len(ledger->strings, text.size > 0 ? text.data : "",
                                     (gssize)text.size);
}

struct moment ledger_now(const struct ledger *ledger)
{
    return (struct moment){ledger->tick, runtime_wall_ms(&ledger->runtime->runtime),
                           ledger->runtime->wall_steps};
}

struct span ledger_wall_between(const struct ledger *ledger, struct moment from, struct moment to)
{
    if (to.tick == 0)
        to = ledger_now(ledger);
    struct span span = {from.wall_ms, to.wall_ms};
    for (uint32_t i = from.wall_steps; i < to.wall_steps; i++) {
        struct wall_step step = g_array_index(ledger->runtime->wall_history, struct wall_step, i);
        span.low_ms = MIN(span.low_ms, step.to_ms);
        span.high_ms = MAX(span.high_ms, step.from_ms);
    }
    return span;
}

struct span ledger_wall_since(const struct ledger *ledger, struct moment from)
{
    return ledger_wall_between(ledger, from, (struct moment){0});
}

void ledger_end_process(struct ledger *ledger, bool was_clean)
{
    uint64_t durable_through = MAX(ledger->durable_through, ledger->started_at);
    FOR_EACH (struct lease, lease, ledger->leases) {
        /* A consume from an ordered topic waits for its sync. */
        if (!was_clean && lease->granted_at > durable_through &&
            !topic_value(lease->claim->entry->topic, TOPIC_ORDERED))
            lease->may_be_forgotten = true;
    }
    ledger->started_at = ++ledger->tick;
}

static void submit_produce(struct ledger *ledger, struct ledger_call *call)
{
    ledger_ship(ledger, &call->command->produce);
}

static void answer_produce(struct ledger *ledger, struct ledger_call *call)
{
    ledger_land(ledger, &call->command->produce, ledger_outcome(call));
    if (call->command->error.code == ERROR_NONE)
        ledger->durable_through = MAX(ledger->durable_through, call->sent.tick);
}

static void submit_consume(G_GNUC_UNUSED struct ledger *ledger, struct ledger_call *call)
{
    call->reader = ledger_find_reader(call->topic, call->command->consume.consumer);
}

static void submit_pending(G_GNUC_UNUSED struct ledger *ledger, struct ledger_call *call)
{
    call->reader = ledger_find_reader(call->topic, call->command->pending.consumer);
}

static const struct {
    void (*submit)(struct ledger *ledger, struct ledger_call *call);
    void (*answer)(struct ledger *ledger, struct ledger_call *call);
} rules[] = {
    [COMMAND_PRODUCE] = {submit_produce, answer_produce},
    [COMMAND_CONSUME] = {submit_consume, ledger_answer_consume},
    [COMMAND_SETTLE] = {ledger_submit_settle, ledger_answer_settle},
    [COMMAND_BROWSE] = {ledger_submit_browse, ledger_answer_browse},
    [COMMAND_DESCRIBE] = {NULL, ledger_answer_describe},
    [COMMAND_ADMINISTER] = {ledger_submit_administer, ledger_answer_administer},
    [COMMAND_SCHEDULED] = {ledger_submit_scheduled, ledger_answer_scheduled},
    [COMMAND_REDRIVE] = {ledger_submit_redrive, ledger_answer_redrive},
    [COMMAND_PENDING] = {submit_pending, ledger_answer_pending},
    [COMMAND_TAIL] = {ledger_submit_tail, ledger_answer_tail},
};

void ledger_submit(struct ledger *ledger, struct ledger_call *call)
{
    ledger->tick++;
    call->sent = ledger_now(ledger);
    call->topic = ledger_find_topic(ledger, call->command->topic);
    ASSERT(call->topic != NULL || call->command->kind == COMMAND_ADMINISTER);
    if (rules[call->command->kind].submit != NULL)
        rules[call->command->kind].submit(ledger, call);
}

void ledger_answer(struct ledger *ledger, struct ledger_call *call)
{
    ledger->tick++;
    const struct command *command = call->command;
    const struct reader *reader = call->reader;
    CHECK(command->error.code != ERROR_INVALID || command->kind == COMMAND_ADMINISTER,
          "a valid command was refused: %s", command->error.message);
    if (reader != NULL && command->error.code == ERROR_CONSUMER_NOT_FOUND)
        CHECK(reader->is_deleted || !binds(reader->era_since, call), "consumer %s has vanished",
              reader->name);
    rules[command->kind].answer(ledger, call);
}
