#include "trace.h"

#include "base/wire.h"

#include <inttypes.h>

#define ADD(line, ...) g_string_append_printf(line, __VA_ARGS__)

static const char *const settle_actions[] = {"ack", "nack", "extend", "release", "reject"};

/* Keys and names are the clients' own, but some are not text. */
static void append_text(GString *line, const char *label, struct slice text)
{
    if (text.size == 0)
        return;
    g_autofree char *valid = g_utf8_make_valid(text.data, (gssize)text.size);
    ADD(line, "%s%s", label, valid);
}

static void append_number(GString *line, const char *label, uint64_t number)
{
    if (number != 0)
        ADD(line, " %s %" PRIu64, label, number);
}

/* A message shows as mID@PARTITION:OFFSET, and a receipt as PARTITION:OFFSET:NONCE, cut short. */
static void append_message(GString *line, const struct message *message, uint32_t partition)
{
    int64_t id = message->payload.size >= TRACE_NUMBER_END
                     ? (int64_t)wire_load_u32(message->payload.data + TRACE_NUMBER_START)
                     : -1;
    ADD(line, " m%" PRId64 "@%d:%" PRIu64, id, (int)partition, message->offset);
}

static void append_produce(GString *line, const struct produce *produce)
{
    for (size_t i = 0; i < produce->count; i++) {
        const struct new_message *message = &produce->messages[i];
        append_message(line, &message->content, message->partition);
        append_text(line, " for ", message->topic);
        append_text(line, " key ", message->content.key);
        append_text(line, " id ", message->content.id);
        append_number(line, message->timing == TIMING_AT ? "at" : "delay", message->timing_ms);
        append_number(line, "ttl", message->ttl_ms);
        g_string_append(line, message->is_duplicate ? " (duplicate);" : ";");
    }
}

static void append_retries(GString *line, const struct retry_settings *retry)
{
    for (uint32_t i = 0; i < retry->policy.backoff.count; i++)
        append_number(line, "backoff", retry->policy.backoff.waits_ms[i]);
    append_number(line, "max_deliveries", retry->policy.max_deliveries);
    append_number(line, "drop", retry->on_exhausted);
    if (retry->dead_letter_topic != NULL)
        ADD(line, " letters to %s", retry->dead_letter_topic);
}

static void append_change(GString *line, const struct catalog_change *change)
{
    const struct consumer_settings *consumer = &change->consumer.settings;
    const char *filter = consumer->filter != NULL ? consumer->filter : change->link.filter;
    g_string_append(line, catalog_action_name(change->action));
    for (unsigned i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if (change->action == CATALOG_CREATE_TOPIC || (change->altered & 1U << i) != 0)
            append_number(line, topic_rules[i].name, change->settings.values[i]);
    }
    append_text(line, " ", change->consumer.name);
    append_number(line, "member", change->member.id);
    append_number(line, "partition", change->move.partition);
    append_number(line, "fields", change->consumer.given);
    append_number(line, "start", consumer->start.kind);
    append_number(line, "at", consumer->start.time_ms);
    append_number(line, "paused", consumer->paused);
    append_number(line, "inactive", consumer->inactive_ms);
    append_number(line, "in flight", consumer->max_in_flight);
    append_number(line, "retry fields", change->retry_given);
    append_retries(line, &change->retry);
    append_text(line, " link ", change->link.other_name);
    append_number(line, "delay", change->link.delay_ms);
    append_number(line, "earliest", change->link.from_earliest);
    if (filter != NULL)
        ADD(line, " filter %s", filter);
}

static void append_consume(GString *line, const struct consume *consume)
{
    ADD(line, "consume %u from %d", consume->max, (int)consume->partition);
    append_text(line, " for ", consume->consumer);
    append_number(line, "wait", consume->wait_ms);
    append_number(line, "lease", consume->lease_ms);
    append_number(line, "per key", consume->max_per_key);
    append_number(line, "window", consume->window != NULL);
}

static void append_settlement(GString *line, const struct settlement *item)
{
    ADD(line, " %s %u:%" PRIu64 ":%04x", settle_actions[item->action], item->receipt.partition,
        item->receipt.offset, (uint16_t)item->receipt.nonce);
    append_number(line, "for", item->lease_ms + item->delay_ms);
    append_produce(line, &item->hand_off);
    if (item->settled)
        g_string_append(line, " (settled)");
    else if (item->refusal != NULL)
        ADD(line, " (%s)", error_code_name(item->refusal->code));
}

static void append_describe(GString *line, const struct describe *describe)
{
    g_string_append(line, "describe");
    append_number(line, "scheduled", describe->scheduled);
    for (guint i = 0; describe->consumers != NULL && i < describe->consumers->len; i++) {
        const struct consumer_report *report =
            &g_array_index(describe->consumers, struct consumer_report, i);
        ADD(line, " [%s", report->consumer.name);
        append_number(line, "ready", report->counts.ready);
        append_number(line, "leased", report->counts.leased);
        append_number(line, "delayed", report->counts.delayed);
        append_number(line, "blocked", report->counts.blocked);
        g_string_append_c(line, ']');
    }
    for (guint i = 0; describe->children != NULL && i < describe->children->len; i++) {
        const struct child_report *report =
            &g_array_index(describe->children, struct child_report, i);
        ADD(line, " [%s lags %" PRIu64 "]", report->name, report->lag_messages);
    }
}

static void append_command(GString *line, const struct command *command)
{
    switch (command->kind) {
    case COMMAND_PRODUCE:
        g_string_append(line, command->produce.replaces ? "replace" : "produce");
        append_produce(line, &command->produce);
        break;
    case COMMAND_CONSUME:
        append_consume(line, &command->consume);
        break;
    case COMMAND_SETTLE:
        g_string_append(line, "settle");
        for (size_t i = 0; i < command->settle.count; i++)
            append_settlement(line, &command->settle.items[i]);
        break;
    case COMMAND_BROWSE:
        ADD(line, "browse %u from %u:%" PRIu64 "%s%s", command->browse.max,
            command->browse.partition, command->browse.offset,
            command->browse.by_time ? " by time" : "", command->browse.exact ? " exactly" : "");
        break;
    case COMMAND_DESCRIBE:
        append_describe(line, &command->describe);
        break;
    case COMMAND_ADMINISTER:
        append_change(line, &command->administer.change);
        break;
    case COMMAND_SCHEDULED:
        append_text(line, command->scheduled.cancels ? "cancel " : "show ", command->scheduled.id);
        break;
    case COMMAND_REDRIVE:
        ADD(line, "redrive %" PRIu64, command->redrive.limit);
        append_text(line, " key ", command->redrive.key);
        append_text(line, " to ", command->redrive.to);
        append_number(line, "moved", command->redrive.moved);
        break;
    case COMMAND_PENDING:
        append_text(line, "pending for ", command->pending.consumer);
        break;
    case COMMAND_TAIL:
        g_string_append(line, "tail");
        break;
    case COMMAND_PRIORITY:
        ADD(line, "priority action %u", command->priority.action);
        append_text(line, " on ", command->priority.queue);
        break;
    case COMMAND_KIND_END:
        UNREACHABLE();
    }
}

void trace_command(const struct sim *sim, const char *mark, uint64_t number,
                   const struct command *command)
{
    if (!sim->verbose)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    append_command(line, command);
    for (guint i = 0; command->deliveries != NULL && i < command->deliveries->len; i++) {
        const struct delivery *delivery = &g_array_index(command->deliveries, struct delivery, i);
        append_message(line, &delivery->message, delivery->receipt.partition);
        if (command->kind == COMMAND_CONSUME)
            ADD(line, ":%04x*%u", (uint16_t)delivery->receipt.nonce, delivery->deliveries);
    }
    if (command->error.code != ERROR_NONE)
        ADD(line, " (%s: %s)", error_code_name(command->error.code), command->error.message);
    sim_trace(sim, "%s #%" PRIu64 " %.*s: %s", mark, number, SLICE_FORMAT(command->topic),
              line->str);
}
