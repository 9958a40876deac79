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

/* A copy that alone is over the child's cap would hold up the rest for ever, so it waits only until
 * there is room for a byte. */
static bool has_room_for(struct local_topic *child, const struct new_message *copy, uint64_t now_ms)
{
    struct claim claim = intake_claim(child, copy, now_ms);
    if (!intake_can_ever_fit(child, &copy->content))
        claim = (struct claim){1, claim.delayed_bytes > 0};
    struct error ignored;
    return retention_check_room(child, claim, &ignored);
}

static bool take(struct reading *source, const struct message *message)
{
    struct local_topic *child = child_of(source);
    uint64_t now_ms = runtime_wall_ms(child->broker->runtime);
    struct new_message copy = intake_ordinary(message, source->partition, child);
    if (copy.content.expires_ms > 0)
        copy.content.expires_ms += source->consumer->pump.delay_ms;
    if (!has_room_for(child, &copy, now_ms))
        return false;
    intake_store(child, &copy, now_ms);
    return true;
}

static void flush(struct reading *source, uint64_t offset)
{
    retention_note_produce(child_of(source));
    pump_confirm(source, offset);
}

const struct pump_sink child_sink = {take, flush};
