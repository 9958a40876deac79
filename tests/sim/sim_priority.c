#include "sim_priority.h"

#include "broker/node.h"

static struct slice own_id(struct command *command, uint32_t number)
{
    return slice_of_string(command_own(command, g_strdup_printf("m%05u", number)));
}

struct slice ranked_payload(uint32_t number, uint32_t version)
{
    static char payload[RANKED_PAYLOAD_BYTES];
    memset(payload, '.', sizeof payload);
    g_snprintf(payload, sizeof payload, "<payload %u of message %u>", version, number);
    return slice_of(payload, sizeof payload);
}

struct command ranked_command(enum priority_action action, const char *queue)
{
    struct command command = {.kind = COMMAND_PRIORITY, .priority.action = action};
    command.priority.queue = command_own_copy(&command, slice_of_string(queue));
    return command;
}

struct command ranked_add(const char *queue, uint32_t first, uint32_t count, uint32_t version)
{
    struct command command = ranked_command(PRIORITY_ADD, queue);
    command.priority.count = count;
    command.priority.messages = command_own(&command, g_new(struct priority_new_message, count));
    for (uint32_t i = 0; i < count; i++)
        command.priority.messages[i] = (struct priority_new_message){
            .addition = {.id = own_id(&command, first + i), .score = first + i + 1},
            .content.payload = command_own_copy(&command, ranked_payload(first + i, version)),
        };
    return command;
}

struct command ranked_ack(const char *queue, uint32_t first, uint32_t count, uint64_t lock_ms)
{
    struct command command = ranked_command(PRIORITY_SETTLE, queue);
    command.priority.count = count;
    command.priority.items = command_own(&command, g_new0(struct priority_settle_item, count));
    for (uint32_t i = 0; i < count; i++)
        command.priority.items[i].settlement = (struct priority_settlement){
            .id = own_id(&command, first + i),
            .is_ack = true,
            .score = first + i + 1,
            .lock_ms = lock_ms,
        };
    return command;
}

struct command ranked_remove(const char *queue, uint32_t first, uint32_t count)
{
    struct command command = ranked_command(PRIORITY_REMOVE, queue);
    command.priority.count = count;
    command.priority.ids = command_own(&command, g_new(struct slice, count));
    for (uint32_t i = 0; i < count; i++)
        command.priority.ids[i] = own_id(&command, first + i);
    return command;
}

struct command ranked_get(const char *queue, uint32_t number)
{
    struct command command = ranked_remove(queue, number, 1);
    command.priority.action = PRIORITY_GET;
    return command;
}

struct command ranked_pull(const char *queue, uint32_t max, uint64_t wait_ms)
{
    struct command command = ranked_command(PRIORITY_PULL, queue);
    command.priority.selection.max = max;
    command.priority.lease_ms = RANKED_LEASE_MS;
    command.priority.wait_ms = wait_ms;
    return command;
}

struct command ranked_list(const char *prefix, const char *after, uint32_t max)
{
    struct command command = ranked_command(PRIORITY_LIST, prefix);
    command.priority.after = command_own_copy(&command, slice_of_string(after));
    command.priority.selection.max = max;
    return command;
}

void ranked_expect(const struct priority_request *answer, uint32_t first, uint32_t count,
                   uint32_t version)
{
    EXPECT_EQUAL(answer->delivery_count, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct priority_delivery *delivery = &answer->deliveries[i];
        g_autofree char *id = g_strdup_printf("m%05u", first + i);
        CHECK(slice_equal(delivery->message.id, slice_of_string(id)), "%.*s came in place of %s",
              SLICE_FORMAT(delivery->message.id), id);
        CHECK(slice_equal(delivery->content.payload, ranked_payload(first + i, version)),
              "%s has the payload %.*s", id, SLICE_FORMAT(delivery->content.payload));
    }
}

uint64_t ranked_timeouts(struct broker *broker, const char *queue)
{
    return priority_figures_of(&broker->priority.figures, slice_of_string(queue))
        ->signals[SIGNAL_TIMEOUT];
}
