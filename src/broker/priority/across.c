/* The actions that are about all queues, on the partitions of a command's share. */
#include "broker/node.h"
#include "broker/priority/progress.h"
#include "broker/routing/shares.h"

enum {
    QUEUES_PER_TURN = 2048,
};

struct shards {
    struct shard *all[PRIORITY_PARTITIONS];
    uint32_t count;
};

/* Listings */

void priority_list_queue(struct command *command, struct priority_queue_report report)
{
    struct priority_progress *progress = priority_progress(command);
    if (progress->reports == NULL)
        progress->reports = g_array_new(FALSE, FALSE, sizeof report);
    report.name = command_own_copy(command, report.name);
    g_array_append_val(progress->reports, report);
}

static int compare_reports(gconstpointer left, gconstpointer right)
{
    return slice_compare(((const struct priority_queue_report *)left)->name,
                         ((const struct priority_queue_report *)right)->name);
}

void priority_end_listing(struct command *command)
{
    struct priority_request *request = &command->priority;
    GArray *reports = g_steal_pointer(&priority_progress(command)->reports);
    if (reports == NULL)
        return;
    g_array_sort(reports, compare_reports);
    request->has_more_queues |= reports->len > request->selection.max;
    request->queue_count = MIN(reports->len, request->selection.max);
    request->queues = command_own(command, g_array_free(reports, FALSE));
}

/* Walking the queues by name */

/* NULL if the caller may see every queue. */
static const struct catalog_user *limited_user(const struct command *command)
{
    const struct catalog_user *user =
        catalog_find_user_id(command->progress.broker->catalog, command->caller.user_id);
    return user != NULL && !grants_have_admin(user->grants) ? user : NULL;
}

static bool may_see(const struct catalog_user *user, struct slice queue)
{
    return user == NULL ||
           (!topic_name_is_reserved(queue) && (grants_allow(user->grants, GRANT_CONSUME, queue) ||
                                               grants_allow(user->grants, GRANT_PRODUCE, queue)));
}

static struct slice prefix_of(const struct priority_request *request)
{
    return request->action == PRIORITY_LIST ? request->queue : SLICE("");
}

static struct slice first_name(const struct command *command, const struct shard *shard)
{
    const struct priority_request *request = &command->priority;
    struct slice prefix = prefix_of(request);
    struct slice after = buffer_slice(&priority_progress(command)->last_name);
    if (after.size == 0 && request->action == PRIORITY_LIST)
        after = request->after;
    if (after.size == 0 || slice_compare(after, prefix) < 0)
        return priority_queue_from(shard->set, prefix);
    return priority_queue_after(shard->set, after);
}

/* `count` if all are empty. */
static uint32_t lowest_name(const struct slice *names, uint32_t count)
{
    uint32_t lowest = count;
    for (uint32_t i = 0; i < count; i++) {
        if (names[i].size > 0 && (lowest == count || slice_compare(names[i], names[lowest]) < 0))
            lowest = i;
    }
    return lowest;
}

/* False once no more is wanted. */
static bool visit(struct command *command, struct slice name, struct priority_counts counts)
{
    struct priority_request *request = &command->priority;
    if (request->action == PRIORITY_COUNT_ALL) {
        request->total += counts.waiting + counts.pulled + counts.locked;
        return true;
    }
    priority_list_queue(command, (struct priority_queue_report){name, counts});
    return priority_progress(command)->reports->len <= request->selection.max;
}

/* True once it is over. */
static bool walk(struct command *command, const struct shards *shards)
{
    const struct catalog_user *user = limited_user(command);
    struct slice prefix = prefix_of(&command->priority);
    struct slice heads[PRIORITY_PARTITIONS];
    for (uint32_t i = 0; i < shards->count; i++)
        heads[i] = first_name(command, shards->all[i]);

    struct slice name = {0};
    for (int steps = 0; steps < QUEUES_PER_TURN; steps++) {
        uint32_t index = lowest_name(heads, shards->count);
        if (index == shards->count)
            return true;
        const struct priority_set *set = shards->all[index]->set;
        name = heads[index];
        if (!slice_equal(slice_of(name.data, MIN(name.size, prefix.size)), prefix) ||
            (may_see(user, name) && !visit(command, name, priority_count(set, name))))
            return true;
        heads[index] = priority_queue_after(set, name);
    }
    struct buffer *last_name = &priority_progress(command)->last_name;
    last_name->size = 0;
    buffer_append(last_name, name);
    return false;
}

/* The actions */

/* False if the command is waiting, or has finished. */
static bool await_shards(struct command *command, const struct local_topic *topic,
                         struct shards *shards)
{
    shards->count = 0;
    for (uint32_t i = 0; i < PRIORITY_PARTITIONS; i++) {
        if (!share_has(command, i))
            continue;
        shards->all[shards->count] = priority_await_shard(command, topic, i);
        if (shards->all[shards->count++] == NULL)
            return false;
    }
    return true;
}

void priority_run_across(struct command *command, struct local_topic *topic)
{
    struct priority_request *request = &command->priority;
    struct shards shards;
    if (!await_shards(command, topic, &shards))
        return;
    if (request->action == PRIORITY_DELETE_ALL) {
        if (!command_admit(command, NEED_REMOVAL))
            return;
        for (uint32_t i = 0; i < shards.count; i++) {
            priority_drop_all(shards.all[i]->set);
            shard_conclude(shards.all[i]);
        }
    } else if (request->action == PRIORITY_COUNT_ALL && limited_user(command) == NULL) {
        request->total = 0; /* it may have begun to walk before its user became an admin */
        for (uint32_t i = 0; i < shards.count; i++)
            request->total += priority_total(shards.all[i]->set);
    } else if (!walk(command, &shards)) {
        priority_yield(command);
        return;
    }
    priority_end_listing(command);
    command_finish_when_durable(command);
}
