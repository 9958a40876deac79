#include "trace.h"

#include "base/wire.h"

#include <inttypes.h>

static const char *const settle_actions[] = {"ack", "nack", "extend", "release"};
static const char *const catalog_actions[] = {"create", "alter", "purge", "delete"};

/* A message shows as mID@PARTITION:OFFSET, and a receipt as PARTITION:OFFSET:NONCE, cut short. */
static void append_message(GString *line, const struct message *message, uint32_t partition)
{
    uint32_t id = message->payload.size >= MODEL_MIN_PAYLOAD_BYTES
                      ? wire_load_u32(message->payload.data + 4)
                      : UINT32_MAX;
    g_string_append_printf(line, " m%u@%d:%" PRIu64, id, (int)partition, message->offset);
}

static void append_change(GString *line, const struct catalog_change *change)
{
    g_string_append(line, catalog_actions[change->action]);
    for (unsigned i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if (change->action == CATALOG_CREATE_TOPIC || (change->altered & 1U << i) != 0)
            g_string_append_printf(line, " [%u]=%" PRIu64, i, change->settings.values[i]);
    }
}

static void append_settlement(GString *line, const struct settlement *item)
{
    g_string_append_printf(line, " %s %u:%" PRIu64 ":%04x%s", settle_actions[item->action],
                           item->receipt.partition, item->receipt.offset,
                           (uint16_t)item->receipt.nonce, item->settled ? " (settled)" : "");
}

static void append_describe(GString *line, const struct describe *describe)
{
    g_string_append(line, "describe");
    for (guint i = 0; describe->consumers != NULL && i < describe->consumers->len; i++) {
        const struct consumer_report *report =
            &g_array_index(describe->consumers, struct consumer_report, i);
        g_string_append_printf(line,
                               " [%s: %" PRIu64 " ready, %" PRIu64 " leased, %" PRIu64
                               " delayed, %" PRIu64 " blocked]",
                               report->consumer.name, report->counts.ready, report->counts.leased,
                               report->counts.delayed, report->counts.blocked);
    }
}

static void append_command(GString *line, const struct command *command)
{
    switch (command->kind) {
    case COMMAND_PRODUCE:
        g_string_append(line, "produce");
        for (size_t i = 0; i < command->produce.count; i++)
            append_message(line, &command->produce.messages[i].content,
                           command->produce.messages[i].partition);
        break;
    case COMMAND_CONSUME:
        g_string_append_printf(line, "consume %u from %d, wait %" PRIu64 ", lease %" PRIu64,
                               command->consume.max, (int)command->consume.partition,
                               command->consume.wait_ms, command->consume.lease_ms);
        break;
    case COMMAND_SETTLE:
        g_string_append(line, "settle");
        for (size_t i = 0; i < command->settle.count; i++)
            append_settlement(line, &command->settle.items[i]);
        break;
    case COMMAND_BROWSE:
        g_string_append_printf(line, "browse %u from %u:%" PRIu64 "%s%s", command->browse.max,
                               command->browse.partition, command->browse.offset,
                               command->browse.by_time ? " by time" : "",
                               command->browse.exact ? " exactly" : "");
        break;
    case COMMAND_DESCRIBE:
        append_describe(line, &command->describe);
        break;
    case COMMAND_ADMINISTER:
        append_change(line, &command->administer.change);
        break;
    default:
        break;
    }
}

static void trace_call(const struct sim *sim, const struct model_call *call, const char *mark)
{
    if (!sim->verbose)
        return;
    const struct command *command = &call->command;
    g_autoptr(GString) line = g_string_new(NULL);
    append_command(line, command);
    for (guint i = 0; command->deliveries != NULL && i < command->deliveries->len; i++) {
        const struct delivery *delivery = &g_array_index(command->deliveries, struct delivery, i);
        append_message(line, &delivery->message, delivery->receipt.partition);
        if (command->kind == COMMAND_CONSUME)
            g_string_append_printf(line, ":%04x", (uint16_t)delivery->receipt.nonce);
    }
    if (command->error.code != ERROR_NONE)
        g_string_append_printf(line, " (%s: %s)", error_code_name(command->error.code),
                               command->error.message);
    sim_trace(sim, "%s #%" PRIu64 " %.*s: %s", mark, call->submitted_at,
              SLICE_FORMAT(command->topic), line->str);
}

void trace_submission(const struct sim *sim, const struct model_call *call)
{
    trace_call(sim, call, "->");
}

void trace_cancel(const struct sim *sim, const struct model_call *call)
{
    sim_trace(sim, "-x #%" PRIu64, call->submitted_at);
}

void trace_answer(const struct sim *sim, const struct model_call *call)
{
    trace_call(sim, call, "<-");
}
