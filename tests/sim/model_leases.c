/* Who may hold a message, and which receipts must work or fail. */
#include "model.h"

#include <inttypes.h>

static uint64_t now_ms(const struct model *model)
{
    return runtime_wall_ms(&model->runtime->runtime);
}

bool model_may_be_acked(const struct model_message *message)
{
    return message->acked_at != 0 || message->open_acks > 0 || message->ack_doubted_at != 0;
}

static bool is_surely_in_time(const struct model *model, const struct model_lease *lease)
{
    return lease->wall_steps == model->runtime->wall_steps &&
           now_ms(model) < lease->earliest_end_ms && !lease->may_be_forgotten &&
           !model_may_drop(model, lease->message);
}

bool model_is_surely_leased(const struct model *model, const struct model_lease *lease)
{
    return lease->endings == 0 && is_surely_in_time(model, lease);
}

static bool was_surely_over(const struct model *model, const struct model_call *call,
                            const struct model_lease *lease)
{
    const struct model_lease *successor = lease->successor;
    bool had_lapsed = lease->wall_steps == model->runtime->wall_steps && !lease->is_contended &&
                      call->wall_ms > lease->latest_end_ms;
    return had_lapsed || model_precedes(lease->ended_at, call) ||
           model_precedes(lease->message->acked_at, call) ||
           model_precedes(lease->message->purged_at, call) ||
           (successor != NULL && !successor->may_be_forgotten &&
            model_precedes(successor->granted_at, call));
}

static void compare_with_earlier(struct model *model, const struct model_call *call,
                                 struct model_lease *earlier, const struct model_lease *lease)
{
    uint32_t id = lease->message->id;
    CHECK(earlier->receipt.nonce != lease->receipt.nonce, "message %u got one nonce twice", id);
    if (model_precedes(earlier->granted_at, call) && !earlier->may_be_forgotten &&
        !earlier->may_be_released)
        CHECK(lease->deliveries > earlier->deliveries, "message %u has lost count of deliveries",
              id);

    /* An answer can be so slow that its own lease is the older one. */
    if (!model_is_surely_leased(model, lease))
        return;
    CHECK(!model_is_surely_leased(model, earlier), "message %u has two valid receipts", id);
    if (earlier->successor == NULL || earlier->successor->may_be_forgotten)
        earlier->successor = lease;
}

static void grant(struct model *model, const struct model_call *call,
                  const struct delivery *delivery)
{
    struct model_message *message = model_witness(model, call, delivery);
    const struct consume *consume = &call->command.consume;
    CHECK(delivery->receipt.offset == message->offset && delivery->deliveries > 0 &&
              delivery->receipt.nonce > 0 && delivery->receipt.nonce <= INT64_MAX &&
              (consume->partition == ANY_PARTITION || consume->partition == message->partition),
          "message %u came with a bad receipt", message->id);

    struct model_lease *lease = g_new(struct model_lease, 1);
    *lease = (struct model_lease){
        .message = message,
        .receipt = delivery->receipt,
        .deliveries = delivery->deliveries,
        .granted_at = model->tick,
        .earliest_end_ms = delivery->lease_expires_at_ms,
        .latest_end_ms = delivery->lease_expires_at_ms,
        .wall_steps = call->wall_steps,
    };
    g_ptr_array_add(model->leases, lease);
    if (call->wall_steps == model->runtime->wall_steps && consume->lease_ms > 0)
        CHECK(call->wall_ms + consume->lease_ms <= lease->latest_end_ms &&
                  lease->latest_end_ms <= now_ms(model) + consume->lease_ms,
              "message %u got a lease of the wrong length", message->id);

    CHECK(message->acked_at == 0 ||
              (call->submitted_at < message->acked_at && !model_is_surely_leased(model, lease)),
          "message %u came back after its ack", message->id);
    if (model_precedes(message->ack_doubted_at, call))
        message->ack_doubted_at = 0;

    for (guint i = 0; i < message->leases->len; i++)
        compare_with_earlier(model, call, message->leases->pdata[i], lease);
    sim_count(model->sim, message->leases->len > 0 ? TALLY_REDELIVERED : TALLY_DELIVERED);
    g_ptr_array_add(message->leases, lease);
}

void model_answer_consume(struct model *model, struct model_call *call)
{
    const struct command *command = &call->command;
    if (command->error.code != ERROR_NONE || command->deliveries == NULL)
        return;
    CHECK(command->deliveries->len <= command->consume.max, "a consume gave too many messages");
    for (guint i = 0; i < command->deliveries->len; i++)
        grant(model, call, &g_array_index(command->deliveries, struct delivery, i));
}

static struct model_lease *find_lease(const struct model_topic *topic, struct receipt receipt)
{
    const GPtrArray *log = topic->logs[receipt.partition];
    const struct model_message *message =
        receipt.offset < log->len ? log->pdata[receipt.offset] : NULL;
    for (guint i = 0; message != NULL && i < message->leases->len; i++) {
        struct model_lease *lease = message->leases->pdata[i];
        if (lease->receipt.nonce == receipt.nonce)
            return lease;
    }
    return NULL;
}

static uint64_t earliest_extension_ms(const struct model_call *call, const struct settlement *item)
{
    return call->wall_ms + (item->lease_ms > 0 ? item->lease_ms : call->topic->shortest_lease_ms);
}

void model_submit_settle(G_GNUC_UNUSED struct model *model, struct model_call *call)
{
    const struct settle *settle = &call->command.settle;
    for (const struct settlement *item = settle->items; item < settle->items + settle->count;
         item++) {
        struct model_lease *lease = find_lease(call->topic, item->receipt);
        if (lease == NULL)
            continue;
        lease->is_contended = lease->open_settles++ > 0;
        lease->message->open_acks += item->action == SETTLE_ACK;
        lease->may_be_released |= item->action == SETTLE_RELEASE;
        if (item->action == SETTLE_EXTEND)
            lease->earliest_end_ms = MIN(lease->earliest_end_ms, earliest_extension_ms(call, item));
        else
            lease->endings++;
    }
}

static void check_verdict(struct model *model, const struct model_call *call,
                          const struct settlement *item, const struct model_lease *lease)
{
    uint32_t own_endings = item->action != SETTLE_EXTEND;
    if (was_surely_over(model, call, lease)) {
        CHECK(!item->settled, "a dead receipt for message %u worked", lease->message->id);
        sim_count(model->sim, TALLY_DEAD_RECEIPT);
    } else if (lease->endings == own_endings && is_surely_in_time(model, lease)) {
        CHECK(item->settled, "a live receipt for message %u failed", lease->message->id);
        sim_count(model->sim, TALLY_LIVE_RECEIPT);
    }
    if (item->settled && lease->granted_at < model->started_at)
        sim_count(model->sim, TALLY_RECEIPT_OUTLIVED_PROCESS);
}

static void note_extension(struct model *model, const struct model_call *call,
                           const struct settlement *item, struct model_lease *lease)
{
    uint64_t longest_ms = item->lease_ms > 0 ? item->lease_ms : call->topic->longest_lease_ms;
    lease->latest_end_ms = MAX(lease->latest_end_ms, now_ms(model) + longest_ms);
    if (call->command.error.code == ERROR_NONE && !lease->is_contended)
        lease->earliest_end_ms = earliest_extension_ms(call, item);
}

static void note_ending(struct model *model, const struct settlement *item,
                        struct model_lease *lease)
{
    struct model_message *message = lease->message;
    CHECK(lease->ended_at == 0, "a lease on message %u was ended twice", message->id);
    lease->ended_at = model->tick;
    if (item->action == SETTLE_ACK) {
        CHECK(message->acked_at == 0, "message %u was acked twice", message->id);
        message->acked_at = model->tick;
        sim_count(model->sim, TALLY_ACKED);
    }
}

static void answer_item(struct model *model, const struct model_call *call,
                        const struct settlement *item)
{
    bool is_answered = call->command.error.code == ERROR_NONE;
    bool is_settled = is_answered && item->settled;
    bool is_in_doubt = model_is_in_doubt(&call->command);
    struct model_lease *lease = find_lease(call->topic, item->receipt);
    if (lease == NULL) {
        CHECK(!is_settled, "a receipt that %s never gave out worked", call->topic->name);
        return;
    }

    if (is_answered)
        check_verdict(model, call, item, lease);
    if (item->action == SETTLE_EXTEND && (is_settled || is_in_doubt))
        note_extension(model, call, item, lease);
    else if (is_settled)
        note_ending(model, item, lease);

    lease->open_settles--;
    lease->message->open_acks -= item->action == SETTLE_ACK;
    if (item->action == SETTLE_ACK && is_in_doubt)
        lease->message->ack_doubted_at = model->tick;
    if (is_settled)
        model->durable_through = MAX(model->durable_through, call->submitted_at);
}

void model_answer_settle(struct model *model, struct model_call *call)
{
    for (size_t i = 0; i < call->command.settle.count; i++)
        answer_item(model, call, &call->command.settle.items[i]);
}
