/* Each owner lists its own oldest, and their lists are merged by commit time. */
#include "base/compare.h"
#include "broker/node.h"
#include "broker/routing/route.h"
#include "broker/routing/shares.h"

static int compare_ages(gconstpointer left, gconstpointer right)
{
    return compare_numbers(((const struct delivery *)left)->message.time_ms,
                           ((const struct delivery *)right)->message.time_ms);
}

static void gather_oldest(struct command *command)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct delivery));
    LIST_FOR_EACH_OF (struct part, in_whole, part, &command->progress.parts) {
        enum error_code code = part->command.error.code;
        if (shares_is_absence(code))
            command->pending.is_partial = true;
        else if (code != ERROR_NONE)
            command->error = part->command.error;
        else if (part->command.deliveries != NULL)
            g_array_append_vals(all, part->command.deliveries->data, part->command.deliveries->len);
    }
    g_array_sort(all, compare_ages); /* which is stable, so offsets stay in order */
    for (guint i = 0; i < all->len && command_can_gather(command, command->pending.max); i++)
        command_gather(command, &g_array_index(all, struct delivery, i));
    if (all->len > 0 && command_delivery_count(command) == 0)
        command_explain_nothing(command);
}

static bool has_met_move(const struct command *command)
{
    LIST_FOR_EACH_OF (struct part, in_whole, part, &command->progress.parts) {
        if (part->command.error.code == ERROR_MOVED)
            return true;
    }
    return false;
}

static void ask_owners(struct command *command, const struct local_topic *topic)
{
    struct partition_set all = partition_set_below(topic->partitions->len);
    shares_split(command, topic, &all);
    LIST_FOR_EACH_OF (struct part, in_whole, part, &command->progress.parts)
        part->command.pending = command->pending;
    parts_send_all(command, PART_TIMEOUT_MS);
}

void route_pending(struct command *command, struct local_topic *topic)
{
    if (shares_began_alone(command)) {
        pending_run(command, topic);
    } else if (command_find_consumer(command, topic, command->pending.consumer) == NULL) {
        command_finish(command);
    } else if (list_is_empty(&command->progress.parts)) {
        ask_owners(command, topic);
    } else if (has_met_move(command) && parts_await_move(command)) {
        for (struct part *part; (part = parts_take(command)) != NULL;)
            part_free(part);
    } else {
        gather_oldest(command);
        command_finish(command);
    }
}
