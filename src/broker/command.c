/* The life of a command, whatever its kind. */
#include "broker/node.h"
#include "broker/polls.h"

bool topic_not_found(struct error *error)
{
    return error_set(error, ERROR_TOPIC_NOT_FOUND, "topic not found");
}

/* A command stays with the topic that it first found, even if the name passes to another. */
static struct local_topic *find_topic(struct command *command)
{
    struct command_progress *progress = &command->progress;
    if (progress->topic_id == 0) {
        const struct catalog_topic *entry = catalog_find(progress->broker->catalog, command->topic);
        progress->topic_id = entry != NULL ? entry->id : 0;
    }
    return local_topic_find(progress->broker, progress->topic_id);
}

void command_run(struct command *command)
{
    static void (*const runners[])(struct command *, struct local_topic *) = {
        [COMMAND_PRODUCE] = produce_run,   [COMMAND_CONSUME] = consume_run,
        [COMMAND_SETTLE] = settle_run,     [COMMAND_BROWSE] = browse_run,
        [COMMAND_DESCRIBE] = describe_run,
    };
    if (command->kind == COMMAND_ADMINISTER) {
        administer_run(command);
        return;
    }
    struct local_topic *topic = find_topic(command);
    if (topic == NULL) {
        topic_not_found(&command->error);
        command_finish(command);
        return;
    }
    runners[command->kind](command, topic);
    command->progress.started = true;
}

static void resume_running(struct waiter *waiter)
{
    command_run(command_of_waiter(&waiter->link));
}

void broker_submit(struct broker *broker, struct command *command)
{
    command->progress =
        (struct command_progress){.broker = broker, .waiter.resume = resume_running};
    list_append(&broker->running_commands, &command->progress.membership);
    if (broker->phase == BROKER_SERVING) {
        command_run(command);
        return;
    }
    error_set(&command->error, ERROR_UNAVAILABLE, "the node is %s; nothing was done, so try again",
              broker->phase == BROKER_STARTING ? "starting" : "stopping");
    command_finish(command);
}

bool command_admit(struct command *command, enum store_need need)
{
    struct command_progress *progress = &command->progress;
    enum admission admission =
        store_admit(progress->broker->store, need, &progress->waiter, &command->error);
    if (admission == ADMISSION_REFUSED)
        command_finish(command);
    return admission == ADMITTED;
}

/* Gathering */

void command_gather(struct command *command, const struct delivery *delivery)
{
    if (command->deliveries == NULL)
        command->deliveries = g_array_new(FALSE, FALSE, sizeof *delivery);
    g_array_append_vals(command->deliveries, delivery, 1);
    buffer_append(&command->progress.gathered, delivery->message.key);
    buffer_append(&command->progress.gathered, delivery->message.payload);
    buffer_append(&command->progress.gathered, delivery->message.id);
    buffer_append(&command->progress.gathered, delivery->message.headers);
    command->progress.broker->gathered_bytes += message_content_size(&delivery->message);
}

bool command_can_gather(const struct command *command, uint32_t max)
{
    return command_delivery_count(command) < max &&
           command->progress.gathered.size < COMMAND_GATHER_BYTES &&
           broker_can_gather(command->progress.broker);
}

void command_explain_nothing(struct command *command)
{
    if (command->error.code == ERROR_NONE && !broker_can_gather(command->progress.broker))
        error_set(&command->error, ERROR_BUSY,
                  "too many large messages are being read at once; try again");
}

/* The copies have stopped moving, so the deliveries can now point at them. */
static void point_at_copies(struct command *command)
{
    struct wire_reader copies = {.rest = buffer_slice(&command->progress.gathered)};
    for (guint i = 0; i < command_delivery_count(command); i++) {
        struct message *message = &g_array_index(command->deliveries, struct delivery, i).message;
        message->key = wire_get_raw(&copies, message->key.size);
        message->payload = wire_get_raw(&copies, message->payload.size);
        message->id = wire_get_raw(&copies, message->id.size);
        message->headers = wire_get_raw(&copies, message->headers.size);
    }
}

static void free_deliveries(struct command *command)
{
    g_clear_pointer(&command->deliveries, g_array_unref);
    buffer_free(&command->progress.gathered);
}

void command_drop_deliveries(struct command *command)
{
    command->progress.broker->gathered_bytes -= command->progress.gathered.size;
    free_deliveries(command);
}

struct catalog_topic command_copy_topic(const struct catalog_topic *topic)
{
    struct catalog_topic copy = *topic;
    copy.name = g_strdup(topic->name);
    return copy;
}

/* Finishing */

void command_finish(struct command *command)
{
    struct command_progress *progress = &command->progress;
    struct broker *broker = progress->broker;
    if (command->kind == COMMAND_CONSUME)
        polls_leave(command);
    waiter_cancel(&progress->waiter);

    if (command->error.code == ERROR_NONE)
        point_at_copies(command);
    else
        command_drop_deliveries(command);
    link_remove(&progress->membership);
    list_append(&broker->finished_commands, &progress->membership);
    timer_start_this_turn(broker->runtime, &broker->answer_timer, TURN_ANSWER);
}

static void resume_finishing(struct waiter *waiter)
{
    command_finish(command_of_waiter(&waiter->link));
}

void command_finish_when_durable(struct command *command)
{
    struct command_progress *progress = &command->progress;
    progress->waiter.resume = resume_finishing;
    if (!journal_await(store_journal(progress->broker->store), &progress->waiter))
        command_finish(command);
}

void broker_cancel(struct broker *broker, struct command *command)
{
    ASSERT(command->progress.broker == broker && link_is_listed(&command->progress.membership));
    if (command->kind == COMMAND_CONSUME)
        consume_undo(command);
    error_set(&command->error, ERROR_CANCELLED, "the request was cancelled");
    command_finish(command);
}

void command_clear(struct command *command)
{
    free_deliveries(command);
    if (command->kind == COMMAND_DESCRIBE) {
        g_clear_pointer(&command->describe.topic.name, g_free);
        g_clear_pointer(&command->describe.partitions, g_free);
    }
    if (command->kind == COMMAND_ADMINISTER)
        g_clear_pointer(&command->administer.topic.name, g_free);
}
