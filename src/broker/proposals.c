/* Also COMMAND_ADMINISTER. */
#include "broker/node.h"
#include "broker/vetting.h"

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
    struct vetting vetting;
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
    change->proposer = broker->options.node_id;
    change->absences = calls_absences(broker);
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

/* What a name stands for is left at 0 if there is none, and the catalog says so once it has checked
 * the caller's rights. */
static uint64_t id_of_topic(const struct catalog *catalog, struct slice name)
{
    const struct catalog_topic *topic = catalog_find(catalog, name);
    return topic != NULL ? topic->id : 0;
}

static uint64_t id_of_user(const struct catalog *catalog, struct slice name)
{
    const struct catalog_user *user = catalog_find_user(catalog, name);
    return user != NULL ? user->id : 0;
}

/* The default consumer has the id 0. */
static uint64_t id_of_consumer(const struct catalog *catalog, uint64_t topic_id, struct slice name)
{
    const struct catalog_consumer *consumer = catalog_find_consumer(catalog, topic_id, name);
    return consumer != NULL ? consumer->id : NO_CONSUMER_ID;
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

static void aim(struct command *command)
{
    struct broker *broker = command->progress.broker;
    struct catalog_change *change = &command->administer.change;
    command->progress.notes = g_new0(struct change_notes, 1);
    change->caller = command->caller;
    if (change_is_about_user(change)) {
        change->user.id = id_of_user(broker->catalog, change->user.name);
        return;
    }
    change->name = command->topic;
    change->spare_id = new_topic_id(broker);
    change->link.other_id = id_of_topic(broker->catalog, change->link.other_name);
    if (change->action == CATALOG_CREATE_TOPIC)
        change->topic_id = new_topic_id(broker);
    else
        change->topic_id = command->progress.topic_id =
            id_of_topic(broker->catalog, command->topic);
    if (change->action == CATALOG_CREATE_CONSUMER)
        name_if_ephemeral(command);
    else if (change->consumer.name.size > 0)
        change->consumer.id =
            id_of_consumer(broker->catalog, change->topic_id, change->consumer.name);
}

static struct vetting *vetting_of(const struct command *command)
{
    return &((struct change_notes *)command->progress.notes)->vetting;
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
    if (!command->progress.started)
        aim(command);
    if (command->error.code != ERROR_NONE || !vetting_run(command, vetting_of(command))) {
        if (command->error.code != ERROR_NONE)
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
    if (verdict->rejection.code != ERROR_NONE && vetting_is_stale(command, vetting_of(command))) {
        command_run(command);
        return;
    }
    command->error = verdict->rejection;
    const struct catalog_user *user = catalog_find_user_id(broker->catalog, verdict->user_id);
    if (user != NULL)
        command->administer.user = catalog_user_copy(user);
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
