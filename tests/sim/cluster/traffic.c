#include "traffic.h"

#define LETTERS "orders.dead"
#define SCRATCH "scratch" /* is deleted and made again */
#define LATECOMER "later" /* a delay child that is made when its parent has messages */

enum {
    MAX_PARTITIONS = 5,
    MAX_BATCH = 8,
    MAX_PAYLOAD_BYTES = 1200,
    MAX_OPEN_ERRANDS = 40, /* on one host */
    MAX_SETTLED = 64,
    RECENT_PARCELS = 40,
    ALARM_ODDS = 300,
};

static const char *const keys[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};

/* Topics */

static struct topic_plan draw_plan(struct sim *sim)
{
    struct topic_plan plan = {.partitions = sim_between(sim, 1, MAX_PARTITIONS - 1)};
    plan.keeps_until_acked = sim_chance(sim, 50);
    plan.has_sqs_rules = sim_chance(sim, 30);
    return plan;
}

static void create_orders(struct traffic *traffic)
{
    struct fleet *fleet = traffic->fleet;
    struct sim *sim = traffic->sim;
    create_topic(fleet, LETTERS, draw_plan(sim));
    create_consumer(fleet, LETTERS, "witness");

    struct topic_plan plan = draw_plan(sim);
    plan.letters = LETTERS;
    plan.max_deliveries = sim_below(sim, 4);
    traffic->orders = create_topic(fleet, "orders", plan);
    create_consumer(fleet, "orders", "audit");
    create_topic(fleet, "replica",
                 (struct topic_plan){.partitions = plan.partitions, .parent = "orders"});
    traffic->receipts = create_topic(fleet, "receipts", draw_plan(sim));
}

static struct tracked_topic *create_ordered(struct traffic *traffic, const char *name,
                                            const char *parent)
{
    struct topic_plan plan = draw_plan(traffic->sim);
    plan.is_ordered = true;
    plan.parent = parent;
    plan.delay_ms = sim_chance(traffic->sim, 80) ? 0 : sim_magnitude(traffic->sim, 1, 500);
    return create_topic(traffic->fleet, name, plan);
}

struct tracked_topic *traffic_draw_topic(struct traffic *traffic)
{
    for (;;) {
        struct tracked_topic *topic = sim_pick(traffic->sim, traffic->fleet->tracker.topics);
        if (!topic->is_deleted)
            return topic;
    }
}

/* NULL for none. */
static struct tracked_topic *find_topic(const struct traffic *traffic, const char *name)
{
    return tracker_find(&traffic->fleet->tracker, slice_of_string(name));
}

/* A dead-letter topic's default consumer is left to redrives. */
static uint32_t draw_reader(struct sim *sim, const struct tracked_topic *topic)
{
    return sim_between(sim, topic->letters_from != NULL, topic->reader_count - 1);
}

static void ignore_answer(G_GNUC_UNUSED struct errand *errand)
{
}

void traffic_forget(struct errand *errand)
{
    errand->answered = ignore_answer;
}

static void change_topics(struct traffic *traffic, struct host *host)
{
    struct sim *sim = traffic->sim;
    const char *name = sim_chance(sim, 30) ? LATECOMER : SCRATCH;
    if (traffic->grows_orders && sim_chance(sim, 10))
        name = traffic->orders->name;
    const struct tracked_topic *topic = find_topic(traffic, name);
    bool is_scratch = g_str_equal(name, SCRATCH);

    struct catalog_change change = {.action = CATALOG_DELETE_TOPIC};
    if (topic == NULL) {
        struct topic_plan plan = draw_plan(sim);
        plan.parent = is_scratch ? NULL : traffic->orders->name;
        plan.link_delay_ms = is_scratch ? 0 : sim_magnitude(sim, 1, TRAFFIC_MAX_WAIT_MS);
        change = plan_creation(plan);
        if (is_scratch)
            sim_count(sim, TALLY_NAMESAKE);
    } else if (!is_scratch || sim_chance(sim, 40)) {
        change = (struct catalog_change){.action = CATALOG_ALTER_TOPIC,
                                         .settings = topic->settings,
                                         .altered = TOPIC_BIT(TOPIC_PARTITIONS)};
        if (++change.settings.values[TOPIC_PARTITIONS] > MAX_PARTITIONS)
            return;
    }
    traffic_forget(client_administer(host, name, change));
}

/* Producing */

static struct parcel_plan draw_parcel(struct traffic *traffic, const struct tracked_topic *topic,
                                      uint32_t id_percent)
{
    struct sim *sim = traffic->sim;
    struct parcel_plan plan = {.partition = ANY_PARTITION};
    plan.payload_bytes = sim_magnitude(sim, 8, MAX_PAYLOAD_BYTES);
    plan.has_id = sim_chance(sim, id_percent);
    if (sim_chance(sim, tracked_is_ordered(topic) ? 95 : 40))
        plan.key = keys[sim_below(sim, traffic->key_count)];
    else if (sim_chance(sim, 40))
        plan.partition = sim_below(sim, tracked_partitions(topic));
    if (!tracked_is_ordered(topic) && sim_chance(sim, 15))
        plan.delay_ms = sim_magnitude(sim, 1, TRAFFIC_MAX_WAIT_MS);
    return plan;
}

static void send_batch(struct traffic *traffic, struct host *host)
{
    struct sim *sim = traffic->sim;
    const struct tracked_topic *topic = sim_chance(sim, 55) ? traffic->orders : traffic->accounts;
    if (sim_chance(sim, 20) && find_topic(traffic, SCRATCH) != NULL)
        topic = find_topic(traffic, SCRATCH);
    if (sim_below(sim, ALARM_ODDS) == 0)
        topic = traffic->alarms;
    uint32_t id_percent = sim_chance(sim, 65) ? 0 : 70;
    struct new_message messages[MAX_BATCH];
    struct produce batch = {.messages = messages, .count = sim_magnitude(sim, 1, MAX_BATCH)};
    for (size_t i = 0; i < batch.count; i++)
        messages[i] =
            invent_message(&traffic->fleet->tracker, draw_parcel(traffic, topic, id_percent));
    traffic_forget(client_send(host, topic->name,
                               (struct command){.kind = COMMAND_PRODUCE, .produce = batch}));
}

static void send_again(struct traffic *traffic, struct host *host)
{
    const GPtrArray *parcels = traffic->fleet->tracker.parcels;
    for (int tries = 0; tries < MAX_BATCH && parcels->len > 0; tries++) {
        uint32_t age =
            sim_chance(traffic->sim, 70) ? MIN(parcels->len, (guint)RECENT_PARCELS) : parcels->len;
        const struct parcel *parcel =
            parcels->pdata[parcels->len - 1 - sim_below(traffic->sim, age)];
        if (parcel->content.id.size > 0 &&
            (parcel->home == traffic->accounts ||
             (parcel->home == traffic->orders && !traffic->grows_orders))) {
            traffic_forget(begin_repeat(host, parcel));
            return;
        }
    }
}

/* Consuming */

static void hold_tickets(struct errand *errand)
{
    struct traffic *traffic = errand->context;
    g_ptr_array_extend(traffic->held, errand->exchange.tickets, NULL, NULL);
}

static void await_tickets(struct traffic *traffic, struct errand *poll)
{
    poll->answered = hold_tickets;
    poll->context = traffic;
}

/* A few wait for so long that they are still there when the faults have stopped. */
static struct consume draw_consume(struct sim *sim, const struct tracked_topic *topic)
{
    struct consume consume = {.partition = ANY_PARTITION, .max = sim_magnitude(sim, 1, 32)};
    consume.lease_ms = sim_chance(sim, 70) ? TRAFFIC_MAX_WAIT_MS : sim_magnitude(sim, 10, 2000);
    if (sim_chance(sim, 50))
        consume.wait_ms = sim_chance(sim, 10) ? HOUR_MS : sim_magnitude(sim, 1, 5 * SECOND_MS);
    if (sim_chance(sim, 20))
        consume.partition = sim_below(sim, tracked_partitions(topic));
    if (tracked_is_ordered(topic) && sim_chance(sim, 30))
        consume.max_per_key = sim_between(sim, 2, MAX_BATCH);
    return consume;
}

static void poll_once(struct traffic *traffic, struct host *host)
{
    struct sim *sim = traffic->sim;
    const struct tracked_topic *topic = traffic_draw_topic(traffic);
    if (sim_chance(sim, 35))
        topic = sim_chance(sim, 50) ? traffic->orders : traffic->accounts;
    uint32_t reader = draw_reader(sim, topic);
    await_tickets(traffic, begin_poll(host, topic, reader, draw_consume(sim, topic)));
}

static void use_stream(struct traffic *traffic, struct host *host)
{
    struct sim *sim = traffic->sim;
    const struct stream *stream = host->stream;
    if (stream == NULL) {
        struct tracked_topic *topic = sim_chance(sim, 50) ? traffic->orders : traffic->accounts;
        client_open_stream(host, topic, sim_magnitude(sim, 1, 16));
    } else if (!stream->is_polling && !stream->is_tailing && sim_chance(sim, 5)) {
        client_close_stream(host);
    } else if (!stream->is_polling && sim_chance(sim, 70)) {
        struct consume consume = draw_consume(sim, stream->topic);
        consume.partition = ANY_PARTITION;
        await_tickets(traffic, client_poll_stream(host, consume));
    } else if (!stream->is_tailing) {
        uint32_t max = sim_magnitude(sim, 1, 64);
        traffic_forget(client_tail_stream(host, max, sim_magnitude(sim, 1, 2 * SECOND_MS) - 1));
    }
}

static void cancel_one(struct traffic *traffic, struct host *host)
{
    struct errand *drawn = NULL;
    uint32_t seen = 0;
    FOR_EACH_ERRAND (errand, host) {
        if (errand->answered != NULL && sim_below(traffic->sim, ++seen) == 0)
            drawn = errand;
    }
    if (drawn != NULL)
        client_cancel(drawn);
}

/* Settling */

/* `messages` has room for two. */
static void draw_hand_off(struct traffic *traffic, const struct ticket *ticket,
                          struct settlement *item, struct new_message *messages)
{
    const struct tracked_topic *source = ticket->spot->topic;
    const struct tracked_topic *target =
        source == traffic->accounts ? traffic->postings : traffic->receipts;
    if ((source != traffic->accounts && source != traffic->orders) || ticket->may_be_in_run ||
        sim_chance(traffic->sim, 40))
        return;
    item->hand_off = (struct produce){messages, .count = sim_between(traffic->sim, 1, 2)};
    struct slice key = ticket->spot->parcel->content.key;
    g_autofree char *same_key = g_strndup(key.data, key.size);
    for (size_t i = 0; i < item->hand_off.count; i++) {
        struct parcel_plan plan = draw_parcel(traffic, target, 20);
        plan.payload_bytes = MIN(plan.payload_bytes, PAYLOAD_BYTES);
        if (tracked_is_ordered(target)) {
            plan.key = same_key;
            plan.partition = ANY_PARTITION;
        }
        messages[i] = invent_message(&traffic->fleet->tracker, plan);
        messages[i].topic = slice_of_string(target->name);
    }
}

static struct settlement draw_settlement(struct sim *sim, const struct ticket *ticket)
{
    static const enum settle_action others[] = {SETTLE_NACK, SETTLE_NACK, SETTLE_EXTEND,
                                                SETTLE_RELEASE, SETTLE_REJECT};
    struct settlement item = {.action = SETTLE_ACK};
    if (sim_chance(sim, 30))
        item.action = others[sim_below(sim, G_N_ELEMENTS(others))];
    if (item.action == SETTLE_REJECT &&
        (ticket->spot->topic->letters == NULL || ticket->reader != DEFAULT_READER))
        item.action = SETTLE_ACK;
    if (item.action == SETTLE_EXTEND)
        item.lease_ms = sim_magnitude(sim, 10, TRAFFIC_MAX_WAIT_MS);
    item.has_delay = item.action == SETTLE_NACK && sim_chance(sim, 50);
    if (item.has_delay)
        item.delay_ms = sim_magnitude(sim, 1, TRAFFIC_MAX_WAIT_MS);
    return item;
}

static void send_settle(struct traffic *traffic, struct host *host, struct ticket *const *tickets,
                        size_t count)
{
    struct settlement items[MAX_BATCH];
    struct new_message messages[MAX_BATCH][2];
    for (size_t i = 0; i < count; i++) {
        items[i] = draw_settlement(traffic->sim, tickets[i]);
        if (items[i].action == SETTLE_ACK)
            draw_hand_off(traffic, tickets[i], &items[i], messages[i]);
    }
    traffic_forget(client_settle(host, tickets, items, count));
}

/* The oldest ticket, and some that came after it from its topic. A few are left to lapse. */
static void settle_some(struct traffic *traffic, struct host *host)
{
    struct ticket *tickets[MAX_BATCH];
    size_t count = 0;
    for (uint32_t most = sim_between(traffic->sim, 1, MAX_BATCH);
         count < most && traffic->held->len > 0; count++) {
        tickets[count] = traffic->held->pdata[0];
        if (tickets[count]->spot->topic != tickets[0]->spot->topic)
            break;
        g_ptr_array_remove_index(traffic->held, 0);
        if (traffic->settled->len == MAX_SETTLED)
            g_ptr_array_remove_index(traffic->settled, sim_below(traffic->sim, MAX_SETTLED));
        g_ptr_array_add(traffic->settled, tickets[count]);
    }
    if (count > 0 && sim_chance(traffic->sim, 95))
        send_settle(traffic, host, tickets, count);
}

static void settle_again(struct traffic *traffic, struct host *host)
{
    struct ticket *ticket = sim_pick(traffic->sim, traffic->settled);
    if (ticket != NULL)
        send_settle(traffic, host, &ticket, 1);
}

static void redrive(struct traffic *traffic, struct host *host)
{
    struct command command = {.kind = COMMAND_REDRIVE,
                              .redrive.limit = sim_magnitude(traffic->sim, 1, 16)};
    traffic_forget(client_send(host, LETTERS, command));
}

/* Looking */

static void ask_for_report(struct traffic *traffic, struct host *host)
{
    struct command command = {.kind = COMMAND_DESCRIBE, .describe.every_consumer = true};
    command.describe.at_once = sim_chance(traffic->sim, 20);
    traffic_forget(client_send(host, traffic_draw_topic(traffic)->name, command));
}

static void list_pending(struct traffic *traffic, struct host *host)
{
    const struct tracked_topic *topic = traffic_draw_topic(traffic);
    struct command command = {.kind = COMMAND_PENDING};
    command.pending.consumer = slice_of_string(topic->readers[draw_reader(traffic->sim, topic)]);
    command.pending.max = sim_magnitude(traffic->sim, 1, 100);
    traffic_forget(client_send(host, topic->name, command));
}

static void browse(struct traffic *traffic, struct host *host)
{
    const struct tracked_topic *topic = traffic_draw_topic(traffic);
    struct command command = {.kind = COMMAND_BROWSE};
    command.browse.partition = sim_below(traffic->sim, tracked_partitions(topic));
    command.browse.offset = sim_magnitude(traffic->sim, 1, 500) - 1;
    command.browse.max = sim_magnitude(traffic->sim, 1, 50);
    traffic_forget(client_send(host, topic->name, command));
}

/* Running */

static const struct {
    void (*act)(struct traffic *traffic, struct host *host);
    uint32_t weight;
} actions[TRAFFIC_ACTIONS] = {
    {send_batch, 80},    {send_again, 12},   {poll_once, 120},   {use_stream, 30},
    {cancel_one, 10},    {settle_some, 220}, {settle_again, 14}, {redrive, 4},
    {ask_for_report, 6}, {list_pending, 4},  {browse, 6},        {change_topics, 2},
};

static uint32_t count_errands(const struct host *host)
{
    uint32_t count = 0;
    LIST_FOR_EACH (link, &host->errands)
        count++;
    return count;
}

static void act(void *context)
{
    struct traffic *traffic = context;
    struct sim *sim = traffic->sim;
    traffic->is_scheduled = false;
    if (!traffic->is_running)
        return;
    /* A node that is starting or stopping refuses commands, and a calm run allows no refusal. */
    bool must_be_ready = sim_chance(sim, 95) || traffic->fleet->tracker.expects_calm;
    struct host *host =
        fleet_draw_host(traffic->fleet, must_be_ready ? host_is_ready : host_is_awake);
    if (host != NULL && count_errands(host) >= MAX_OPEN_ERRANDS)
        cancel_one(traffic, host);
    else if (host != NULL)
        actions[sim_weighted(sim, traffic->weights, traffic->total_weight)].act(traffic, host);
    traffic_start(traffic);
}

void traffic_start(struct traffic *traffic)
{
    traffic->is_running = true;
    if (traffic->is_scheduled)
        return;
    traffic->is_scheduled = true;
    uint64_t gap_us = sim_magnitude(traffic->sim, 50, traffic->max_gap_us);
    sim_runtime_after(&traffic->fleet->outside, gap_us, act, traffic);
}

void traffic_stop(struct traffic *traffic)
{
    traffic->is_running = false;
}

void traffic_init(struct traffic *traffic, struct fleet *fleet)
{
    struct sim *sim = &fleet->sim;
    *traffic = (struct traffic){
        .fleet = fleet, .sim = sim, .held = g_ptr_array_new(), .settled = g_ptr_array_new()};
    for (size_t i = 0; i < TRAFFIC_ACTIONS; i++) {
        traffic->weights[i] =
            sim_between(sim, actions[i].weight / 2, UINT64_C(2) * actions[i].weight);
        traffic->total_weight += traffic->weights[i];
    }
    traffic->max_gap_us = sim_magnitude(sim, 50000, 400000);
    traffic->key_count = sim_between(sim, 2, G_N_ELEMENTS(keys));
    traffic->grows_orders = sim_chance(sim, 30);

    create_orders(traffic);
    traffic->accounts = create_ordered(traffic, "accounts", NULL);
    create_ordered(traffic, "books", "accounts");
    traffic->postings = create_ordered(traffic, "postings", NULL);
    traffic->alarms = create_topic(fleet, "alarms", draw_plan(sim));
    create_topic(fleet, SCRATCH, draw_plan(sim));
}

void traffic_free(struct traffic *traffic)
{
    g_ptr_array_unref(traffic->held);
    g_ptr_array_unref(traffic->settled);
}
