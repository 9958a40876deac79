#include "broker/routing/shares.h"

struct partition_set shares_of(const struct local_topic *topic, const struct partition_set *which,
                               uint64_t node)
{
    struct partition_set share = {0};
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        if (partition_set_has(which, i) && local_topic_partition(topic, i)->owner == node)
            partition_set_add(&share, i);
    }
    return share;
}

void shares_split(struct command *whole, const struct local_topic *topic,
                  const struct partition_set *which)
{
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        if (partition_set_has(which, i))
            partition_set_add(
                &part_for(whole, local_topic_partition(topic, i)->owner)->command.share, i);
    }
}

bool shares_is_absence(enum error_code code)
{
    return code == ERROR_OWNER_DOWN || code == ERROR_UNANSWERED || code == ERROR_UNAVAILABLE ||
           code == ERROR_MOVED;
}

bool share_check_here(struct command *command, const struct local_topic *topic)
{
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        if (share_has(command, i) && !local_topic_check_here(topic, i, &command->error))
            return false;
    }
    return true;
}
