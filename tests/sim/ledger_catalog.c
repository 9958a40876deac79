/* Topics, consumers and links, as the catalog commits them and as they take effect. */
#include "ledger.h"

struct ledger_topic *ledger_find_topic(const struct ledger *ledger, struct slice name)
{
    FOR_EACH (struct ledger_topic, topic, ledger->topics) {
        if (slice_equal(slice_of_string(topic->name), name))
            return topic;
    }
    return NULL;
}

struct reader *ledger_find_reader(const struct ledger_topic *topic, struct slice name)
{
    if (name.size == 0)
        name = SLICE(DEFAULT_CONSUMER_NAME);
    FOR_EACH (struct reader, reader, topic->readers) {
        if (slice_equal(slice_of_string(reader->name), name))
            return reader;
    }
    return NULL;
}

struct ledger_link *ledger_live_link(const struct ledger_topic *topic)
{
    const GPtrArray *links = topic->links;
    struct ledger_link *last = links->len > 0 ? links->pdata[links->len - 1] : NULL;
    return last != NULL && !last->is_detached ? last : NULL;
}

static unsigned keys_of(const char *pattern)
{
    size_t i = 0;
    while (i < LEDGER_FILTERS && g_strcmp0(ledger_filters[i].pattern, pattern) != 0)
        i++;
    CHECK(i < LEDGER_FILTERS, "nobody asked for the filter %s", pattern);
    return ledger_filters[i].keys;
}

static void add_topic(struct ledger *ledger, const struct catalog_topic *entry)
{
    struct ledger_topic *topic = g_new(struct ledger_topic, 1);
    *topic = (struct ledger_topic){
        .id = entry->id,
        .name = ledger_keep(ledger, slice_of_string(entry->name)),
        .settings = entry->settings,
        .partitions_since = FROM_THE_START,
        .readers = g_ptr_array_new_with_free_func(g_free),
        .links = g_ptr_array_new_with_free_func(g_free),
        .parcels = g_ptr_array_new(),
        .entries = g_ptr_array_new_with_free_func(g_free),
    };
    for (size_t i = 0; i < LEDGER_MAX_PARTITIONS; i++)
        topic->logs[i] = g_ptr_array_new();
    for (size_t i = 0; i < LEDGER_KEYS; i++)
        topic->by_key[i] = g_ptr_array_new();
    g_ptr_array_add(ledger->topics, topic);
}

void ledger_note_use(struct ledger *ledger, struct reader *reader, struct moment moment)
{
    uint64_t inactive_ms = reader->consumer.settings.inactive_ms;
    struct span idle = ledger_wall_since(ledger, reader->used);
    if (inactive_ms > 0 && (idle.high_ms - idle.low_ms + 1 >= inactive_ms ||
                            reader->used.wall_steps != ledger->runtime->wall_steps))
        reader->may_expire = true;
    if (moment.tick > reader->used.tick)
        reader->used = moment;
}

static void begin_era(const struct ledger *ledger, struct reader *reader)
{
    reader->era++;
    reader->era_began_at = ledger->tick;
    reader->era_since = NEVER;
}

static void delete_reader(struct ledger *ledger, struct reader *reader)
{
    reader->is_deleted = true;
    begin_era(ledger, reader);
    if (reader->topic->is_deleted)
        return;
    sim_count(ledger->sim, TALLY_CONSUMER_DELETED);
    ledger_note_use(ledger, reader, reader->used);
    CHECK(reader->may_expire || ledger->asked_action == CATALOG_DELETE_CONSUMER,
          "consumer %s was deleted while in use", reader->name);
}

static struct reader *add_reader(struct ledger *ledger, struct ledger_topic *topic,
                                 const struct catalog_consumer *consumer)
{
    struct reader *reader = g_new(struct reader, 1);
    *reader = (struct reader){
        .topic = topic,
        .name = ledger_keep(ledger, slice_of_string(consumer->name)),
        .settings_since = FROM_THE_START,
        .filter_since = FROM_THE_START,
        .keys = keys_of(consumer->settings.filter),
        .era_began_at = ledger->tick,
        .era_since = topic->readers->len == 0 ? FROM_THE_START : NEVER,
        .used = ledger_now(ledger),
        .holding = g_ptr_array_new(),
    };
    g_ptr_array_add(topic->readers, reader);
    return reader;
}

static bool have_same_settings(const struct catalog_consumer *left,
                               const struct catalog_consumer *right)
{
    const struct backoff *backoff = &left->retry.policy.backoff;
    return left->settings.paused == right->settings.paused &&
           left->settings.visibility_timeout_ms == right->settings.visibility_timeout_ms &&
           left->settings.max_in_flight == right->settings.max_in_flight &&
           left->retry.policy.max_deliveries == right->retry.policy.max_deliveries &&
           left->retry.on_exhausted == right->retry.on_exhausted &&
           g_strcmp0(left->retry.dead_letter_topic, right->retry.dead_letter_topic) == 0 &&
           backoff->count == right->retry.policy.backoff.count &&
           memcmp(backoff->waits_ms, right->retry.policy.backoff.waits_ms,
                  backoff->count * sizeof *backoff->waits_ms) == 0;
}

static void note_changes(struct ledger *ledger, struct reader *reader,
                         const struct catalog_consumer *consumer)
{
    if (reader->consumer.start_revision != consumer->start_revision) {
        sim_count(ledger->sim, reader->is_deleted ? TALLY_DEFAULT_REMADE : TALLY_SEEK);
        begin_era(ledger, reader);
    }
    if (!have_same_settings(&reader->consumer, consumer))
        reader->settings_since = NEVER;
    if (reader->keys != keys_of(consumer->settings.filter))
        reader->filter_since = NEVER;
}

/* Takes over `consumer`. */
static void follow_consumer(struct ledger *ledger, struct ledger_topic *topic,
                            struct catalog_consumer consumer)
{
    struct reader *reader = ledger_find_reader(topic, slice_of_string(consumer.name));
    if (reader == NULL)
        reader = add_reader(ledger, topic, &consumer);
    else
        note_changes(ledger, reader, &consumer);
    catalog_consumer_clear(&reader->consumer);
    reader->consumer = consumer;
    reader->keys = keys_of(consumer.settings.filter);
    reader->is_deleted = false;

    uint32_t limit = consumer.retry.policy.max_deliveries;
    if (limit > 0 && (reader->lowest_limit == 0 || limit < reader->lowest_limit))
        reader->lowest_limit = limit;
    /* A change of policy may overtake a message that is on its way out. */
    if (consumer.retry.on_exhausted == EXHAUSTED_DROP)
        reader->may_drop_exhausted = true;
}

static void follow_link(struct ledger *ledger, struct ledger_topic *topic,
                        const struct catalog *catalog, const struct catalog_link *entry)
{
    struct ledger_link *link = ledger_live_link(topic);
    if (link != NULL && entry->parent_id != 0 && link->epoch == entry->epoch)
        return;
    if (link != NULL) {
        sim_count(ledger->sim, TALLY_DETACH);
        link->is_detached = true;
    }
    if (entry->parent_id == 0)
        return;

    const char *parent = catalog_find_id(catalog, entry->parent_id)->name;
    link = g_new(struct ledger_link, 1);
    *link = (struct ledger_link){
        .parent = ledger_find_topic(ledger, slice_of_string(parent)),
        .epoch = entry->epoch,
        .delay_ms = entry->delay_ms,
        .keys = keys_of(entry->filter),
        .from_earliest = ledger->asked_from_earliest,
        .asked_at = ledger->asked_at,
        .attached_at = ledger->tick,
        .attached_since = NEVER,
        .detached_since = NEVER,
    };
    g_ptr_array_add(topic->links, link);
}

static void follow_topic(struct ledger *ledger, struct ledger_topic *topic,
                         const struct catalog *catalog, const struct catalog_topic *entry)
{
    if (topic_value(topic, TOPIC_PARTITIONS) != entry->settings.values[TOPIC_PARTITIONS])
        topic->partitions_since = NEVER;
    topic->settings = entry->settings;
    if (topic->purged_revision != entry->purged_revision) {
        topic->purged_revision = entry->purged_revision;
        topic->purged_at = ledger->tick;
        topic->purged_since = NEVER;
    }

    bool has_durable_consumer = false;
    for (const struct catalog_consumer *consumer =
             catalog_next_consumer(catalog, topic->id, SLICE(""));
         consumer != NULL;
         consumer = catalog_next_consumer(catalog, topic->id, slice_of_string(consumer->name))) {
        follow_consumer(ledger, topic, catalog_consumer_resolve(consumer, entry));
        has_durable_consumer |= !consumer->is_ephemeral;
    }
    if (!has_durable_consumer || topic_value(topic, TOPIC_RETENTION_POLICY) == RETENTION_AGE ||
        topic_value(topic, TOPIC_MAX_AGE_MS) > 0)
        topic->may_age = true;
}

void ledger_follow_catalog(void *context, const struct catalog *catalog)
{
    struct ledger *ledger = context;
    ledger->tick++;
    for (const struct catalog_topic *entry = catalog_next(catalog, SLICE("")); entry != NULL;
         entry = catalog_next(catalog, slice_of_string(entry->name))) {
        if (entry->id != AUDIT_TOPIC_ID &&
            ledger_find_topic(ledger, slice_of_string(entry->name)) == NULL)
            add_topic(ledger, entry);
    }
    FOR_EACH (struct ledger_topic, topic, ledger->topics) {
        const struct catalog_topic *entry = catalog_find_id(catalog, topic->id);
        topic->is_deleted = entry == NULL;
        FOR_EACH (struct reader, reader, topic->readers) {
            if (!reader->is_deleted &&
                (entry == NULL ||
                 catalog_find_consumer_id(catalog, topic->id, reader->consumer.id) == NULL))
                delete_reader(ledger, reader);
        }
        follow_link(ledger, topic, catalog,
                    entry != NULL ? &entry->link : &(struct catalog_link){0});
        if (entry != NULL)
            follow_topic(ledger, topic, catalog, entry);
    }
}

static void confirm(const struct ledger *ledger, uint64_t *since)
{
    *since = MIN(*since, ledger->tick);
}

void ledger_catch_up(struct ledger *ledger, struct ledger_topic *topic)
{
    ledger->tick++;
    confirm(ledger, &topic->partitions_since);
    confirm(ledger, &topic->purged_since);
    FOR_EACH (struct reader, reader, topic->readers) {
        confirm(ledger, &reader->era_since);
        confirm(ledger, &reader->settings_since);
        confirm(ledger, &reader->filter_since);
    }
    FOR_EACH (struct ledger_topic, child, ledger->topics) {
        FOR_EACH (struct ledger_link, link, child->links) {
            if (link->parent == topic)
                confirm(ledger, link->is_detached ? &link->detached_since : &link->attached_since);
        }
    }
}

void ledger_submit_administer(struct ledger *ledger, struct ledger_call *call)
{
    const struct catalog_change *change = &call->command->administer.change;
    ledger->asked_at = ledger->tick;
    ledger->asked_action = change->action;
    ledger->asked_from_earliest = change->link.from_earliest;
}

void ledger_answer_administer(struct ledger *ledger, struct ledger_call *call)
{
    if (call->command->error.code != ERROR_NONE)
        return;
    struct ledger_topic *topic = ledger_find_topic(ledger, call->command->topic);
    CHECK(topic != NULL, "a create did not commit");
    ledger_catch_up(ledger, topic);
}
