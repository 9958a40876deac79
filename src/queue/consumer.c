#include "queue/consumer.h"

#include "base/list.h"

static struct heap *heap_for(struct consumer *consumer, const struct unsettled *entry)
{
    return entry->state == UNSETTLED_LEASED ? &consumer->leased : &consumer->ready;
}

static void unqueue(struct consumer *consumer, struct unsettled *entry)
{
    if (heap_node_is_held(&entry->node))
        heap_remove(heap_for(consumer, entry), &entry->node);
}

static void become_leased(struct consumer *consumer, struct unsettled *entry, uint64_t deadline_ms)
{
    unqueue(consumer, entry);
    entry->state = UNSETTLED_LEASED;
    heap_insert(&consumer->leased, &entry->node, deadline_ms);
}

static void become_ready(struct consumer *consumer, struct unsettled *entry)
{
    unqueue(consumer, entry);
    entry->state = UNSETTLED_READY;
    heap_insert(&consumer->ready, &entry->node, entry->offset);
}

static void retire(struct consumer *consumer, struct unsettled *entry)
{
    unqueue(consumer, entry);
    unsettled_remove(&consumer->unsettled, entry);
}

static bool apply_lease(struct consumer *consumer, const struct consumer_event *event)
{
    struct unsettled *entry;
    if (event->offset == consumer->cursor) {
        entry = unsettled_add(&consumer->unsettled, consumer->cursor++);
    } else {
        entry = unsettled_find(&consumer->unsettled, event->offset);
        if (entry == NULL || entry->state != UNSETTLED_READY)
            return false;
    }
    if (entry->deliveries == 0)
        entry->first_delivered_ms = event->time_ms;
    entry->deliveries += entry->deliveries < UINT32_MAX;
    entry->leased_ms = event->time_ms;
    entry->nonce = event->nonce;
    become_leased(consumer, entry, event->deadline_ms);
    return true;
}

static bool apply_to_lease(struct consumer *consumer, const struct consumer_event *event)
{
    struct unsettled *entry = unsettled_find(&consumer->unsettled, event->offset);
    if (entry == NULL || entry->state != UNSETTLED_LEASED)
        return false;
    if (event->kind == CONSUMER_RELEASE)
        entry->deliveries--;
    if (event->kind == CONSUMER_EXTEND)
        become_leased(consumer, entry, event->deadline_ms);
    else
        become_ready(consumer, entry);
    return true;
}

static bool apply_settle(struct consumer *consumer, const struct consumer_event *event)
{
    struct unsettled *entry = unsettled_find(&consumer->unsettled, event->offset);
    if (entry != NULL)
        retire(consumer, entry);
    return entry != NULL;
}

static bool apply_skip(struct consumer *consumer, const struct consumer_event *event)
{
    if (event->offset < consumer->cursor)
        return false;
    consumer->cursor = event->offset;
    return true;
}

bool consumer_apply(struct consumer *consumer, const struct consumer_event *event)
{
    switch (event->kind) {
    case CONSUMER_LEASE:
        return apply_lease(consumer, event);
    case CONSUMER_EXTEND:
    case CONSUMER_RETURN:
    case CONSUMER_RELEASE:
        return apply_to_lease(consumer, event);
    case CONSUMER_SETTLE:
        return apply_settle(consumer, event);
    case CONSUMER_SKIP:
        return apply_skip(consumer, event);
    }
    return false;
}

uint64_t consumer_forget_below(struct consumer *consumer, uint64_t offset)
{
    uint64_t forgotten = 0;
    for (struct unsettled *entry;
         (entry = unsettled_first(&consumer->unsettled)) != NULL && entry->offset < offset;) {
        retire(consumer, entry);
        forgotten++;
    }
    if (consumer->cursor < offset) {
        forgotten += offset - consumer->cursor;
        consumer->cursor = offset;
    }
    return forgotten;
}

bool consumer_restore_entry(struct consumer *consumer, const struct unsettled *saved)
{
    struct unsettled_walk later = unsettled_walk_from(&consumer->unsettled, saved->offset);
    if (saved->offset >= consumer->cursor || unsettled_walk_next(&later) != NULL)
        return false;

    struct unsettled *entry = unsettled_add(&consumer->unsettled, saved->offset);
    *entry = *saved;
    entry->node = (struct heap_node){0};
    if (saved->state == UNSETTLED_LEASED)
        become_leased(consumer, entry, saved->node.key);
    else
        become_ready(consumer, entry);
    return true;
}

void consumer_clear(struct consumer *consumer)
{
    heap_free(&consumer->leased);
    heap_free(&consumer->ready);
    unsettled_clear(&consumer->unsettled);
}

uint64_t consumer_oldest_ready(const struct consumer *consumer, uint64_t end_offset)
{
    if (consumer->ready.count > 0)
        return heap_first_key(&consumer->ready);
    return consumer->cursor < end_offset ? consumer->cursor : NO_OFFSET;
}

uint64_t consumer_next(const struct consumer *consumer, uint64_t end_offset,
                       struct consumer_limits limits)
{
    bool can_track = consumer->ready.count > 0 || consumer->unsettled.count < limits.max_unsettled;
    if (!can_track || consumer->leased.count >= limits.max_leased)
        return NO_OFFSET;
    return consumer_oldest_ready(consumer, end_offset);
}

bool consumer_holds(const struct consumer *consumer, uint64_t offset, uint64_t nonce,
                    uint64_t now_ms)
{
    const struct unsettled *entry = unsettled_find(&consumer->unsettled, offset);
    return entry != NULL && entry->state == UNSETTLED_LEASED && entry->nonce == nonce &&
           now_ms < entry->node.key;
}

uint64_t consumer_lapsed(const struct consumer *consumer, uint64_t now_ms)
{
    if (consumer_next_deadline_ms(consumer) > now_ms)
        return NO_OFFSET;
    return CONTAINER_OF(heap_first(&consumer->leased), struct unsettled, node)->offset;
}

uint64_t consumer_next_deadline_ms(const struct consumer *consumer)
{
    return heap_first_key(&consumer->leased);
}

uint64_t consumer_floor(const struct consumer *consumer)
{
    const struct unsettled *first = unsettled_first(&consumer->unsettled);
    return first != NULL ? first->offset : consumer->cursor;
}

uint64_t consumer_ready_count(const struct consumer *consumer, uint64_t end_offset)
{
    return consumer->ready.count + (MAX(end_offset, consumer->cursor) - consumer->cursor);
}

uint64_t consumer_leased_count(const struct consumer *consumer)
{
    return consumer->leased.count;
}

uint32_t consumer_deliveries(const struct consumer *consumer, uint64_t offset)
{
    const struct unsettled *entry = unsettled_find(&consumer->unsettled, offset);
    ASSERT(entry != NULL);
    return entry->deliveries;
}
