#include "call.h"

#include "sim/sim_priority.h"

#include "broker/node.h"

#include <inttypes.h>

enum {
    VERSION_DIGITS = 8,
};

/* A content's parts, in their order, and then the one other. */
enum text_kind {
    PAYLOAD,
    DESCRIPTION,
    METADATA,
    TYPED_PAYLOADS,
    BREAKPOINT,
};

/* In bytewise order. */
static const char *const ids[CALL_IDS] = {
    "1",
    "10",
    "2",
    "A",
    "a",
    "a/",
    "a/1",
    "aa",
    "ab",
    "b",
    "https://example.org/a/long/path/1",
    "https://example.org/a/long/path/2",
    "z",
    "~",
    "\u00e9",
    "\u20ac",
};

/* Texts */

/* Digits that end in the version. In a part that has fields, they are the last. */
static struct buffer text_of(enum text_kind kind, uint32_t version)
{
    static const uint32_t most_filler[] = {900, 40, 40, 40, 60};
    struct buffer text = {0};
    if (version == 0)
        return text;
    uint32_t noise = version * 2654435761U;
    uint32_t filler = 1 + ((noise >> 8) % most_filler[kind] >> (noise >> 30));
    if (kind == TYPED_PAYLOADS)
        wire_put_bytes(&text, SLICE("name"));
    if (kind == METADATA || kind == TYPED_PAYLOADS) {
        wire_put_bytes(&text, SLICE("name"));
        wire_put_varint(&text, filler + VERSION_DIGITS);
    }
    for (char *digit = buffer_extend(&text, filler); filler-- > 0; noise = noise * 69069 + 1)
        *digit++ = (char)('1' + (noise >> 24) % 9);
    char digits[VERSION_DIGITS + 1];
    g_snprintf(digits, sizeof digits, "%08u", version);
    buffer_append(&text, slice_of(digits, VERSION_DIGITS));
    return text;
}

static struct slice own_text(struct command *command, enum text_kind kind, uint32_t version)
{
    struct buffer text = text_of(kind, version);
    struct slice copy = version > 0 ? command_own_copy(command, buffer_slice(&text)) : SLICE("");
    buffer_free(&text);
    return copy;
}

static uint32_t version_of(enum text_kind kind, struct slice text)
{
    uint32_t version = 0;
    for (size_t i = text.size - MIN(text.size, (size_t)VERSION_DIGITS); i < text.size; i++)
        version = version * 10 + (uint32_t)(text.data[i] - '0');
    struct buffer expected = text_of(kind, version);
    CHECK(slice_equal(text, buffer_slice(&expected)), "nobody sent the text %.*s",
          SLICE_FORMAT(text));
    buffer_free(&expected);
    return version;
}

static bool is_called_json(uint32_t payload_version)
{
    return payload_version % 2 == 1;
}

/* Commands */

static struct priority_new_message new_message(struct command *command, const struct item *item,
                                               struct slice id)
{
    return (struct priority_new_message){
        .addition = {id, item->score, item->rescores, item->has_ttl, item->ttl_ms, {0}},
        .content.payload = own_text(command, PAYLOAD, item->parts[PAYLOAD]),
        .content.is_json = is_called_json(item->parts[PAYLOAD]),
        .content.description = own_text(command, DESCRIPTION, item->parts[DESCRIPTION]),
        .content.metadata = own_text(command, METADATA, item->parts[METADATA]),
        .content.typed_payloads = own_text(command, TYPED_PAYLOADS, item->parts[TYPED_PAYLOADS]),
    };
}

static struct priority_settle_item settle_item(struct command *command, const struct item *item,
                                               struct slice id)
{
    return (struct priority_settle_item){
        .settlement = {id, item->is_ack, item->removes, item->score, item->score_subtract,
                       item->lock_ms, own_text(command, BREAKPOINT, item->breakpoint)},
    };
}

/* Items go from the highest number down, so that arrival never explains an order by id. */
struct command call_command(const struct ranked_call *call)
{
    struct command command = ranked_command(call->action, call->queue);
    struct priority_request *request = &command.priority;
    request->selection = call->selection;
    request->lease_ms = call->lease_ms;
    request->wait_ms = call->wait_ms;
    request->max_elements = call->max_elements;
    request->messages = command_own(&command, g_new(struct priority_new_message, CALL_IDS));
    for (uint32_t number = CALL_IDS; number-- > 0;) {
        const struct item *item = &call->items[number];
        struct slice id = slice_of_string(ids[number]);
        if (item->is_named && call->action == PRIORITY_ADD)
            request->messages[request->count++] = new_message(&command, item, id);
        else if (item->is_named && call->action == PRIORITY_SETTLE)
            request->items[request->count++] = settle_item(&command, item, id);
        else if (item->is_named)
            request->ids[request->count++] = id;
    }
    return command;
}

/* Answers */

static uint32_t number_of(struct slice id)
{
    uint32_t number = 0;
    while (number < CALL_IDS && !slice_equal(id, slice_of_string(ids[number])))
        number++;
    CHECK(number < CALL_IDS, "nobody added the id %.*s", SLICE_FORMAT(id));
    return number;
}

static struct sighting sighting_of(const struct priority_delivery *delivery)
{
    const struct priority_message *message = &delivery->message;
    const struct priority_content *content = &delivery->content;
    struct traits traits = {
        {version_of(PAYLOAD, content->payload), version_of(DESCRIPTION, content->description),
         version_of(METADATA, content->metadata),
         version_of(TYPED_PAYLOADS, content->typed_payloads)},
        version_of(BREAKPOINT, message->breakpoint),
        message->diagnostics,
    };
    CHECK(content->is_json == is_called_json(traits.parts[PAYLOAD]),
          "a payload has changed its kind");
    return (struct sighting){true,
                             message->state,
                             message->rank,
                             message->score,
                             (double)message->until_ms,
                             (double)message->expires_ms,
                             traits};
}

static void take_deliveries(struct ranked_call *call, const struct priority_request *answer)
{
    CHECK(answer->delivery_count <= MAX(call->selection.max, 1U), "too many messages came");
    for (const struct priority_delivery *delivery = answer->deliveries;
         call->sighting_count < answer->delivery_count; delivery++, call->sighting_count++) {
        uint32_t number = number_of(delivery->message.id);
        CHECK(!call->sightings[number].is_shown, "message %u came twice in one answer", number);
        call->sightings[number] = sighting_of(delivery);

        double rank = delivery->message.rank;
        double last_rank = call->sightings[call->last_sighted].rank;
        bool is_first = call->sighting_count == 0;
        if (is_first || rank > last_rank || (rank == last_rank && number > call->last_sighted))
            call->last_sighted = number;
        if (call->action == PRIORITY_PULL)
            CHECK(is_first || delivery[-1].message.score <= delivery->message.score,
                  "a pull is not sorted by score");
        else
            CHECK(call->last_sighted == number, "a peek is not sorted by rank and id");
    }
}

static struct priority_counts listed_counts(const struct ranked_call *call,
                                            const struct priority_request *answer)
{
    if (answer->queue_count == 0)
        return (struct priority_counts){0};
    struct priority_counts counts = answer->queues->counts;
    CHECK(answer->queue_count == 1 && !answer->has_more_queues &&
              slice_equal(answer->queues->name, slice_of_string(call->queue)) &&
              counts.waiting + counts.pulled + counts.locked + counts.max_elements > 0,
          "a listing of %s has a queue too many", call->queue);
    return counts;
}

void call_take_answer(struct ranked_call *call, const struct command *command)
{
    const struct priority_request *answer = &command->priority;
    call->code = command->error.code;
    if (call->code != ERROR_NONE)
        return;
    call->created = answer->created;
    call->updated = answer->updated;
    call->removed = answer->removed;
    call->counts = call->action == PRIORITY_LIST ? listed_counts(call, answer) : answer->counts;
    for (size_t i = 0; call->action == PRIORITY_SETTLE && i < answer->count; i++)
        call->items[number_of(answer->items[i].settlement.id)].is_settled =
            answer->items[i].is_settled;
    take_deliveries(call, answer);
}

/* Tracing */

#define ADD g_string_append_printf

void traits_describe(const struct traits *traits, GString *out)
{
    const struct priority_diagnostics *counters = &traits->diagnostics;
    ADD(out, " content %u/%u/%u/%u breakpoint %u acks %u(%u) nacks %u(%u)", traits->parts[0],
        traits->parts[1], traits->parts[2], traits->parts[3], traits->breakpoint, counters->acks,
        counters->consecutive_acks, counters->nacks, counters->consecutive_nacks);
}

static void describe_item(const struct ranked_call *call, const struct item *item, GString *out)
{
    if (call->action == PRIORITY_ADD)
        ADD(out, "(score %.15g%s ttl %" PRId64 " content %u/%u/%u/%u)", item->score,
            item->rescores ? " anew" : "", item->has_ttl ? (int64_t)item->ttl_ms : -1,
            item->parts[0], item->parts[1], item->parts[2], item->parts[3]);
    if (call->action == PRIORITY_SETTLE)
        ADD(out, "(%s%s score %.15g lock %" PRIu64 " breakpoint %u%s)",
            item->is_ack ? "ack" : "nack", item->removes ? " and remove" : "", item->score,
            item->lock_ms, item->breakpoint, item->is_settled ? ": settled" : "");
}

static void describe_answer(const struct ranked_call *call, GString *out)
{
    const struct priority_counts *counts = &call->counts;
    ADD(out,
        " => created %" PRIu64 " updated %" PRIu64 " removed %" PRIu64 " counts %" PRIu64
        "/%" PRIu64 "/%" PRIu64 " of %" PRIu64,
        call->created, call->updated, call->removed, counts->waiting, counts->pulled,
        counts->locked, counts->max_elements);
    for (uint32_t number = 0; number < CALL_IDS; number++) {
        const struct sighting *seen = &call->sightings[number];
        if (!seen->is_shown)
            continue;
        ADD(out, "\n    m%u state %u rank %.15g score %.15g until %.0f expires %.0f", number,
            seen->state, seen->rank, seen->score, seen->until_ms, seen->expires_ms);
        traits_describe(&seen->traits, out);
    }
}

char *call_describe(const struct ranked_call *call, bool has_answer)
{
    static const char *const names[PRIORITY_ACTION_END] = {
        "add",    "remove", "limit", "delete",   "pull",
        "settle", "peek",   "get",   "describe", [PRIORITY_LIST] = "list",
    };
    GString *out = g_string_new(NULL);
    ADD(out, "%s %s", names[call->action], call->queue);
    if (call->action == PRIORITY_PULL || call->action == PRIORITY_PEEK)
        ADD(out, " %u from %.15g to %.15g lease %" PRIu64 " wait %" PRIu64, call->selection.max,
            call->selection.range.min, call->selection.range.max, call->lease_ms, call->wait_ms);
    if (call->action == PRIORITY_SET_LIMIT)
        ADD(out, " to %" PRIu64, call->max_elements);
    for (uint32_t number = 0; number < CALL_IDS; number++) {
        if (call->items[number].is_named) {
            ADD(out, " m%u", number);
            describe_item(call, &call->items[number], out);
        }
    }
    if (has_answer && call->code != ERROR_NONE)
        ADD(out, " => %s", error_code_name(call->code));
    else if (has_answer)
        describe_answer(call, out);
    return g_string_free(out, false);
}
