#include "broker/duplicates.h"
#include "broker/leases.h"
#include "broker/node.h"
#include "broker/polls.h"
#include "broker/retention.h"

#include <inttypes.h>

#define FORGET_RETRY_MS SECOND_MS

enum {
    /* An entry's records are journaled when it is applied, room or no room, so this many of them
     * must fit in a batch beside the largest command. */
    MAX_UNAPPLIED = 256,
};

/* Proposing */

static void propose(struct broker *broker, struct catalog_change *change)
{
    change->time_ms = runtime_wall_ms(broker->runtime);
    change->token = runtime_random(broker->runtime);
    g_hash_table_add(broker->follower.unapplied, g_memdup2(&change->token, sizeof change->token));
    struct buffer entry = {0};
    catalog_change_encode(change, &entry);
    struct consensus *consensus = broker->options.consensus;
    consensus->propose(consensus, buffer_slice(&entry), change->token);
    buffer_free(&entry);
}

/* Once, before any wait, so that a change which is held up cannot reach a namesake. */
static bool aim_change(struct command *command)
{
    struct broker *broker = command->progress.broker;
    struct catalog_change *change = &command->administer.change;
    if (command->progress.started)
        return true;
    command->progress.started = true;
    if (change->action == CATALOG_CREATE_TOPIC) {
        change->name = command->topic;
        do
            change->topic_id = runtime_random(broker->runtime);
        while (change->topic_id == 0);
        return true;
    }
    const struct catalog_topic *topic = catalog_find(broker->catalog, command->topic);
    if (topic == NULL)
        return topic_not_found(&command->error);
    change->topic_id = topic->id;
    return true;
}

static bool check_not_busy(const struct catalog_follower *follower, struct error *error)
{
    return g_hash_table_size(follower->unapplied) < MAX_UNAPPLIED ||
           error_set(error, ERROR_BUSY,
                     "%d topic changes are already under way; nothing was "
                     "done, so try again",
                     MAX_UNAPPLIED);
}

void administer_run(struct command *command)
{
    struct broker *broker = command->progress.broker;
    struct catalog_change *change = &command->administer.change;
    if (!aim_change(command) || !catalog_check(broker->catalog, change, &command->error) ||
        !check_not_busy(&broker->follower, &command->error)) {
        command_finish(command);
        return;
    }
    if (!command_admit(command, NEED_REMOVAL))
        return;
    propose(broker, change);
    list_append(&broker->follower.proposers, &command->progress.waiter.link);
}

/* NULL if the entry is not this node's, or if its command has been cancelled. */
static struct command *take_proposer(struct broker *broker, uint64_t token)
{
    g_hash_table_remove(broker->follower.unapplied, &token);
    LIST_FOR_EACH (link, &broker->follower.proposers) {
        struct command *command = command_of_waiter(link);
        if (command->administer.change.token == token) {
            link_remove(link);
            return command;
        }
    }
    return NULL;
}

static void answer_proposer(struct broker *broker, const struct catalog_verdict *verdict)
{
    struct command *command = take_proposer(broker, verdict->token);
    if (command == NULL)
        return;
    command->error = verdict->rejection;
    const struct catalog_topic *topic = catalog_find_id(broker->catalog, verdict->topic_id);
    if (topic != NULL && command->error.code == ERROR_NONE)
        command->administer.topic = command_copy_topic(topic);
    command_finish_when_durable(command);
}

/* Tombstones */

static void on_deletion_durable(struct waiter *waiter)
{
    struct broker *broker = CONTAINER_OF(waiter, struct broker, follower.deletion);
    if (broker->phase != BROKER_SERVING)
        return;
    struct catalog_change change = {.action = CATALOG_FORGET_TOMBSTONE,
                                    .topic_id = broker->follower.forgetting_id};
    propose(broker, &change);
    broker->follower.forgetting_token = change.token;
}

static void forget_next_tombstone(struct broker *broker)
{
    struct catalog_follower *follower = &broker->follower;
    if (broker->phase != BROKER_SERVING || waiter_is_waiting(&follower->deletion) ||
        catalog_has_tombstone(broker->catalog, follower->forgetting_id))
        return;
    follower->forgetting_id = catalog_next_tombstone(broker->catalog, 0);
    if (follower->forgetting_id != 0 &&
        !journal_await(store_journal(broker->store), &follower->deletion))
        on_deletion_durable(&follower->deletion);
}

static void on_retry_timer(struct timer *timer)
{
    struct broker *broker = CONTAINER_OF(timer, struct broker, follower.retry_timer);
    broker->follower.forgetting_id = 0;
    forget_next_tombstone(broker);
}

/* Taking up changes */

static void delete_topic(struct local_topic *topic)
{
    polls_end_all(topic);
    for (guint left = topic->partitions->len; left > 0; left--) {
        partition_delete(local_topic_partition(topic, left - 1));
        local_topic_pop_partition(topic);
    }
}

static void update_partition(struct partition *partition, const struct catalog_topic *entry)
{
    if (partition->revision < entry->purged_revision)
        partition->topic->totals.dropped += partition_trim(partition, partition->log.end_offset);
    if (partition->revision < entry->revision)
        partition_configure(partition, entry);
    partition->may_have_dead_space = true;
    leases_watch(partition);
    duplicates_watch(partition);
}

static void update_topic(struct broker *broker, const struct catalog_topic *entry)
{
    struct local_topic *topic = local_topic_find_or_add(broker, entry->id);
    while (topic->partitions->len < entry->settings.values[TOPIC_PARTITIONS])
        partition_create_log(partition_add(topic));
    for (uint32_t i = 0; i < topic->partitions->len; i++)
        update_partition(local_topic_partition(topic, i), entry);
    retention_review(topic);
    polls_wake(topic);
}

static void take_up(struct broker *broker, uint64_t topic_id)
{
    const struct catalog_topic *entry = catalog_find_id(broker->catalog, topic_id);
    struct local_topic *topic = local_topic_find(broker, topic_id);
    if (entry != NULL)
        update_topic(broker, entry);
    else if (topic != NULL && catalog_has_tombstone(broker->catalog, topic_id))
        delete_topic(topic);
}

static void take_up_everything(struct broker *broker)
{
    const struct catalog *catalog = broker->catalog;
    for (uint64_t id = 0; (id = catalog_next_tombstone(catalog, id)) != 0;)
        take_up(broker, id);
    for (const struct catalog_topic *entry = catalog_next(catalog, SLICE("")); entry != NULL;
         entry = catalog_next(catalog, slice_of_string(entry->name)))
        update_topic(broker, entry);
    forget_next_tombstone(broker);
}

/* A catalog that is behind the data would pass over changes, or hide topics that have messages. */
static bool check_catalog_covers(const struct broker *broker, const struct local_topic *topic,
                                 struct error *error)
{
    const struct catalog_topic *entry = catalog_find_id(broker->catalog, topic->id);
    bool covers = entry != NULL ? local_topic_partition(topic, 0)->revision <= entry->revision
                                : catalog_has_tombstone(broker->catalog, topic->id);
    return covers || error_set(error, ERROR_CORRUPT,
                               "the folder catalog knows less of topic %016" PRIx64 " than the "
                               "journal does: it has been emptied or damaged, or the two are "
                               "copies from different times",
                               topic->id);
}

/* The consensus_listener */

static void on_failure(void *context, const struct error *error)
{
    broker_fail(context, error);
}

static void on_caught_up(void *context)
{
    struct broker *broker = context;
    if (broker->phase != BROKER_STARTING)
        return;
    g_autoptr(GList) topics = g_hash_table_get_values(broker->topics);
    for (GList *item = topics; item != NULL; item = item->next) {
        struct error error;
        if (!check_catalog_covers(broker, item->data, &error)) {
            broker_fail(broker, &error);
            return;
        }
    }
    broker->phase = BROKER_SERVING;
    take_up_everything(broker);
    broker->options.ready(broker->options.context);
}

static void on_snapshot(void *context, struct slice snapshot)
{
    struct broker *broker = context;
    struct error error;
    if (!catalog_restore(broker->catalog, snapshot, &error))
        broker_fail(broker, &error);
    else if (broker_is_deciding(broker))
        take_up_everything(broker);
}

static void on_entry(void *context, struct slice entry)
{
    struct broker *broker = context;
    struct catalog_verdict verdict;
    struct error error;
    if (!catalog_apply(broker->catalog, entry, &verdict, &error)) {
        broker_fail(broker, &error);
    } else if (broker_is_deciding(broker)) {
        take_up(broker, verdict.topic_id);
        answer_proposer(broker, &verdict);
        forget_next_tombstone(broker);
    }
}

static void on_refusal(void *context, uint64_t token, const struct error *error)
{
    struct broker *broker = context;
    struct command *command = take_proposer(broker, token);
    if (command != NULL) {
        command->error = *error;
        command_finish(command);
    } else if (token == broker->follower.forgetting_token) {
        timer_start(broker->runtime, &broker->follower.retry_timer, FORGET_RETRY_MS);
    }
}

void catalog_follower_init(struct catalog_follower *follower)
{
    list_init(&follower->proposers);
    follower->unapplied = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    follower->deletion.resume = on_deletion_durable;
    follower->retry_timer.fire = on_retry_timer;
}

void catalog_follower_start(struct broker *broker)
{
    struct consensus_listener listener = {
        .context = broker,
        .restore = on_snapshot,
        .apply = on_entry,
        .caught_up = on_caught_up,
        .refused = on_refusal,
        .failed = on_failure,
    };
    broker->options.consensus->start(broker->options.consensus, &listener);
}

void catalog_follower_clear(struct broker *broker)
{
    g_hash_table_unref(broker->follower.unapplied);
    waiter_cancel(&broker->follower.deletion);
    timer_stop(broker->runtime, &broker->follower.retry_timer);
}
