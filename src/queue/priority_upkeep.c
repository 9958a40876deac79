#include "queue/priority_parts.h"

struct change change_about(enum change_kind kind, struct located located)
{
    const struct slotted *message = located.message;
    return (struct change){
        .kind = kind,
        .slot = located.slot,
        .serial = message->serial,
        .queue = message->queue->name,
        .id = slotted_id(message),
        .state = message->state,
        .is_overdue = message->is_overdue,
        .until_ms = message->until_ms,
        .score = message->score,
        .acks = message->acks,
        .nacks = message->nacks,
        .streak = message->streak,
        .is_streak_of_acks = message->is_streak_of_acks,
        .used_ms = message->used_ms,
        .breakpoint = slotted_breakpoint(message),
        .expires_ms = message->expires_ms,
        .content = {message->content_offset, message->content_size},
    };
}

void set_change_state(struct priority_set *set, struct located located, enum priority_state state,
                      uint64_t until_ms)
{
    struct change change = change_about(CHANGE_STANDING, located);
    change.state = state;
    change.until_ms = until_ms;
    set_make_change(set, &change);
}

void set_remove(struct priority_set *set, struct located located)
{
    struct change change = change_about(CHANGE_REMOVAL, located);
    set_make_change(set, &change);
}

static void announce(const struct priority_set *set, enum priority_signal signal,
                     const struct slotted *message)
{
    set->owner.signal(set->owner.context, signal, message->queue->name, slotted_id(message));
}

static void end_hold(struct priority_set *set, struct located located)
{
    const struct slotted *message = located.message;
    struct change change = change_about(CHANGE_STANDING, located);
    change.state = PRIORITY_WAITING;
    if (message->state == PRIORITY_PULLED) {
        change.is_overdue = true;
        announce(set, SIGNAL_TIMEOUT, message);
    } else {
        bool was_acked = message->is_streak_of_acks;
        announce(set, was_acked ? SIGNAL_UNLOCK_AFTER_ACK : SIGNAL_UNLOCK_AFTER_NACK, message);
    }
    set_make_change(set, &change);
}

bool set_catch_up(struct priority_set *set, struct located located, uint64_t now_ms)
{
    if (slotted_has_expired(located.message, now_ms)) {
        announce(set, SIGNAL_EXPIRY, located.message);
        set_remove(set, located);
        return false;
    }
    if (slotted_is_due(located.message, now_ms))
        end_hold(set, located);
    return true;
}

/* The queue is due. What has expired goes first, so that nothing is evicted to make room for it. */
static void tend_queue(struct priority_set *set, const struct priority_queue *queue,
                       uint64_t now_ms)
{
    struct located first_to_go = located_at(set, order_first(&queue->lives).value);
    if (slotted_has_expired(first_to_go.message, now_ms)) {
        set_catch_up(set, first_to_go, now_ms);
    } else if (queue_is_over_limit(queue)) {
        announce(set, SIGNAL_EVICTION, first_to_go.message);
        set_remove(set, first_to_go);
    } else {
        end_hold(set, located_at(set, order_first(&queue->held).value));
    }
}

void priority_tend(struct priority_set *set, uint64_t now_ms, uint32_t max_steps)
{
    for (; max_steps > 0; max_steps--) {
        struct heap_node *first = heap_first(&set->due);
        if (first != NULL && first->key <= now_ms)
            tend_queue(set, CONTAINER_OF(first, struct priority_queue, due), now_ms);
        else if (!list_is_empty(&set->dropped))
            set_free_dropped(set);
        else
            break;
    }
}

uint64_t priority_next_due_ms(const struct priority_set *set)
{
    return list_is_empty(&set->dropped) ? heap_first_key(&set->due) : 0;
}

bool priority_queue_is_due(const struct priority_set *set, struct slice queue, uint64_t now_ms)
{
    const struct priority_queue *found = set_find_queue(set, queue);
    return found != NULL && heap_node_is_held(&found->due) && found->due.key <= now_ms;
}

void priority_begin_restating(struct priority_set *set)
{
    set->restatement.next_slot = 0;
    buffer_free(&set->restatement.last_queue);
}

/* Stating a message in another slot moves it there. So this also empties the pages that a few
 * survivors would otherwise keep. */
static void restate_message(struct priority_set *set, struct located located)
{
    if (queue_is_dropped(located.message->queue))
        return;
    struct change change = change_about(CHANGE_MESSAGE, located);
    if (slots_are_sparse(&set->slots)) {
        uint32_t lowest = slots_lowest_free(&set->slots);
        if (lowest / PAGE_SLOTS < located.slot / PAGE_SLOTS)
            change.slot = lowest;
    }
    set_make_change(set, &change);
}

/* False if there is no next queue. */
static bool restate_next_limit(struct priority_set *set)
{
    struct buffer *last = &set->restatement.last_queue;
    struct slice name = priority_queue_after(set, buffer_slice(last));
    if (name.size == 0)
        return false;
    last->size = 0;
    buffer_append(last, name);
    uint64_t max_elements = priority_count(set, name).max_elements;
    if (max_elements > 0) {
        struct change change = {CHANGE_LIMIT, .queue = name, .max_elements = max_elements};
        set_make_change(set, &change);
    }
    return true;
}

/* Whatever appears behind its place meanwhile is stated whole by the change that makes it. */
bool priority_restate(struct priority_set *set, uint32_t max_steps)
{
    uint32_t *next = &set->restatement.next_slot;
    for (; max_steps > 0; max_steps--) {
        *next = slots_next_taken(&set->slots, *next);
        if (*next != NO_SLOT)
            restate_message(set, located_at(set, (*next)++));
        else if (!restate_next_limit(set))
            return true;
    }
    return false;
}

uint64_t priority_restated_bytes(const struct priority_set *set)
{
    return set->restated_bytes;
}
