#include "broker/node.h"
#include "broker/polls.h"
#include "broker/window.h"

#define EXPIRY_RETRY_MS SECOND_MS

static struct runtime *runtime_of(const struct local_consumer *consumer)
{
    return consumer->topic->broker->runtime;
}

/* Going unused */

void local_consumer_note_use(struct local_consumer *consumer)
{
    consumer->last_used_steady_ms = runtime_steady_ms(runtime_of(consumer));
}

static uint64_t time_left_ms(const struct local_consumer *consumer)
{
    uint64_t inactive_ms = consumer->entry.settings.inactive_ms;
    if (consumer->poll_count > 0 || !list_is_empty(&consumer->windows))
        return inactive_ms;
    uint64_t idle_ms = runtime_steady_ms(runtime_of(consumer)) -
                       MAX(consumer->last_used_steady_ms, consumer->known_since_steady_ms);
    return idle_ms <= inactive_ms ? inactive_ms - idle_ms + 1 : 0;
}

void local_consumer_watch_use(struct local_consumer *consumer)
{
    if (consumer->known_since_steady_ms == 0)
        consumer->known_since_steady_ms = runtime_steady_ms(runtime_of(consumer));
    if (consumer->entry.settings.inactive_ms > 0)
        timer_start(runtime_of(consumer), &consumer->idle_timer, time_left_ms(consumer));
}

static void on_idle_timer(struct timer *timer)
{
    struct local_consumer *consumer = CONTAINER_OF(timer, struct local_consumer, idle_timer);
    if (consumer->topic->broker->phase != BROKER_SERVING ||
        consumer->entry.settings.inactive_ms == 0)
        return;
    if (time_left_ms(consumer) > 0) {
        local_consumer_watch_use(consumer);
        return;
    }
    struct catalog_change change = {
        .action = CATALOG_DELETE_CONSUMER,
        .topic_id = consumer->topic->id,
        .consumer = {.name = slice_of_string(consumer->entry.name),
                     .id = consumer->id,
                     .has_expired = true},
    };
    proposals_try(consumer->topic->broker, &change);
    timer_start(runtime_of(consumer), timer, EXPIRY_RETRY_MS);
}

/* Its memory */

struct local_consumer *local_consumer_find(const struct local_topic *topic, uint64_t id)
{
    return id == DEFAULT_CONSUMER_ID ? topic->default_consumer
                                     : g_tree_lookup(topic->consumers_by_id, &id);
}

struct local_consumer *local_consumer_named(const struct local_topic *topic, struct slice name,
                                            struct error *error)
{
    if (name.size == 0 && topic->default_consumer != NULL)
        return topic->default_consumer;
    if (name.size == 0)
        name = SLICE(DEFAULT_CONSUMER_NAME);
    const struct catalog_consumer *entry =
        catalog_find_consumer(topic->broker->catalog, topic->id, name);
    if (entry != NULL)
        return local_consumer_find(topic, entry->id);
    consumer_not_found(name, error);
    return NULL;
}

struct local_consumer *local_consumer_find_or_add(struct local_topic *topic, uint64_t id)
{
    struct local_consumer *consumer = local_consumer_find(topic, id);
    if (consumer != NULL)
        return consumer;

    consumer = g_new0(struct local_consumer, 1);
    consumer->topic = topic;
    consumer->id = id;
    consumer->wake_timer.fire = polls_on_wake_timer;
    consumer->idle_timer.fire = on_idle_timer;
    list_init(&consumer->polls);
    list_init(&consumer->windows);
    list_init(&consumer->gatherers);
    consumer->readings = g_ptr_array_sized_new(topic->partitions->len);
    for (uint32_t i = 0; i < topic->partitions->len; i++)
        g_ptr_array_add(consumer->readings,
                        reading_create(consumer, local_topic_partition(topic, i)));

    list_append(&topic->consumers, &consumer->in_topic);
    g_tree_insert(topic->consumers_by_id, &consumer->id, consumer);
    if (id == DEFAULT_CONSUMER_ID)
        topic->default_consumer = consumer;
    return consumer;
}

void local_consumer_free(struct local_consumer *consumer)
{
    ASSERT(consumer->poll_count == 0);
    struct local_topic *topic = consumer->topic;
    window_detach_all(consumer);
    while (list_pop(&consumer->gatherers) != NULL)
        continue;
    for (uint32_t i = 0; i < consumer->readings->len; i++)
        reading_free(local_consumer_reading(consumer, i));
    g_ptr_array_unref(consumer->readings);
    timer_stop(runtime_of(consumer), &consumer->wake_timer);
    timer_stop(runtime_of(consumer), &consumer->idle_timer);

    link_remove(&consumer->in_topic);
    link_remove(&consumer->in_pumps);
    g_tree_remove(topic->consumers_by_id, &consumer->id);
    if (topic->default_consumer == consumer)
        topic->default_consumer = NULL;
    catalog_consumer_clear(&consumer->entry);
    g_free(consumer);
}
