/* Produces, hand-offs and the schedule. */
#include "traffic.h"

enum {
    MAX_BATCH = 12,
    MAX_DELAY_MS = 15000,
    RECENT_IDS = 16,
    SCHEDULE_NAMES = 6,
    MESSAGE_OVERHEAD_BYTES = 256, /* at least a key, an id, headers and what the journal adds */
};

uint32_t traffic_draw_partition(struct traffic *traffic, const struct ledger_topic *topic)
{
    /* The broker may not know of the latest partitions yet. */
    const struct catalog_topic *known =
        catalog_find_id(broker_catalog(traffic->world->broker), topic->id);
    return known != NULL ? sim_below(traffic->sim, known->settings.values[TOPIC_PARTITIONS]) : 0;
}

uint32_t traffic_draw_pin(struct traffic *traffic, const struct ledger_topic *topic)
{
    return sim_chance(traffic->sim, 15) ? traffic_draw_partition(traffic, topic) : ANY_PARTITION;
}

static struct ledger_id *numbered_id(struct traffic *traffic, struct ledger_topic *topic,
                                     const char *stem, uint32_t number)
{
    g_autofree char *text = g_strdup_printf("%s-%u", stem, number);
    return ledger_id(traffic->ledger, topic, text, number % LEDGER_KEYS);
}

/* Clients race with these ids, and so never look for them in the schedule. */
static struct ledger_id *draw_recent_id(struct traffic *traffic, struct ledger_topic *topic)
{
    if (sim_chance(traffic->sim, 50))
        return numbered_id(traffic, topic, "id", ++traffic->newest_id);
    uint32_t age = sim_magnitude(traffic->sim, 1, RECENT_IDS) - 1;
    return numbered_id(traffic, topic, "id", traffic->newest_id - MIN(age, traffic->newest_id));
}

static void draw_timing(struct traffic *traffic, struct new_message *message)
{
    struct sim *sim = traffic->sim;
    uint64_t wait_ms = sim_magnitude(sim, 1, MAX_DELAY_MS);
    uint64_t now_ms = ledger_now(traffic->ledger).wall_ms;
    message->timing = sim_chance(sim, 75) ? TIMING_DELAY : TIMING_AT;
    if (message->timing == TIMING_AT)
        message->timing_ms = sim_chance(sim, 85) ? now_ms + wait_ms : now_ms - wait_ms;
    else if (sim_chance(sim, 8))
        message->timing_ms = LEDGER_FAR_MS; /* a straggler, for the schedule's compactor */
    else
        message->timing_ms = sim_chance(sim, 95) ? wait_ms : 0;
}

static struct new_message draw_message(struct traffic *traffic, struct parcel_plan plan,
                                       uint32_t delay_percent)
{
    struct sim *sim = traffic->sim;
    bool is_ordered = topic_value(plan.topic, TOPIC_ORDERED) != 0;
    plan.key = sim_below(sim, LEDGER_KEYS);
    plan.payload_bytes = sim_magnitude(sim, 8, plan.payload_bytes);
    plan.header_count = sim_chance(sim, 20) ? sim_between(sim, 1, 3) : 0;
    if (plan.id == NULL && sim_chance(sim, traffic->id_percent))
        plan.id = draw_recent_id(traffic, plan.topic);

    struct new_message message = ledger_invent(traffic->ledger, plan);
    if (plan.id == NULL && (!is_ordered || plan.key == NO_KEY))
        message.partition = traffic_draw_pin(traffic, plan.topic);
    if (!is_ordered && sim_chance(sim, delay_percent))
        draw_timing(traffic, &message);
    if (sim_chance(sim, 15))
        message.ttl_ms = sim_chance(sim, 30) ? DAY_MS : sim_magnitude(sim, 1, MAX_DELAY_MS);
    return message;
}

static bool takes_produces(const struct ledger_topic *topic)
{
    return topic != NULL && !traffic_is_for_letters(topic);
}

void traffic_produce(struct traffic *traffic, struct ledger_topic *topic)
{
    if (!takes_produces(topic))
        return;
    size_t wanted = sim_magnitude(traffic->sim, 1, MAX_BATCH);
    struct new_message messages[MAX_BATCH];
    struct produce produce = {.messages = messages};
    struct parcel_plan plan = {.topic = topic, .payload_bytes = traffic->max_payload_bytes};
    for (size_t bytes = 0;
         produce.count < wanted && bytes + plan.payload_bytes < MAX_COMMAND_BYTES / 2;
         produce.count++) {
        produce.messages[produce.count] = draw_message(traffic, plan, traffic->delay_percent);
        bytes += produce.messages[produce.count].content.payload.size + MESSAGE_OVERHEAD_BYTES;
    }
    produce.reports_stamps = true;
    traffic_send(traffic, topic, (struct command){.kind = COMMAND_PRODUCE, .produce = produce});
}

struct produce traffic_draw_hand_off(struct traffic *traffic, struct new_message *messages)
{
    struct produce produce = {.messages = messages};
    for (uint32_t tries = sim_between(traffic->sim, 1, TRAFFIC_MAX_HAND_OFF); tries > 0; tries--) {
        enum place place = sim_magnitude(traffic->sim, 1, PLACE_COUNT) - 1;
        struct parcel_plan plan = {.topic = traffic_topic_at(traffic, place), .payload_bytes = 64};
        if (plan.topic != NULL)
            produce.messages[produce.count++] = draw_message(traffic, plan, traffic->delay_percent);
    }
    return produce;
}

void traffic_use_schedule(struct traffic *traffic, struct ledger_topic *topic)
{
    struct sim *sim = traffic->sim;
    if (!takes_produces(topic))
        return;

    /* A copy in a child's schedule has its id too, so no two topics share one of these. */
    struct ledger_id *id = numbered_id(traffic, topic, topic->name, sim_below(sim, SCHEDULE_NAMES));
    if (id->open_calls > 0)
        return;
    if (sim_chance(sim, 45)) {
        struct scheduled_request request = {.id = slice_of_string(id->text),
                                            .key = slice_of_string(ledger_keys[id->key]),
                                            .cancels = sim_chance(sim, 50)};
        traffic_send(traffic, topic,
                     (struct command){.kind = COMMAND_SCHEDULED, .scheduled = request});
        return;
    }
    struct parcel_plan plan = {
        .topic = topic, .id = id, .payload_bytes = traffic->max_payload_bytes};
    struct new_message message = draw_message(traffic, plan, 90);
    struct produce produce = {.messages = &message, .count = 1};
    produce.replaces = sim_chance(sim, 70);
    traffic_send(traffic, topic, (struct command){.kind = COMMAND_PRODUCE, .produce = produce});
}
