/* Also COMMAND_ADMINISTER. */
#include "broker/node.h"

#include <inttypes.h>

enum {
    /* An entry's records are journaled when it is applied, room or no room, so this many of them
     * must fit in a batch beside the largest command. */
    MAX_UNAPPLIED = 256,
};

/* What a change borrows from the broker. */
struct change_notes {
    char consumer_name[sizeof "ephemeral-0123456789abcdef"];
    uint64_t offsets[TOPIC_MAX_PARTITIONS];
};

void proposals_init(struct proposals *proposals)
{
    list_init(&proposals->waiters);
    proposals->unapplied = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

void proposals_clear(struct proposals *proposals)
{
    g_hash_table_unref(proposals->unapplied);
}

void proposals_submit(struct broker *broker, struct catalog_change *change)
{
    change->time_ms = runtime_wall_ms(broker->runtime);
    change->token = runtime_random(broker->runtime);
    g_hash_table_add(broker->proposals.unapplied, g_memdup2(&change->token, sizeof change->token));
    struct buffer entry = {0};
    catalog_change_encode(change, &entry);
    struct consensus *consensus = broker->options.consensus;
    consensus->propose(consensus, buffer_slice(&entry), change->token);
    buffer_free(&entry);
}

/* It leaves half of the places to commands. */
void proposals_try(struct broker *broker, struct catalog_change *change)
{
    if (g_hash_table_size(broker->proposals.unapplied) < MAX_UNAPPLIED / 2 &&
        store_has_room(broker->store, NEED_REMOVAL))
        proposals_submit(broker, change);
}

/* Aiming: names become ids once, before any wait, so that a change which is held up cannot reach a
 * namesake. */

static uint64_t new_topic_id(struct broker *broker)
{
    uint64_t id;
    do
        id = runtime_random(broker->runtime);
    while (id == 0);
    return id;
}

static bool aim_at_topic(struct command *command, struct slice name, uint64_t *id)
{
    const struct catalog_topic *topic = catalog_find(command->progress.broker->catalog, name);
    if (topic == NULL)
        return topic_not_found(&command->error);
    *id = topic->id;
    return true;
}

static bool aim_at_consumer(struct command *command)
{
    struct catalog_change *change = &command->administer.change;
    const struct catalog_consumer *consumer = catalog_find_consumer(
        command->progress.broker->catalog, change->topic_id, change->consumer.name);
    if (consumer == NULL)
        return consumer_not_found(change->consumer.name, &command->error);
    change->consumer.id = consumer->id;
    return true;
}

static void name_if_ephemeral(struct command *command)
{
    struct consumer_change *consumer = &command->administer.change.consumer;
    struct change_notes *notes = command->progress.notes;
    consumer->is_ephemeral = consumer->name.size == 0;
    if (!consumer->is_ephemeral)
        return;
    g_snprintf(notes->consumer_name, sizeof notes->consumer_name, "ephemeral-%016" PRIx64,
               runtime_random(command->progress.broker->runtime));
    consumer->name = slice_of_string(notes->consumer_name);
}

/* The catalog explains a name that is no topic's. */
static void aim_at_other(const struct catalog *catalog, struct link_change *link)
{
    const struct catalog_topic *other = catalog_find(catalog, link->other_name);
    link->other_id = other != NULL ? other->id : 0;
}

static bool aim(struct command *command)
{
    struct catalog_change *change = &command->administer.change;
    command->progress.notes = g_new(struct change_notes, 1);
    change->spare_id = new_topic_id(command->progress.broker);
    aim_at_other(command->progress.broker->catalog, &change->link);
    if (change->action == CATALOG_CREATE_TOPIC) {
        change->name = command->topic;
        change->topic_id = new_topic_id(command->progress.broker);
        return true;
    }
    if (!aim_at_topic(command, command->topic, &change->topic_id))
        return false;
    switch (change->action) {
    case CATALOG_CREATE_CONSUMER:
        name_if_ephemeral(command);
        return true;
    case CATALOG_ALTER_CONSUMER:
    case CATALOG_SEEK_CONSUMER:
    case CATALOG_DELETE_CONSUMER:
        return aim_at_consumer(command);
    default:
        return true;
    }
}

/* The entry itself fixes where a child starts, so nothing that comes after it can be missed. */
static void note_attach_offsets(struct command *command)
{
    struct catalog_change *change = &command->administer.change;
    uint64_t parent_id = change->action == CATALOG_ATTACH_CHILD   ? change->topic_id
                         : change->action == CATALOG_CREATE_TOPIC ? change->link.other_id
                                                                  : 0;
    const struct local_topic *parent = local_topic_find(command->progress.broker, parent_id);
    if (parent == NULL)
        return;
    change->link.offsets = ((struct change_notes *)command->progress.notes)->offsets;
    change->link.offset_count = parent->partitions->len;
    for (uint32_t i = 0; i < parent->partitions->len; i++) {
        const struct partition *partition = local_topic_partition(parent, i);
        change->link.offsets[i] = change->link.from_earliest
                                      ? MIN(partition->log.start_offset, partition->high_watermark)
                                      : partition->high_watermark;
    }
}

static bool check_not_busy(const struct proposals *proposals, struct error *error)
{
    return g_hash_table_size(proposals->unapplied) < MAX_UNAPPLIED ||
           error_set(error, ERROR_BUSY,
                     "%d topic changes are already under way; nothing was done, so try again",
                     MAX_UNAPPLIED);
}

void administer_run(struct command *command)
{
    struct broker *broker = command->progress.broker;
    struct catalog_change *change = &command->administer.change;
    if (!command->progress.started && !aim(command)) {
        command_finish(command);
        return;
    }
    note_attach_offsets(command);
    if (!catalog_check(broker->catalog, change, &command->error) ||
        !check_not_busy(&broker->proposals, &command->error)) {
        command_finish(command);
        return;
    }
    if (!command_admit(command, NEED_REMOVAL))
        return;
    proposals_submit(broker, change);
    list_append(&broker->proposals.waiters, &command->progress.waiter.link);
}

/* Outcomes */

/* NULL if the entry is not this node's, or if no command waits for it any more. */
static struct command *take_proposer(struct broker *broker, uint64_t token)
{
    g_hash_table_remove(broker->proposals.unapplied, &token);
    LIST_FOR_EACH (link, &broker->proposals.waiters) {
        struct command *command = command_of_waiter(link);
        if (command->administer.change.token == token) {
            link_remove(link);
            return command;
        }
    }
    return NULL;
}

void proposals_note_verdict(struct broker *broker, const struct catalog_verdict *verdict)
{
    struct command *command = take_proposer(broker, verdict->token);
    if (command == NULL)
        return;
    command->error = verdict->rejection;
    const struct catalog_topic *topic = catalog_find_id(broker->catalog, verdict->topic_id);
    if (topic != NULL && command->error.code == ERROR_NONE)
        command->administer.topic = catalog_topic_copy(topic);
    command_finish_when_durable(command);
}

void proposals_note_refusal(struct broker *broker, uint64_t token, const struct error *error)
{
    struct command *command = take_proposer(broker, token);
    if (command == NULL)
        return;
    command->error = *error;
    command_finish(command);
}
