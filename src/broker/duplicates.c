#include "broker/duplicates.h"

#include "broker/node.h"

#include <inttypes.h>

#define MAX_SLEEP_MS (10 * SECOND_MS) /* the wall clock may step while the timer sleeps */

enum {
    PAGES_PER_TURN = 32,
};

bool duplicates_are_checked(const struct local_topic *topic, const struct message *message)
{
    return message->id.size > 0 && local_topic_setting(topic, TOPIC_DEDUPE_WINDOW_MS) > 0;
}

bool duplicates_has(const struct partition *partition, struct slice id, uint64_t now_ms)
{
    return remembered_has(&partition->ids, fingerprint_of(id, partition->log.identity.salt),
                          now_ms);
}

bool duplicates_check_room(const struct broker *broker, size_t count, struct error *error)
{
    uint64_t limit = broker->options.max_remembered_ids;
    return count == 0 || broker->remembered_ids + count <= limit ||
           error_set(error, ERROR_TOO_MANY_REQUESTS,
                     "the node can remember no more than %" PRIu64 " ids, so nothing was stored; "
                     "retry later, shorten dedupe_window_ms, or raise max_remembered_ids",
                     limit);
}

void duplicates_remember(struct partition *partition, struct slice id, uint64_t now_ms)
{
    partition_remember(partition, fingerprint_of(id, partition->log.identity.salt),
                       now_ms + partition_setting(partition, TOPIC_DEDUPE_WINDOW_MS));
    if (!timer_is_running(&partition->forget_timer))
        duplicates_watch(partition);
}

void duplicates_watch(struct partition *partition)
{
    uint64_t lapse_ms = remembered_oldest_page_lapses_ms(&partition->ids);
    if (lapse_ms != NEVER)
        timer_start_by_wall(partition->topic->broker->runtime, &partition->forget_timer, lapse_ms,
                            MAX_SLEEP_MS);
}

void duplicates_on_timer(struct timer *timer)
{
    struct partition *partition = CONTAINER_OF(timer, struct partition, forget_timer);
    uint64_t now_ms = runtime_wall_ms(partition->topic->broker->runtime);
    for (int i = 0;
         i < PAGES_PER_TURN && remembered_oldest_page_lapses_ms(&partition->ids) <= now_ms; i++)
        partition_forget_ids(partition);
    duplicates_watch(partition);
}
