#include "scenario.h"

enum {
    BATCH_MESSAGES = 40,
};

/* A story can count on these. The seed still draws the rest. */
static void fix_bounds(struct world *world)
{
    struct store_options *store = &world->options.store;
    store->journal_file_bytes = 256 * KIB;
    store->checkpoint_bytes = 256 * KIB;
    store->checkpoint_interval_ms = 2 * SECOND_MS;
    store->segment_bytes = 8 * KIB;
    store->block_bytes = MIN(store->block_bytes, store->segment_bytes);
    store->min_free_bytes = 0;
    world->options.max_unsettled = 1000;
    world->runtime.max_job_delay_us = MIN(world->runtime.max_job_delay_us, 2000U);
}

void scenario_play(const struct scenario *scenario, struct world *world)
{
    fix_bounds(world);
    scenario->play(world);
    if (world->broker == NULL)
        return;
    struct audits audits = audits_for(world);
    audits.inspect(world);
    power_cycle(world);
    audits.inspect(world);
    audits.drain(world);
    audits.dismantle(world);
}

void create_topic(struct world *world, const char *topic, struct topic_settings settings)
{
    struct topic_settings plain = topic_default_settings();
    plain.values[TOPIC_PARTITIONS] = 1;
    plain.values[TOPIC_RETENTION_MS] = 0;
    plain.values[TOPIC_VISIBILITY_TIMEOUT_MS] = LEASE_MS;
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if (settings.values[i] == 0)
            settings.values[i] = plain.values[i];
    }
    request_expect(request_administer(
        world, topic,
        (struct catalog_change){.action = CATALOG_CREATE_TOPIC, .settings = settings}));
}

struct request *begin_delete(struct world *world, const char *topic)
{
    return request_administer(world, topic,
                              (struct catalog_change){.action = CATALOG_DELETE_TOPIC});
}

void delete_topic(struct world *world, const char *topic)
{
    request_expect(begin_delete(world, topic));
}

void commit_elsewhere(struct world *world, struct catalog_change change)
{
    const struct catalog_topic *topic = catalog_find(world->consensus.catalog, change.name);
    change.topic_id = topic != NULL ? topic->id : runtime_random(&world->runtime.runtime);
    struct buffer entry = {0};
    catalog_change_encode(&change, &entry);
    sim_consensus_import(&world->consensus, buffer_slice(&entry));
    buffer_free(&entry);
}

void start_with_topic(struct world *world, const char *topic, struct topic_settings settings)
{
    world_start(world);
    create_topic(world, topic, settings);
}

void power_cycle(struct world *world)
{
    world_lose_power(world, FATE_ANY);
    world_start(world);
}

void await_checkpoint(struct world *world)
{
    world_run_ms(world, 2 * world->options.store.checkpoint_interval_ms);
    EXPECT(world_store(world).checkpoints_total > 0);
}

struct request *begin_delayed_produce(struct world *world, const char *topic, uint32_t count,
                                      uint64_t delay_ms)
{
    struct parcel_plan plan = {.topic = ledger_find_topic(world->ledger, slice_of_string(topic)),
                               .payload_bytes = PAYLOAD_BYTES};
    ASSERT(count <= BATCH_MESSAGES);
    struct new_message messages[BATCH_MESSAGES];
    struct produce produce = {.messages = messages, .count = count};
    for (uint32_t i = 0; i < count; i++) {
        produce.messages[i] = ledger_invent(world->ledger, plan);
        produce.messages[i].timing = TIMING_DELAY;
        produce.messages[i].timing_ms = delay_ms;
    }
    return request_submit(world, topic,
                          (struct command){.kind = COMMAND_PRODUCE, .produce = produce});
}

struct request *begin_produce(struct world *world, const char *topic, uint32_t count)
{
    ASSERT(count <= BATCH_MESSAGES);
    if (world->ledger != NULL)
        return begin_delayed_produce(world, topic, count, 0);
    struct message_plan plans[BATCH_MESSAGES];
    for (uint32_t i = 0; i < count; i++)
        plans[i] = (struct message_plan){ANY_PARTITION, NULL, PAYLOAD_BYTES};
    return request_produce(world, topic, plans, count);
}

const struct error *try_produce(struct world *world, const char *topic, uint32_t count)
{
    return &request_await(begin_produce(world, topic, count))->command.error;
}

void produce(struct world *world, const char *topic, uint32_t count)
{
    for (uint32_t sent = 0; sent < count; sent += BATCH_MESSAGES)
        request_expect(begin_produce(world, topic, MIN(count - sent, (uint32_t)BATCH_MESSAGES)));
}

struct request *begin_poll(struct world *world, const char *topic, uint32_t partition)
{
    return request_consume(
        world, topic, (struct consume){.partition = partition, .max = 1, .wait_ms = 5 * MINUTE_MS});
}

struct request *consume(struct world *world, const char *topic, uint32_t max)
{
    return request_expect(
        request_consume(world, topic, (struct consume){.partition = ANY_PARTITION, .max = max}));
}

struct receipt consume_one(struct world *world, const char *topic)
{
    return request_delivery(consume(world, topic, 1), 0)->receipt;
}

bool settle(struct world *world, const char *topic, struct receipt receipt,
            enum settle_action action)
{
    struct settlement item = {.receipt = receipt, .action = action};
    return request_expect(request_settle(world, topic, &item, 1))->command.settle.items[0].settled;
}

uint64_t ack_all(struct world *world, const char *topic)
{
    for (uint64_t count = 0;;) {
        struct request *taken = consume(world, topic, BATCH_MESSAGES);
        if (request_delivery_count(taken) == 0)
            return count;
        count += request_delivery_count(taken);
        request_expect(request_settle_all(taken, SETTLE_ACK));
    }
}

const struct describe *describe(struct world *world, const char *topic)
{
    return &request_expect(request_describe(world, topic))->command.describe;
}

const struct consumer_report *report(struct world *world, const char *topic)
{
    return model_sole_report(describe(world, topic));
}

struct model_message *message_number(const struct world *world, uint32_t number)
{
    ASSERT(number < world->model.messages->len);
    return world->model.messages->pdata[number];
}
