#include "queue/priority_parts.h"

#define RUN_BYTES (4 * KIB) /* a run ends with the change that takes it this far */

static bool id_precedes(const void *slots, uint32_t left, uint32_t right)
{
    return slice_compare(slotted_id(slots_at(slots, left)), slotted_id(slots_at(slots, right))) < 0;
}

/* Queues. */

static struct priority_queue *find_or_create_queue(struct priority_set *set, struct slice name)
{
    struct priority_queue *queue = set_find_queue(set, name);
    if (queue != NULL)
        return queue;
    queue = g_malloc(sizeof *queue + name.size);
    *queue = (struct priority_queue){
        .name = slice_of(memcpy(queue + 1, name.data, name.size), name.size),
        .salt = fingerprint_of(name, set->next_salt++).low,
    };
    g_tree_insert(set->queues, &queue->name, queue);
    return queue;
}

static void schedule_queue(struct priority_set *set, struct priority_queue *queue, uint64_t due_ms)
{
    if (heap_node_is_held(&queue->due)) {
        if (queue->due.key == due_ms)
            return;
        heap_remove(&set->due, &queue->due);
    }
    if (due_ms <= CHANGE_MAX_NUMBER)
        heap_insert(&set->due, &queue->due, due_ms);
}

/* Ends each change to a queue: it goes if nothing is left of it, and otherwise awaits its time. */
static void review_queue(struct priority_set *set, struct priority_queue *queue)
{
    if (!queue_is_dropped(queue)) {
        uint64_t due_ms = MIN(order_first(&queue->held).key, order_first(&queue->lives).key);
        schedule_queue(set, queue, queue_is_over_limit(queue) ? 0 : due_ms);
    }
    if (queue_size(queue) > 0 || queue->counts.max_elements > 0)
        return;
    if (queue_is_dropped(queue))
        link_remove(&queue->dropped);
    else
        g_tree_remove(set->queues, &queue->name);
    g_free(queue);
}

static void set_limit(struct priority_set *set, struct priority_queue *queue, uint64_t max_elements)
{
    uint64_t bytes = CHANGE_LIMIT_BYTES + queue->name.size;
    set->restated_bytes -= queue->counts.max_elements > 0 ? bytes : 0;
    set->restated_bytes += max_elements > 0 ? bytes : 0;
    queue->counts.max_elements = max_elements;
}

static void apply_limit(struct priority_set *set, const struct change *change)
{
    struct priority_queue *queue = find_or_create_queue(set, change->queue);
    set_limit(set, queue, change->max_elements);
    review_queue(set, queue);
}

/* Accepts NULL. */
static void drop_queue(struct priority_set *set, struct priority_queue *queue)
{
    if (queue == NULL)
        return;
    set_limit(set, queue, 0);
    set->total -= queue_size(queue);
    set->restated_bytes -= queue->message_bytes;
    schedule_queue(set, queue, NEVER);
    g_tree_remove(set->queues, &queue->name);
    list_append(&set->dropped, &queue->dropped);
    review_queue(set, queue);
}

static void drop_all(struct priority_set *set)
{
    for (GTreeNode *first; (first = g_tree_node_first(set->queues)) != NULL;)
        drop_queue(set, g_tree_node_value(first));
}

/* A message's place in its queue's orders and counts. It leaves before the fields that give the
 * place are altered, and enters again afterwards. */

static uint64_t *count_of(const struct slotted *message)
{
    struct priority_counts *counts = &message->queue->counts;
    if (message->state == PRIORITY_WAITING)
        return &counts->waiting;
    return message->state == PRIORITY_PULLED ? &counts->pulled : &counts->locked;
}

static struct order_entry state_entry(const struct slotted *message, uint32_t slot)
{
    bool waits = message->state == PRIORITY_WAITING;
    return (struct order_entry){waits ? score_bits(slotted_rank(message)) : message->until_ms,
                                slot};
}

static void enter_state(struct priority_set *set, const struct slotted *message, uint32_t slot)
{
    if (message->state == PRIORITY_WAITING)
        order_insert(&message->queue->waiting, state_entry(message, slot), &set->by_id);
    else
        order_insert(&message->queue->held, state_entry(message, slot), NULL);
    ++*count_of(message);
}

static void leave_state(struct priority_set *set, const struct slotted *message, uint32_t slot)
{
    if (message->state == PRIORITY_WAITING)
        order_remove(&message->queue->waiting, state_entry(message, slot), &set->by_id);
    else
        order_remove(&message->queue->held, state_entry(message, slot), NULL);
    --*count_of(message);
}

/* The key of one that never expires is later than any time. */
static struct order_entry life_entry(uint64_t expires_ms, uint64_t serial, uint32_t slot)
{
    return (struct order_entry){expires_ms != 0 ? expires_ms : CHANGE_MAX_NUMBER + 1 + serial,
                                slot};
}

static uint64_t restated_size(const struct slotted *message)
{
    return CHANGE_MESSAGE_BYTES + message->queue->name.size + message->id_size +
           message->breakpoint_size;
}

/* Writing a change's fields into a message. */

static void write_standing(struct slotted *message, const struct change *change)
{
    message->state = change->state;
    message->is_overdue = change->is_overdue;
    message->until_ms = change->until_ms & CHANGE_MAX_NUMBER;
}

static void write_score_and_counters(struct slotted *message, const struct change *change)
{
    message->score = change->score;
    message->acks = change->acks;
    message->nacks = change->nacks;
    message->streak = change->streak;
    message->is_streak_of_acks = change->is_streak_of_acks;
}

static void write_use(struct priority_set *set, struct slotted *message,
                      const struct change *change)
{
    message->used_ms = change->used_ms & CHANGE_MAX_NUMBER;
    if (slice_equal(slotted_breakpoint(message), change->breakpoint))
        return;
    uint64_t growth = change->breakpoint.size - message->breakpoint_size; /* may wrap */
    message->queue->message_bytes += growth;
    set->restated_bytes += growth;
    slots_set_text(&set->slots, message, slotted_id(message), change->breakpoint);
}

static void write_content(struct priority_set *set, struct slotted *message,
                          struct content_place content)
{
    if (message->content_size == content.size && message->content_offset == content.offset)
        return;
    if (message->content_size > 0)
        live_contents_mark(&set->contents, message->content_offset, false);
    if (content.size > 0)
        live_contents_mark(&set->contents, content.offset, true);
    message->content_size = content.size;
    message->content_offset = content.offset & CHANGE_MAX_NUMBER;
}

/* All that a `message` or an `update` has, but the names and the serial. */
static void write_whole(struct priority_set *set, struct slotted *message,
                        const struct change *change)
{
    write_standing(message, change);
    write_score_and_counters(message, change);
    if (change->kind == CHANGE_MESSAGE)
        write_use(set, message, change);
    write_content(set, message, change->content);
    message->expires_ms = change->expires_ms & CHANGE_MAX_NUMBER;
}

/* Messages. */

static void erase_message(struct priority_set *set, uint32_t slot)
{
    struct slotted *message = slots_at(&set->slots, slot);
    struct priority_queue *queue = message->queue;
    if (!queue_is_dropped(queue)) {
        set->total--;
        set->restated_bytes -= restated_size(message);
        queue->message_bytes -= restated_size(message);
    }
    leave_state(set, message, slot);
    order_remove(&queue->lives, life_entry(message->expires_ms, message->serial, slot), NULL);
    write_content(set, message, (struct content_place){0});
    id_index_remove(&set->ids, fingerprint_of(slotted_id(message), queue->salt), slot);
    slots_release(&set->slots, slot);
    review_queue(set, queue);
}

static void create_message(struct priority_set *set, const struct change *change)
{
    struct priority_queue *queue = find_or_create_queue(set, change->queue);
    struct slotted *message = slots_take(&set->slots, change->slot, queue);
    slots_set_text(&set->slots, message, change->id, change->breakpoint);
    message->serial = change->serial & CHANGE_MAX_NUMBER;
    write_whole(set, message, change);

    id_index_add(&set->ids, fingerprint_of(change->id, queue->salt), change->slot);
    order_insert(&queue->lives, life_entry(change->expires_ms, change->serial, change->slot), NULL);
    enter_state(set, message, change->slot);
    set->next_serial = MAX(set->next_serial, change->serial + 1);
    set->total++;
    set->restated_bytes += restated_size(message);
    queue->message_bytes += restated_size(message);
    review_queue(set, queue);
}

/* It touches no order that it need not, so a restatement reads memory in sequence. */
static void revise_message(struct priority_set *set, struct slotted *message,
                           const struct change *change)
{
    uint32_t slot = change->slot;
    if (message->expires_ms != change->expires_ms) {
        struct order *lives = &message->queue->lives;
        order_remove(lives, life_entry(message->expires_ms, message->serial, slot), NULL);
        order_insert(lives, life_entry(change->expires_ms, message->serial, slot), NULL);
    }
    bool moves = message->state != change->state || message->until_ms != change->until_ms ||
                 message->is_overdue != change->is_overdue || message->score != change->score;
    if (moves)
        leave_state(set, message, slot);
    write_whole(set, message, change);
    if (moves)
        enter_state(set, message, slot);
    review_queue(set, message->queue);
}

static void apply_message(struct priority_set *set, const struct change *change)
{
    struct slotted *tenant = slots_find(&set->slots, change->slot);
    if (tenant != NULL && tenant->serial == change->serial && !queue_is_dropped(tenant->queue) &&
        slice_equal(tenant->queue->name, change->queue) &&
        slice_equal(slotted_id(tenant), change->id)) {
        revise_message(set, tenant, change);
        return;
    }
    if (tenant != NULL)
        erase_message(set, change->slot);
    struct located namesake = set_locate(set, set_find_queue(set, change->queue), change->id);
    if (namesake.message != NULL)
        erase_message(set, namesake.slot);
    create_message(set, change);
}

static void apply_to_target(struct priority_set *set, const struct change *change)
{
    struct slotted *message = slots_find(&set->slots, change->slot);
    if (message == NULL || (uint64_t)message->serial % CHANGE_TARGET_SERIALS != change->serial ||
        queue_is_dropped(message->queue))
        return;
    if (change->kind == CHANGE_REMOVAL) {
        erase_message(set, change->slot);
        return;
    }
    if (change->kind == CHANGE_UPDATE) {
        revise_message(set, message, change);
        return;
    }
    leave_state(set, message, change->slot);
    write_standing(message, change);
    if (change->kind != CHANGE_STANDING)
        write_score_and_counters(message, change);
    if (change->kind == CHANGE_ACK)
        write_use(set, message, change);
    enter_state(set, message, change->slot);
    review_queue(set, message->queue);
}

/* The changes must be well formed. */
static void apply_run(struct priority_set *set, struct slice changes)
{
    struct error error;
    struct change change;
    for (struct wire_reader reader = {.rest = changes}; wire_has_more(&reader);) {
        bool is_decoded = change_decode(&reader, &change, &error);
        ASSERT(is_decoded);
        if (change.kind == CHANGE_MESSAGE)
            apply_message(set, &change);
        else if (change.kind == CHANGE_LIMIT)
            apply_limit(set, &change);
        else if (change.kind == CHANGE_DROP_QUEUE)
            drop_queue(set, set_find_queue(set, change.queue));
        else if (change.kind == CHANGE_DROP_ALL)
            drop_all(set);
        else
            apply_to_target(set, &change);
    }
}

bool priority_apply(struct priority_set *set, struct slice changes, struct error *error)
{
    struct change change;
    for (struct wire_reader reader = {.rest = changes}; wire_has_more(&reader);) {
        if (!change_decode(&reader, &change, error))
            return false;
        if (change.kind == CHANGE_MESSAGE)
            priority_prefetch_all(set, change.queue,
                                  &(struct priority_hint){change.id, change.score}, 1);
    }
    apply_run(set, changes);
    return true;
}

void set_make_change(struct priority_set *set, const struct change *change)
{
    size_t start = set->run.size;
    change_encode(change, &set->run);
    apply_run(set, slice_after(buffer_slice(&set->run), start));
    if (set->run.size >= RUN_BYTES)
        priority_flush(set);
}

void priority_flush(struct priority_set *set)
{
    if (set->run.size > 0)
        set->owner.keep(set->owner.context, buffer_slice(&set->run));
    set->run.size = 0;
    if (set->total == 0)
        buffer_free(&set->run);
}

void set_free_dropped(struct priority_set *set)
{
    const struct priority_queue *queue =
        CONTAINER_OF(list_first(&set->dropped), struct priority_queue, dropped);
    erase_message(set, order_first(&queue->lives).value);
}

struct priority_set *priority_set_create(uint64_t salt, const struct priority_owner *owner)
{
    struct priority_set *set = g_new(struct priority_set, 1);
    *set = (struct priority_set){
        .owner = *owner,
        .by_id = {id_precedes, &set->slots},
        .queues = g_tree_new(slice_compare_at),
        .next_salt = salt,
    };
    list_init(&set->dropped);
    return set;
}

void priority_set_destroy(struct priority_set *set)
{
    if (set == NULL)
        return;
    drop_all(set);
    for (struct link *link; (link = list_pop(&set->dropped)) != NULL;) {
        struct priority_queue *queue = CONTAINER_OF(link, struct priority_queue, dropped);
        order_clear(&queue->waiting);
        order_clear(&queue->held);
        order_clear(&queue->lives);
        g_free(queue);
    }
    g_tree_destroy(set->queues);
    heap_free(&set->due);
    live_contents_clear(&set->contents);
    id_index_clear(&set->ids);
    slots_clear(&set->slots);
    buffer_free(&set->restatement.last_queue);
    buffer_free(&set->run);
    g_free(set);
}
