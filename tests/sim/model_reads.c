/* What a browse and a describe must show. */
#include "model.h"

#include <inttypes.h>

static bool must_be_held(const struct model *model, const struct model_call *call,
                         const struct model_message *message)
{
    return message != NULL && model_precedes(message->batch->stored_at, call) &&
           !model_may_drop(model, message) &&
           !(message->topic->ever_freed_acked && model_may_be_acked(message));
}

/* The browse showed nothing from `start` up to `end`. */
static void check_gap(const struct model *model, const struct model_call *call, uint64_t start,
                      uint64_t end)
{
    const GPtrArray *log = call->topic->logs[call->browse.partition];
    for (uint64_t offset = start; offset < MIN(end, log->len); offset++) {
        const struct model_message *message = log->pdata[offset];
        CHECK(!must_be_held(model, call, message) ||
                  (call->browse.by_time && message->time_ms < call->browse.since_ms),
              "message %u at %u:%" PRIu64 " of %s is lost", message->id, message->partition, offset,
              call->topic->name);
    }
}

void model_answer_browse(struct model *model, struct model_call *call)
{
    const struct command *command = &call->command;
    const struct browse *asked = &call->browse;
    uint64_t next = asked->by_time ? 0 : asked->offset;
    if (command->error.code == ERROR_OFFSET_GONE)
        check_gap(model, call, next, next + 1);
    if (command->error.code != ERROR_NONE)
        return;

    guint count = command->deliveries != NULL ? command->deliveries->len : 0;
    CHECK(count <= asked->max, "a browse gave more than it was asked for");
    for (guint i = 0; i < count; i++) {
        const struct model_message *message =
            model_witness(model, call, &g_array_index(command->deliveries, struct delivery, i));
        CHECK(message->partition == asked->partition && message->offset >= next &&
                  (!asked->by_time || message->time_ms >= asked->since_ms) &&
                  (!asked->exact || i > 0 || message->offset == next),
              "a browse showed message %u out of place", message->id);
        check_gap(model, call, next, message->offset);
        next = message->offset + 1;
        sim_count(model->sim, TALLY_BROWSED);
    }
    CHECK(count == 0 || command->browse.next_offset >= next, "a browse would go round in circles");
    check_gap(model, call, next, count == 0 ? NEVER : command->browse.next_offset);
}

const struct consumer_report *model_sole_report(const struct describe *describe)
{
    CHECK(describe->consumers != NULL && describe->consumers->len == 1,
          "a describe did not report on one consumer");
    return &g_array_index(describe->consumers, struct consumer_report, 0);
}

struct bounds {
    uint64_t fewest_unsettled;
    uint64_t most_unsettled;
    uint64_t fewest_leased;
    bool may_have_dropped;
};

static struct bounds find_bounds(const struct model *model, const struct model_call *call)
{
    struct bounds bounds = {0};
    for (guint i = 0; i < call->topic->messages->len; i++) {
        const struct model_message *message = call->topic->messages->pdata[i];
        bool may_drop = model_may_drop(model, message);
        bounds.may_have_dropped |= may_drop;
        bounds.fewest_unsettled += model_precedes(message->batch->stored_at, call) && !may_drop &&
                                   !model_may_be_acked(message);
        bounds.most_unsettled += message->batch->absent_at == 0 &&
                                 !model_precedes(message->acked_at, call) &&
                                 !model_precedes(message->purged_at, call);
        for (guint j = 0; j < message->leases->len; j++) {
            const struct model_lease *lease = message->leases->pdata[j];
            bounds.fewest_leased +=
                model_precedes(lease->granted_at, call) && model_is_surely_leased(model, lease);
        }
    }
    return bounds;
}

static void check_partitions(const struct model *model, const struct model_call *call)
{
    const struct describe *describe = &call->command.describe;
    for (uint32_t i = 0; i < describe->topic.settings.values[TOPIC_PARTITIONS]; i++) {
        const struct partition_report *report = &describe->partitions[i];
        CHECK(report->oldest_offset <= report->high_watermark &&
                  report->high_watermark <= report->next_offset,
              "the offsets of partition %u are out of order", i);
        const GPtrArray *log = call->topic->logs[i];
        for (guint offset = 0; offset < log->len; offset++) {
            const struct model_message *message = log->pdata[offset];
            if (message != NULL && model_precedes(message->batch->stored_at, call))
                CHECK(offset < report->high_watermark, "partition %u of %s has lost its end", i,
                      call->topic->name);
            if (must_be_held(model, call, message))
                CHECK(offset >= report->oldest_offset, "message %u has been dropped", message->id);
        }
    }
}

void model_answer_describe(struct model *model, struct model_call *call)
{
    if (call->command.error.code != ERROR_NONE)
        return;
    check_partitions(model, call);

    const struct consumer_report *report = model_sole_report(&call->command.describe);
    const struct consumer_counts *counts = &report->counts;
    uint64_t unsettled = counts->ready + counts->leased + counts->delayed + counts->blocked;
    struct bounds bounds = find_bounds(model, call);
    CHECK(bounds.fewest_unsettled <= unsettled && unsettled <= bounds.most_unsettled,
          "%s counts %" PRIu64 " unsettled messages, not %" PRIu64 " to %" PRIu64,
          call->topic->name, unsettled, bounds.fewest_unsettled, bounds.most_unsettled);
    CHECK(counts->leased >= bounds.fewest_leased, "%s counts %" PRIu64 " of %" PRIu64 " leases",
          call->topic->name, counts->leased, bounds.fewest_leased);
    if (unsettled > 0 && bounds.fewest_unsettled == bounds.most_unsettled)
        sim_count(model->sim, TALLY_EXACT_COUNT);

    if (report->totals.dropped > 0) {
        CHECK(bounds.may_have_dropped, "%s dropped messages for no reason", call->topic->name);
        sim_count(model->sim, TALLY_DROP_REPORTED);
    }
    if (call->command.describe.totals.corrupt > 0) {
        CHECK(call->topic->is_damaged, "%s skipped a sound record", call->topic->name);
        sim_count(model->sim, TALLY_CORRUPTION_REPORTED);
    }
}
