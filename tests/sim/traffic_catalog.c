/* Changes to topics, consumers and links, one at a time. */
#include "traffic.h"

#define SHARED_LETTERS "shared.dead"

enum {
    MAX_CONSUMERS = 4, /* of one topic */
    MAX_WAIT_MS = 3000,
};

static const struct {
    const char *stem;
    enum place parent; /* itself for none */
} places[PLACE_COUNT] = {
    [PLACE_PLAIN] = {"orders", PLACE_PLAIN},
    [PLACE_ORDERED] = {"accounts", PLACE_ORDERED},
    [PLACE_FIRST_CHILD] = {"copies", PLACE_PLAIN},
    [PLACE_SECOND_CHILD] = {"spares", PLACE_PLAIN},
    [PLACE_CHILD_OF_ORDERED] = {"books", PLACE_ORDERED},
};

static struct slice numbered_name(struct traffic *traffic, const char *stem, uint32_t number)
{
    g_autofree char *name = g_strdup_printf("%s%u", stem, number);
    return slice_of_string(ledger_keep(traffic->ledger, slice_of_string(name)));
}

static struct slice name_at(struct traffic *traffic, enum place place)
{
    return numbered_name(traffic, places[place].stem, traffic->generations[place]);
}

struct ledger_topic *traffic_topic_at(struct traffic *traffic, enum place place)
{
    struct ledger_topic *topic = ledger_find_topic(traffic->ledger, name_at(traffic, place));
    if (topic == NULL || !topic->is_deleted)
        return topic;
    traffic->generations[place]++;
    return NULL;
}

bool traffic_is_for_letters(const struct ledger_topic *topic)
{
    return g_str_has_suffix(topic->name, ".dead") || strcmp(topic->name, SALVAGE_TOPIC) == 0;
}

static void on_changed(struct request *request)
{
    struct traffic *traffic = request->context;
    traffic->is_administering = false;
}

static void change(struct traffic *traffic, const char *topic, struct catalog_change change)
{
    struct request *request = request_administer(traffic->world, topic, change);
    request->answered = on_changed;
    request->context = traffic;
    traffic->is_administering = true;
}

static char *draw_filter(struct sim *sim)
{
    return ledger_filters[sim_chance(sim, 60) ? 0 : sim_below(sim, LEDGER_FILTERS)].pattern;
}

static void draw_retries(struct sim *sim, struct catalog_change *change)
{
    struct retry_settings *retry = &change->retry;
    if (sim_chance(sim, 50)) {
        change->retry_given |= RETRY_BACKOFF;
        retry->policy.backoff.count = sim_below(sim, 4);
        for (uint32_t i = 0; i < retry->policy.backoff.count; i++)
            retry->policy.backoff.waits_ms[i] = sim_magnitude(sim, 1, MAX_WAIT_MS);
    }
    if (sim_chance(sim, 50)) {
        change->retry_given |= RETRY_MAX_DELIVERIES | RETRY_ON_EXHAUSTED;
        retry->policy.max_deliveries = sim_below(sim, 4);
        retry->on_exhausted = sim_chance(sim, 75) ? EXHAUSTED_DEAD_LETTER : EXHAUSTED_DROP;
    }
    if (retry->on_exhausted == EXHAUSTED_DEAD_LETTER && sim_chance(sim, 30)) {
        change->retry_given |= RETRY_DEAD_LETTER_TOPIC;
        retry->dead_letter_topic = SHARED_LETTERS;
    }
}

/* Most topics may drop nothing, for the ledger can say most about those. */
static struct topic_settings draw_settings(struct sim *sim, enum place place)
{
    struct topic_settings settings = topic_default_settings();
    uint64_t *values = settings.values;
    values[TOPIC_PARTITIONS] = sim_magnitude(sim, 1, LEDGER_MAX_PARTITIONS - 1);
    values[TOPIC_RETENTION_MS] = sim_chance(sim, 80) ? 0 : sim_magnitude(sim, 1000, 60000);
    values[TOPIC_VISIBILITY_TIMEOUT_MS] = sim_magnitude(sim, 20, TRAFFIC_MAX_LEASE_MS);
    values[TOPIC_MAX_IN_FLIGHT] = sim_magnitude(sim, 4, 1024);
    values[TOPIC_RETENTION_POLICY] = sim_chance(sim, 50) ? RETENTION_AGE : RETENTION_ACKED;
    values[TOPIC_RETENTION_BYTES] =
        sim_chance(sim, 85) ? 0 : sim_magnitude(sim, 8 * KIB, 256 * KIB);
    values[TOPIC_TTL_MS] = sim_chance(sim, 90) ? 0 : sim_magnitude(sim, 1000, 60000);
    values[TOPIC_DEDUPE_WINDOW_MS] = sim_chance(sim, 90) ? sim_magnitude(sim, 200, HOUR_MS) : 0;
    values[TOPIC_DELAY_MS] = sim_chance(sim, 85) ? 0 : sim_magnitude(sim, 1, 2000);
    values[TOPIC_ORDERED] =
        place == PLACE_ORDERED || sim_chance(sim, place == PLACE_CHILD_OF_ORDERED ? 80 : 0);
    values[TOPIC_DELIVERY_RULES] = sim_chance(sim, 25) ? DELIVERY_RULES_SQS : DELIVERY_RULES_DRAY;
    values[TOPIC_MAX_AGE_MS] = sim_chance(sim, 85) ? 0 : sim_magnitude(sim, 1000, 60000);
    values[TOPIC_DEDUPE_BY_KEY] =
        sim_chance(sim, 30) ||
        (values[TOPIC_ORDERED] && values[TOPIC_DELIVERY_RULES] == DELIVERY_RULES_SQS);
    return settings;
}

static struct link_change draw_link(struct sim *sim, const struct ledger_topic *other)
{
    struct link_change link = {.other_name = slice_of_string(other->name)};
    link.delay_ms = sim_chance(sim, 60) ? 0 : sim_magnitude(sim, 1, 10000);
    link.filter = draw_filter(sim);
    link.from_earliest = sim_chance(sim, 40);
    return link;
}

static void create_topic(struct traffic *traffic, enum place place)
{
    struct catalog_change create = {.action = CATALOG_CREATE_TOPIC,
                                    .settings = draw_settings(traffic->sim, place)};
    draw_retries(traffic->sim, &create);
    const struct ledger_topic *parent = traffic_topic_at(traffic, places[place].parent);
    if (parent != NULL && sim_chance(traffic->sim, 60))
        create.link = draw_link(traffic->sim, parent);
    change(traffic, name_at(traffic, place).data, create);
}

static void create_salvage(struct traffic *traffic)
{
    struct catalog_change create = {.action = CATALOG_CREATE_TOPIC,
                                    .settings = topic_default_settings()};
    create.settings.values[TOPIC_PARTITIONS] = 2;
    change(traffic, SALVAGE_TOPIC, create);
}

bool traffic_build(struct traffic *traffic)
{
    if (traffic->is_administering)
        return false;
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        if ((traffic->places >> place & 1) != 0 && traffic_topic_at(traffic, place) == NULL) {
            create_topic(traffic, place);
            return true;
        }
    }
    FOR_EACH (const struct ledger_topic, topic, traffic->ledger->topics) {
        if (!g_str_has_suffix(topic->name, ".dead") || topic->readers->len > 1)
            continue;
        if (ledger_find_topic(traffic->ledger, SLICE(SALVAGE_TOPIC)) == NULL)
            create_salvage(traffic);
        else
            change(traffic, topic->name,
                   (struct catalog_change){.action = CATALOG_CREATE_CONSUMER,
                                           .consumer = {.name = SLICE(WITNESS_CONSUMER)}});
        return true;
    }
    return false;
}

static struct consumer_start draw_start(struct traffic *traffic)
{
    if (sim_chance(traffic->sim, 55))
        return (struct consumer_start){.kind = START_EARLIEST};
    if (sim_chance(traffic->sim, 50))
        return (struct consumer_start){.kind = START_LATEST};
    uint64_t age_ms = sim_magnitude(traffic->sim, 1, 10 * SECOND_MS);
    return (struct consumer_start){START_AT_TIME, ledger_now(traffic->ledger).wall_ms - age_ms};
}

static struct consumer_settings draw_consumer_settings(struct sim *sim)
{
    struct consumer_settings settings = {.filter = draw_filter(sim)};
    settings.paused = sim_chance(sim, 25);
    if (sim_chance(sim, 50))
        settings.visibility_timeout_ms = sim_magnitude(sim, 20, TRAFFIC_MAX_LEASE_MS);
    if (sim_chance(sim, 50))
        settings.max_in_flight = sim_magnitude(sim, 2, 256);
    return settings;
}

static void create_consumer(struct traffic *traffic, struct ledger_topic *topic)
{
    uint32_t count = 0;
    FOR_EACH (const struct reader, reader, topic->readers)
        count += !reader->is_deleted;
    if (count >= MAX_CONSUMERS)
        return;

    struct catalog_change create = {.action = CATALOG_CREATE_CONSUMER};
    struct consumer_change *consumer = &create.consumer;
    consumer->settings = draw_consumer_settings(traffic->sim);
    consumer->settings.start = draw_start(traffic);
    consumer->settings.paused &= sim_chance(traffic->sim, 30);
    consumer->given = CONSUMER_FIELD_START | CONSUMER_FIELD_FILTER | CONSUMER_FIELD_PAUSED;
    if (ledger_find_reader(topic, SLICE(""))->is_deleted && sim_chance(traffic->sim, 50)) {
        consumer->name = SLICE(DEFAULT_CONSUMER_NAME);
        consumer->settings.visibility_timeout_ms = consumer->settings.max_in_flight = 0;
        change(traffic, topic->name, create);
        return;
    }

    consumer->given |= CONSUMER_FIELD_VISIBILITY_TIMEOUT | CONSUMER_FIELD_MAX_IN_FLIGHT;
    if (sim_chance(traffic->sim, 75)) {
        consumer->name = numbered_name(traffic, "team", ++traffic->consumers_named);
    } else {
        consumer->given |= CONSUMER_FIELD_INACTIVE;
        consumer->settings.inactive_ms = sim_magnitude(traffic->sim, SECOND_MS, 8 * SECOND_MS);
    }
    draw_retries(traffic->sim, &create);
    change(traffic, topic->name, create);
}

static struct catalog_change about_any_consumer(struct traffic *traffic,
                                                const struct ledger_topic *topic,
                                                enum catalog_action action)
{
    const char *name = traffic_draw_reader(traffic, topic)->name;
    return (struct catalog_change){.action = action, .consumer = {.name = slice_of_string(name)}};
}

static void alter_consumer(struct traffic *traffic, struct ledger_topic *topic)
{
    static const enum consumer_field fields[] = {
        CONSUMER_FIELD_FILTER,        CONSUMER_FIELD_PAUSED,
        CONSUMER_FIELD_PAUSED,        CONSUMER_FIELD_VISIBILITY_TIMEOUT,
        CONSUMER_FIELD_MAX_IN_FLIGHT,
    };
    struct catalog_change alter = about_any_consumer(traffic, topic, CATALOG_ALTER_CONSUMER);
    alter.consumer.settings = draw_consumer_settings(traffic->sim);
    alter.consumer.given = fields[sim_below(traffic->sim, G_N_ELEMENTS(fields))];
    if (sim_chance(traffic->sim, 30))
        draw_retries(traffic->sim, &alter);
    change(traffic, topic->name, alter);
}

static void seek(struct traffic *traffic, struct ledger_topic *topic)
{
    struct catalog_change seek = about_any_consumer(traffic, topic, CATALOG_SEEK_CONSUMER);
    seek.consumer.settings.start = draw_start(traffic);
    seek.consumer.given = CONSUMER_FIELD_START;
    change(traffic, topic->name, seek);
}

static void delete_consumer(struct traffic *traffic, struct ledger_topic *topic)
{
    change(traffic, topic->name, about_any_consumer(traffic, topic, CATALOG_DELETE_CONSUMER));
}

static void add_partition(struct traffic *traffic, struct ledger_topic *topic)
{
    struct catalog_change alter = {.action = CATALOG_ALTER_TOPIC,
                                   .settings = topic->settings,
                                   .altered = TOPIC_BIT(TOPIC_PARTITIONS)};
    if (++alter.settings.values[TOPIC_PARTITIONS] <= LEDGER_MAX_PARTITIONS)
        change(traffic, topic->name, alter);
}

static void attach(struct traffic *traffic, G_GNUC_UNUSED struct ledger_topic *topic)
{
    enum place place = sim_between(traffic->sim, PLACE_FIRST_CHILD, PLACE_COUNT - 1);
    const struct ledger_topic *child = traffic_topic_at(traffic, place);
    const struct ledger_topic *parent = traffic_topic_at(traffic, places[place].parent);
    if (child != NULL && parent != NULL)
        change(traffic, parent->name,
               (struct catalog_change){.action = CATALOG_ATTACH_CHILD,
                                       .link = draw_link(traffic->sim, child)});
}

static void detach(struct traffic *traffic, struct ledger_topic *topic)
{
    const struct ledger_link *link = ledger_live_link(topic);
    if (link != NULL)
        change(traffic, link->parent->name,
               (struct catalog_change){.action = CATALOG_DETACH_CHILD,
                                       .link = {.other_name = slice_of_string(topic->name)}});
}

static void purge(struct traffic *traffic, struct ledger_topic *topic)
{
    change(traffic, topic->name, (struct catalog_change){.action = CATALOG_PURGE_TOPIC});
}

static void delete_topic(struct traffic *traffic, struct ledger_topic *topic)
{
    change(traffic, topic->name, (struct catalog_change){.action = CATALOG_DELETE_TOPIC});
}

typedef void catalog_move(struct traffic *traffic, struct ledger_topic *topic);

void traffic_administer(struct traffic *traffic, struct ledger_topic *topic)
{
    static catalog_move *const routine[] = {
        create_consumer, create_consumer, create_consumer, alter_consumer, attach, attach,
    };
    static catalog_move *const upheavals[] = {
        seek,   seek,   seek,   delete_consumer, delete_consumer, add_partition, add_partition,
        detach, detach, detach, detach,          purge,           delete_topic,
    };
    struct sim *sim = traffic->sim;
    if (traffic->is_administering || traffic_is_for_letters(topic))
        return;
    if (sim_chance(sim, traffic->upheaval_percent))
        upheavals[sim_below(sim, G_N_ELEMENTS(upheavals))](traffic, topic);
    else
        routine[sim_below(sim, G_N_ELEMENTS(routine))](traffic, topic);
}
