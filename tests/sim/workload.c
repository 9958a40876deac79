#include "workload.h"

enum {
    MAX_BATCH = 24,
    MAX_OPEN_REQUESTS = 64,
    MAX_LEASE_MS = 4000,
    MESSAGE_OVERHEAD_BYTES = 96, /* at least a key, and what the journal adds */
};

static const char *const topic_names[] = {"amber", "birch", "cedar", "delta"};
static const char *const keys[] = {"k", "cart-9", "cart-10", "a somewhat longer key", "\xff\xfe"};

static struct sim *sim_of(const struct workload *workload)
{
    return &workload->world->sim;
}

static const struct catalog_topic *look_up(const struct workload *workload, const char *name)
{
    return catalog_find(broker_catalog(workload->world->broker), slice_of_string(name));
}

static uint32_t partition_count(const struct workload *workload, const char *name)
{
    const struct catalog_topic *topic = look_up(workload, name);
    return topic != NULL ? (uint32_t)topic->settings.values[TOPIC_PARTITIONS] : 1;
}

static uint32_t draw_pin(const struct workload *workload, const char *topic)
{
    struct sim *sim = sim_of(workload);
    return sim_chance(sim, 25) ? sim_below(sim, partition_count(workload, topic)) : ANY_PARTITION;
}

static uint64_t draw_lease_ms(struct sim *sim)
{
    return sim_chance(sim, 50) ? 0 : sim_magnitude(sim, 2, MAX_LEASE_MS);
}

static void on_answer(struct request *request);

static void track(struct workload *workload, struct request *request)
{
    request->answered = on_answer;
    request->context = workload;
}

static void take_deliveries(struct workload *workload, const struct request *request)
{
    struct sim *sim = sim_of(workload);
    guint count = request_delivery_count(request);
    if (count > 0 && workload->is_running && sim_chance(sim, 20)) {
        track(workload, request_settle_all(request, SETTLE_ACK));
        return;
    }
    const GPtrArray *leases = workload->world->model.leases;
    for (guint i = leases->len - count; i < leases->len; i++) {
        if (!sim_chance(sim, workload->straggler_percent))
            g_ptr_array_add(workload->held, leases->pdata[i]);
    }
}

static void on_answer(struct request *request)
{
    const struct command *command = &request->command;
    CHECK(command->error.code != ERROR_INVALID || command->kind == COMMAND_ADMINISTER,
          "a valid command was refused: %s", command->error.message);
    if (command->kind == COMMAND_CONSUME)
        take_deliveries(request->context, request);
}

static struct request *produce(struct workload *workload, const char *topic)
{
    struct sim *sim = sim_of(workload);
    struct message_plan plans[MAX_BATCH];
    size_t wanted = sim_magnitude(sim, 1, MAX_BATCH);
    size_t count = 0;
    for (size_t bytes = 0; count < wanted; count++) {
        struct message_plan *plan = &plans[count];
        plan->partition = draw_pin(workload, topic);
        plan->key = sim_chance(sim, 40) ? keys[sim_below(sim, G_N_ELEMENTS(keys))] : NULL;
        plan->payload_bytes =
            sim_magnitude(sim, MODEL_MIN_PAYLOAD_BYTES, workload->max_payload_bytes);
        bytes += plan->payload_bytes + MESSAGE_OVERHEAD_BYTES;
        if (bytes > MAX_COMMAND_BYTES)
            break;
    }
    return request_produce(workload->world, topic, plans, count);
}

static struct request *consume(struct workload *workload, const char *topic)
{
    struct sim *sim = sim_of(workload);
    struct consume consume = {.partition = draw_pin(workload, topic)};
    consume.max = sim_magnitude(sim, 1, 2 * (uint64_t)MAX_BATCH);
    consume.lease_ms = draw_lease_ms(sim);
    if (sim_chance(sim, 60))
        consume.wait_ms = sim_chance(sim, 20) ? MINUTE_MS : sim_magnitude(sim, 1, SECOND_MS);
    return request_consume(workload->world, topic, consume);
}

static struct settlement draw_settlement(struct sim *sim, const struct model_lease *lease)
{
    static const enum settle_action others[] = {SETTLE_NACK, SETTLE_EXTEND, SETTLE_RELEASE};
    struct settlement item = {.receipt = lease->receipt, .action = SETTLE_ACK};
    if (sim_chance(sim, 25))
        item.action = others[sim_below(sim, G_N_ELEMENTS(others))];
    if (item.action == SETTLE_EXTEND)
        item.lease_ms = draw_lease_ms(sim);
    return item;
}

/* Takes any topic that has held leases. */
static struct request *settle_held(struct workload *workload, G_GNUC_UNUSED const char *topic)
{
    struct sim *sim = sim_of(workload);
    GPtrArray *held = workload->held;
    const struct model_lease *first = sim_pick(sim, held);
    if (first == NULL)
        return NULL;

    struct settlement items[2 * MAX_BATCH];
    size_t wanted = sim_between(sim, 1, G_N_ELEMENTS(items));
    size_t count = 0;
    for (guint i = held->len; i-- > 0 && count < wanted;) {
        const struct model_lease *lease = held->pdata[i];
        if (lease->message->topic != first->message->topic)
            continue;
        items[count] = draw_settlement(sim, lease);
        if (items[count++].action != SETTLE_EXTEND)
            g_ptr_array_remove_index_fast(held, i);
    }
    return request_settle(workload->world, first->message->topic->name, items, count);
}

/* Uses receipts of any age, now and then on the wrong topic or twice over. */
static struct request *settle_stale(struct workload *workload, const char *topic)
{
    struct sim *sim = sim_of(workload);
    const GPtrArray *leases = workload->world->model.leases;
    if (leases->len == 0)
        return NULL;
    const struct model_lease *lease =
        leases->pdata[leases->len - sim_magnitude(sim, 1, leases->len)];
    struct settlement items[2];
    items[0] = draw_settlement(sim, lease);
    items[1] = draw_settlement(sim, lease);
    if (sim_chance(sim, 90))
        topic = lease->message->topic->name;
    return request_settle(workload->world, topic, items, sim_chance(sim, 20) ? 2 : 1);
}

static struct request *browse(struct workload *workload, const char *topic)
{
    struct sim *sim = sim_of(workload);
    const struct model_message *near = sim_pick(sim, workload->world->model.messages);
    struct browse browse = {.partition = sim_below(sim, partition_count(workload, topic))};
    browse.max = sim_magnitude(sim, 1, 100);
    if (near != NULL && sim_chance(sim, 30)) {
        browse.by_time = true;
        browse.since_ms = near->time_ms + sim_below(sim, 2);
    } else if (near != NULL) {
        browse.offset = near->offset;
        browse.exact = sim_chance(sim, 30);
    }
    return request_browse(workload->world, topic, browse);
}

static struct request *describe(struct workload *workload, const char *topic)
{
    return request_describe(workload->world, topic);
}

static struct request *cancel(struct workload *workload, G_GNUC_UNUSED const char *topic)
{
    struct request *victim = request_draw_open(workload->world);
    if (victim != NULL)
        request_cancel(victim);
    return NULL;
}

/* Most topics may drop nothing, for the model can say most about those. */
static struct topic_settings draw_settings(struct sim *sim)
{
    struct topic_settings settings = topic_default_settings();
    uint64_t *values = settings.values;
    values[TOPIC_PARTITIONS] = sim_magnitude(sim, 1, MODEL_MAX_PARTITIONS);
    values[TOPIC_RETENTION_MS] = sim_chance(sim, 70) ? 0 : sim_magnitude(sim, 1000, 20000);
    values[TOPIC_VISIBILITY_TIMEOUT_MS] = sim_magnitude(sim, 20, MAX_LEASE_MS);
    values[TOPIC_MAX_IN_FLIGHT] = sim_magnitude(sim, 4, 1024);
    values[TOPIC_RETENTION_POLICY] = sim_chance(sim, 50) ? RETENTION_AGE : RETENTION_ACKED;
    values[TOPIC_RETENTION_BYTES] = sim_chance(sim, 80) ? 0 : sim_magnitude(sim, 8 * KIB, MIB);
    return settings;
}

static struct request *create(struct workload *workload, const char *topic)
{
    return request_administer(workload->world, topic,
                              (struct catalog_change){.action = CATALOG_CREATE_TOPIC,
                                                      .settings = draw_settings(sim_of(workload))});
}

static struct request *alter(struct workload *workload, const char *topic)
{
    struct sim *sim = sim_of(workload);
    struct catalog_change change = {.action = CATALOG_ALTER_TOPIC, .settings = draw_settings(sim)};
    change.altered = TOPIC_BIT(sim_below(sim, TOPIC_SETTING_COUNT));
    return request_administer(workload->world, topic, change);
}

static struct request *purge(struct workload *workload, const char *topic)
{
    return request_administer(workload->world, topic,
                              (struct catalog_change){.action = CATALOG_PURGE_TOPIC});
}

static struct request *delete_topic(struct workload *workload, const char *topic)
{
    return request_administer(workload->world, topic,
                              (struct catalog_change){.action = CATALOG_DELETE_TOPIC});
}

/* An action returns the request that it submitted, or NULL. A seed draws each weight. */
static const struct {
    struct request *(*act)(struct workload *workload, const char *topic);
    uint32_t least_weight;
    uint32_t most_weight;
} actions[] = {
    {produce, 300, 1200}, {consume, 150, 1200}, {settle_held, 200, 1200}, {settle_stale, 0, 200},
    {browse, 0, 200},     {describe, 10, 100},  {cancel, 0, 150},         {create, 0, 5},
    {alter, 0, 20},       {purge, 0, 4},        {delete_topic, 0, 5},
};

_Static_assert(G_N_ELEMENTS(actions) <= WORKLOAD_MAX_ACTIONS, "every action needs a weight");

void workload_init(struct workload *workload, struct world *world)
{
    struct sim *sim = &world->sim;
    *workload = (struct workload){.world = world, .held = g_ptr_array_new()};
    workload->topic_count = sim_between(sim, 1, G_N_ELEMENTS(topic_names));
    workload->max_payload_bytes = sim_magnitude(sim, 64, 12 * KIB);
    workload->max_pause_us = sim_magnitude(sim, 200, 200000);
    workload->straggler_percent = sim_below(sim, 10);
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        workload->weights[i] = sim_between(sim, actions[i].least_weight, actions[i].most_weight);
        workload->total_weight += workload->weights[i];
    }
}

void workload_free(struct workload *workload)
{
    g_ptr_array_unref(workload->held);
}

static struct request *act(struct workload *workload)
{
    struct sim *sim = sim_of(workload);
    const char *topic = topic_names[sim_below(sim, workload->topic_count)];
    if (request_count_open(workload->world) >= MAX_OPEN_REQUESTS)
        return cancel(workload, topic);
    if (look_up(workload, topic) == NULL && sim_chance(sim, 30))
        return create(workload, topic);

    size_t action = sim_weighted(sim, workload->weights, workload->total_weight);
    return actions[action].act(workload, topic);
}

void workload_run(struct workload *workload, uint32_t action_count)
{
    struct world *world = workload->world;
    workload->is_running = true;
    for (uint32_t i = 0; i < action_count && world_is_up(world); i++) {
        struct request *request = act(workload);
        if (request != NULL)
            track(workload, request);
        if (sim_chance(&world->sim, 50))
            world_run_us(world, sim_magnitude(&world->sim, 10, workload->max_pause_us));
    }
    workload->is_running = false;
}
