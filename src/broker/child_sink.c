#include "broker/child_sink.h"

#include "broker/intake.h"
#include "broker/node.h"
#include "broker/retention.h"

/* The link ends in the same turn as the child does. */
static struct local_topic *child_of(const struct reading *source)
{
    struct local_topic *child =
        local_topic_find(source->chore.broker, source->consumer->pump.target_id);
    ASSERT(child != NULL);
    return child;
}

/* A message that alone is over the child's cap would never fit, so it waits only for a byte. */
static bool has_room_for(struct local_topic *child, const struct message *message)
{
    uint64_t cap_bytes = local_topic_setting(child, TOPIC_RETENTION_BYTES);
    uint64_t bytes = cap_bytes > 0 ? message_record_size(message) : 0;
    struct error ignored;
    return retention_check_room(child, bytes <= cap_bytes ? bytes : 1, &ignored);
}

static bool take(struct reading *source, const struct message *message)
{
    struct local_topic *child = child_of(source);
    if (!has_room_for(child, message))
        return false;
    struct new_message copy = intake_ordinary(message, source->partition, child);
    if (copy.content.expires_ms > 0)
        copy.content.expires_ms += source->consumer->pump.delay_ms;
    intake_store(child, &copy, runtime_wall_ms(child->broker->runtime));
    return true;
}

static void flush(struct reading *source, uint64_t offset)
{
    retention_note_produce(child_of(source));
    pump_confirm(source, offset);
}

const struct pump_sink child_sink = {take, flush};
