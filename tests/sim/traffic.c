/* Consumes, settles and reads, and the choice of what to do next. */
#include "traffic.h"

enum {
    MAX_TAKEN = 24,
    MAX_HAND_OFFS = 6, /* in one settle */
    MAX_OPEN_REQUESTS = 64,
};

/* A run of consumes under one lease window, or of tails. It ends with its last request. */
struct stream {
    struct traffic *traffic;
    const struct ledger_topic *topic;
    struct command command;
    uint64_t number;
    uint32_t max_leases;
};

static void hold_leases(struct traffic *traffic, const struct request *request)
{
    const GPtrArray *leases = traffic->ledger->leases;
    guint count = request->command.kind == COMMAND_CONSUME ? request_delivery_count(request) : 0;
    for (guint i = leases->len - count; i < leases->len; i++) {
        if (!sim_chance(traffic->sim, traffic->failure_percent / 4))
            g_ptr_array_add(traffic->held, leases->pdata[i]);
    }
}

static void on_answer(struct request *request)
{
    hold_leases(request->context, request);
}

struct request *traffic_send(struct traffic *traffic, const struct ledger_topic *topic,
                             struct command command)
{
    struct request *request = request_submit(traffic->world, topic->name, command);
    request->answered = on_answer;
    request->context = traffic;
    return request;
}

struct reader *traffic_draw_reader(struct traffic *traffic, const struct ledger_topic *topic)
{
    struct reader *reader = sim_pick(traffic->sim, topic->readers);
    for (int tries = 0; reader->is_deleted && tries < 5; tries++)
        reader = sim_pick(traffic->sim, topic->readers);
    return reader;
}

static uint64_t draw_lease_ms(struct sim *sim)
{
    return sim_chance(sim, 50) ? 0 : sim_magnitude(sim, 5, TRAFFIC_MAX_LEASE_MS);
}

static struct command draw_consume(struct traffic *traffic, const struct ledger_topic *topic)
{
    struct sim *sim = traffic->sim;
    struct consume consume = {.partition = traffic_draw_pin(traffic, topic)};
    consume.consumer = slice_of_string(traffic_draw_reader(traffic, topic)->name);
    consume.max = sim_magnitude(sim, 1, MAX_TAKEN);
    consume.lease_ms = draw_lease_ms(sim);
    if (topic_value(topic, TOPIC_ORDERED) && sim_chance(sim, 50))
        consume.max_per_key = sim_between(sim, 1, 5);
    if (sim_chance(sim, 50))
        consume.wait_ms = sim_chance(sim, 15) ? MINUTE_MS : sim_magnitude(sim, 1, SECOND_MS);
    return (struct command){.kind = COMMAND_CONSUME, .consume = consume};
}

static void consume(struct traffic *traffic, struct ledger_topic *topic)
{
    /* Most dead letters are left for a redrive. */
    if (traffic_is_for_letters(topic) && !sim_chance(traffic->sim, 30))
        return;
    struct command command = draw_consume(traffic, topic);
    if (follows_sqs(topic) && topic_value(topic, TOPIC_ORDERED) && sim_chance(traffic->sim, 40)) {
        command.consume.attempt = sim_chance(traffic->sim, 50) ? SLICE("one") : SLICE("two");
        command.consume.partition = ANY_PARTITION;
        command.consume.max_per_key = MAX_TAKEN;
    }
    traffic_send(traffic, topic, command);
}

static void flow(struct stream *stream);

static void on_flow(struct request *request)
{
    struct stream *stream = request->context;
    struct traffic *traffic = stream->traffic;
    hold_leases(traffic, request);
    if (stream->command.kind == COMMAND_TAIL)
        stream->command.tail.topic_id = request->command.tail.topic_id;
    if (request->command.error.code == ERROR_NONE && traffic->is_running &&
        sim_chance(traffic->sim, 90)) {
        flow(stream);
        return;
    }
    if (stream->command.kind == COMMAND_TAIL)
        g_array_unref(stream->command.tail.offsets);
    else
        lease_window_close(stream->command.consume.window);
    g_free(stream);
}

static void flow(struct stream *stream)
{
    struct request *request = traffic_send(stream->traffic, stream->topic, stream->command);
    request->answered = on_flow;
    request->context = stream;
    request->notes.window = stream->number;
    request->notes.window_leases = stream->max_leases;
}

static void open_stream(struct traffic *traffic, struct ledger_topic *topic)
{
    struct sim *sim = traffic->sim;
    struct stream *stream = g_new(struct stream, 1);
    *stream =
        (struct stream){.traffic = traffic, .topic = topic, .number = ++traffic->ledger->tick};
    if (sim_chance(sim, 60)) {
        stream->command = draw_consume(traffic, topic);
        stream->max_leases = sim_magnitude(sim, 1, 8);
        stream->command.consume.wait_ms = sim_magnitude(sim, 100, SECOND_MS);
        stream->command.consume.window = lease_window_open(stream->max_leases);
    } else {
        struct tail tail = {.offsets = g_array_new(false, true, sizeof(uint64_t))};
        tail.max = sim_magnitude(sim, 1, MAX_TAKEN);
        tail.wait_ms = sim_magnitude(sim, 100, SECOND_MS);
        stream->command = (struct command){.kind = COMMAND_TAIL, .tail = tail};
    }
    flow(stream);
}

static struct settlement draw_settlement(struct traffic *traffic, const struct lease *lease)
{
    static const enum settle_action others[] = {SETTLE_NACK,   SETTLE_NACK,    SETTLE_NACK,
                                                SETTLE_EXTEND, SETTLE_RELEASE, SETTLE_REJECT};
    struct sim *sim = traffic->sim;
    struct settlement item = {.receipt = lease->receipt, .action = SETTLE_ACK};
    if (sim_chance(sim, traffic->failure_percent))
        item.action = others[sim_below(sim, G_N_ELEMENTS(others))];
    if (item.action == SETTLE_EXTEND)
        item.lease_ms = draw_lease_ms(sim);
    if (item.action == SETTLE_NACK && sim_chance(sim, 30)) {
        item.has_delay = true;
        item.delay_ms = sim_magnitude(sim, 1, TRAFFIC_MAX_LEASE_MS) - 1;
    }
    if ((item.action == SETTLE_NACK || item.action == SETTLE_REJECT) && sim_chance(sim, 40))
        item.reason = sim_chance(sim, 50) ? SLICE("scale offline") : SLICE("bad address");
    return item;
}

static void send_settle(struct traffic *traffic, const struct ledger_topic *topic,
                        struct settle settle)
{
    struct new_message messages[MAX_HAND_OFFS][TRAFFIC_MAX_HAND_OFF];
    uint32_t hand_offs = 0;
    for (size_t i = 0; i < settle.count && hand_offs < MAX_HAND_OFFS; i++) {
        if (settle.items[i].action == SETTLE_ACK && sim_chance(traffic->sim, 15))
            settle.items[i].hand_off = traffic_draw_hand_off(traffic, messages[hand_offs++]);
    }
    traffic_send(traffic, topic, (struct command){.kind = COMMAND_SETTLE, .settle = settle});
}

/* Takes any topic that has held leases, and mostly settles them in the order in which they came. */
static void settle_held(struct traffic *traffic, G_GNUC_UNUSED struct ledger_topic *any)
{
    GPtrArray *held = traffic->held;
    const struct lease *first = sim_pick(traffic->sim, held);
    if (first == NULL)
        return;
    const struct ledger_topic *topic = first->claim->entry->topic;
    size_t wanted = sim_between(traffic->sim, 1, MAX_TAKEN);
    struct settlement items[MAX_TAKEN];
    struct settle settle = {.items = items};
    for (guint i = 0; i < held->len && settle.count < wanted; i++) {
        const struct lease *lease = held->pdata[i];
        if (lease->claim->entry->topic != topic || (lease != first && sim_chance(traffic->sim, 10)))
            continue;
        settle.items[settle.count] = draw_settlement(traffic, lease);
        if (settle.items[settle.count++].action != SETTLE_EXTEND)
            g_ptr_array_remove_index(held, i--);
    }
    send_settle(traffic, topic, settle);
}

static void settle_stale(struct traffic *traffic, G_GNUC_UNUSED struct ledger_topic *any)
{
    const GPtrArray *leases = traffic->ledger->leases;
    if (leases->len == 0)
        return;
    const struct lease *lease =
        leases->pdata[leases->len - sim_magnitude(traffic->sim, 1, leases->len)];
    struct settlement item = draw_settlement(traffic, lease);
    send_settle(traffic, lease->claim->entry->topic, (struct settle){&item, 1});
}

static void redrive(struct traffic *traffic, struct ledger_topic *topic)
{
    struct sim *sim = traffic->sim;
    const struct reader *witness = ledger_find_reader(topic, SLICE(WITNESS_CONSUMER));
    if (witness == NULL || witness->era_since == NEVER)
        return;
    struct redrive redrive = {.limit = sim_magnitude(sim, 1, 100)};
    if (sim_chance(sim, 20))
        redrive.key = slice_of_string(ledger_keys[sim_below(sim, LEDGER_KEYS)]);
    if (sim_chance(sim, 25))
        redrive.to = SLICE(SALVAGE_TOPIC);
    traffic_send(traffic, topic, (struct command){.kind = COMMAND_REDRIVE, .redrive = redrive});
}

static void browse(struct traffic *traffic, struct ledger_topic *topic)
{
    struct browse browse = {.partition = traffic_draw_partition(traffic, topic)};
    guint known = topic->logs[browse.partition]->len;
    browse.max = sim_magnitude(traffic->sim, 1, 100);
    browse.offset = known + 1 - sim_magnitude(traffic->sim, 1, known + 1);
    traffic_send(traffic, topic, (struct command){.kind = COMMAND_BROWSE, .browse = browse});
}

static void describe(struct traffic *traffic, struct ledger_topic *topic)
{
    traffic_send(traffic, topic,
                 (struct command){.kind = COMMAND_DESCRIBE, .describe = {.every_consumer = true}});
}

static void list_pending(struct traffic *traffic, struct ledger_topic *topic)
{
    struct pending pending = {.consumer =
                                  slice_of_string(traffic_draw_reader(traffic, topic)->name)};
    pending.max = sim_magnitude(traffic->sim, 1, 200);
    traffic_send(traffic, topic, (struct command){.kind = COMMAND_PENDING, .pending = pending});
}

static void cancel(struct traffic *traffic, G_GNUC_UNUSED struct ledger_topic *any)
{
    struct request *victim = request_draw_open(traffic->world);
    if (victim != NULL && victim->command.kind != COMMAND_ADMINISTER)
        request_cancel(victim);
}

/* A seed draws each weight. */
static const struct {
    void (*act)(struct traffic *traffic, struct ledger_topic *topic);
    uint32_t least_weight;
    uint32_t most_weight;
} actions[] = {
    {traffic_produce, 200, 800},
    {traffic_use_schedule, 0, 400},
    {consume, 400, 1600},
    {open_stream, 0, 40},
    {settle_held, 300, 1200},
    {settle_stale, 0, 150},
    {redrive, 0, 200},
    {browse, 0, 100},
    {describe, 10, 100},
    {list_pending, 0, 50},
    {cancel, 0, 80},
    {traffic_administer, 10, 150},
};

_Static_assert(G_N_ELEMENTS(actions) <= TRAFFIC_MAX_ACTIONS, "every action needs a weight");

void traffic_init(struct traffic *traffic, struct world *world)
{
    struct sim *sim = &world->sim;
    world_keep_ledger(world);
    *traffic = (struct traffic){
        .world = world, .sim = sim, .ledger = world->ledger, .held = g_ptr_array_new()};
    traffic->places = sim_between(sim, 1, 3);
    traffic->places |= sim_below(sim, 1 << PLACE_COUNT);
    traffic->max_payload_bytes = sim_magnitude(sim, 64, 3 * KIB);
    traffic->max_pause_us = sim_magnitude(sim, 1000, 400000);
    traffic->delay_percent = sim_below(sim, 60);
    traffic->id_percent = sim_below(sim, 50);
    traffic->failure_percent = sim_between(sim, 5, 70);
    traffic->upheaval_percent = sim_chance(sim, 30) ? 0 : sim_magnitude(sim, 5, 60);
    if (sim_chance(sim, 10))
        world->options.max_remembered_ids = sim_magnitude(sim, 10, 200);
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        traffic->weights[i] = sim_between(sim, actions[i].least_weight, actions[i].most_weight);
        traffic->total_weight += traffic->weights[i];
    }
}

void traffic_free(struct traffic *traffic)
{
    g_ptr_array_unref(traffic->held);
}

static void act(struct traffic *traffic)
{
    struct sim *sim = traffic->sim;
    if (request_count_open(traffic->world) >= MAX_OPEN_REQUESTS) {
        cancel(traffic, NULL);
        return;
    }
    if (sim_chance(sim, 30) && traffic_build(traffic))
        return;

    struct ledger_topic *topic =
        sim_chance(sim, 30) ? traffic_topic_at(traffic, sim_below(sim, PLACE_FIRST_CHILD)) : NULL;
    if (topic == NULL)
        topic = sim_pick(sim, traffic->ledger->topics);
    if (topic == NULL || topic->is_deleted || topic->id == EVENTS_TOPIC_ID)
        return;
    actions[sim_weighted(sim, traffic->weights, traffic->total_weight)].act(traffic, topic);
}

void traffic_run(struct traffic *traffic, uint32_t action_count)
{
    struct world *world = traffic->world;
    traffic->is_running = true;
    for (uint32_t i = 0; i < action_count && world_is_up(world); i++) {
        act(traffic);
        if (sim_chance(traffic->sim, 50))
            world_run_us(world, sim_magnitude(traffic->sim, 10, traffic->max_pause_us));
    }
    traffic->is_running = false;
}
