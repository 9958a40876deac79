/* priority_change.c: adding, settling and removing one message of a priority queue. */
#include "base/base64.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/print.h"
#include "cli/verbs/priority.h"
#include "cli/verbs/verbs.h"

enum {
    MESSAGE_OPERAND = 2,
};

static const struct flag score_flag = {
    .name = "score",
    .kind = FLAG_TEXT,
    .placeholder = "SCORE",
    .help = "Its rank: the lowest leaves first",
    .choices = CHOICES("now"),
};
static const struct flag rescore_flag = {
    .name = "rescore",
    .help = "If it is already waiting, give it the new score too",
    .field = "rescore",
};
static const struct flag ttl_flag = {
    .name = "ttl",
    .kind = FLAG_DURATION,
    .placeholder = "DURATION",
    .help = "Remove it after this long; by default, never",
    .min = 1,
    .field = "ttl_ms",
};
static const struct flag description_flag = {
    .name = "description",
    .kind = FLAG_TEXT,
    .placeholder = "TEXT",
    .help = "A note for people, which pulls leave out",
    .field = "description",
};
static const struct flag metadata_flag = {
    .name = "metadata",
    .letter = 'm',
    .kind = FLAG_TEXTS,
    .placeholder = "NAME=VALUE",
    .help = "Add to its metadata; may be repeated",
};
static const struct flag lock_flag = {
    .name = "lock",
    .kind = FLAG_DURATION,
    .placeholder = "DURATION",
    .help = "Keep it from pulls for this long",
    .field = "lock_ms",
};
static const struct flag remove_flag = {
    .name = "remove",
    .help = "Then remove it, whatever its state",
    .field = "remove",
};
static const struct flag breakpoint_flag = {
    .name = "breakpoint",
    .kind = FLAG_TEXT,
    .placeholder = "TEXT",
    .help = "Where its next worker should go on from",
    .field = "breakpoint",
};
static const struct flag reason_flag = {
    .name = "reason",
    .kind = FLAG_TEXT,
    .placeholder = "TEXT",
    .help = "Why, for the metrics and the audit record",
    .field = "reason",
};

/* Returns a new reference, or NULL and fills `error`. */
static json_t *id_of(const struct call *call, struct error *error)
{
    json_t *id = json_string(call_operand(call, 1));
    if (id == NULL)
        error_set(error, ERROR_INVALID, "ID must be UTF-8");
    return id;
}

/* The same, for an object of the id and the flags. */
static json_t *message_of(const struct call *call, struct error *error)
{
    json_auto_t *message = admin_body_of_flags(call);
    bool is_valid = json_object_set_new(message, "id", id_of(call, error)) == 0 &&
                    priority_set_score(call, &score_flag, message, "score", error);
    return is_valid ? json_incref(message) : NULL;
}

/* Sends a list of one item. */
static json_t *post(struct call *call, const char *path, const char *list, json_t *item,
                    struct error *error)
{
    struct request request = {.method = "POST", .queue = call_operand(call, 0), .path = path};
    json_auto_t *body = json_pack("{s[O]}", list, item);
    return client_exchange(call->client, request, body, error);
}

static bool set_payload(const struct call *call, json_t *message, struct error *error)
{
    if (call_operand(call, MESSAGE_OPERAND) == NULL && !call_has(call, &input_flag_file))
        return true;
    struct buffer payload = {0};
    struct buffer encoded = {0};
    bool is_read = input_read_message(call, MESSAGE_OPERAND, &payload, error);
    if (is_read) {
        base64_append(&encoded, buffer_slice(&payload));
        json_object_set_new(message, "payload", json_stringn(encoded.data, encoded.size));
        json_object_set_new(message, "payload_encoding", json_string("base64"));
    }
    buffer_free(&payload);
    buffer_free(&encoded);
    return is_read;
}

static bool run_add(struct call *call, struct error *error)
{
    json_auto_t *message = message_of(call, error);
    if (message == NULL || !set_payload(call, message, error) ||
        json_object_set_new(message, "metadata", options_read_pairs(call, &metadata_flag, error)) !=
            0)
        return false;
    json_auto_t *answer = post(call, "/add", "messages", message, error);
    if (answer == NULL)
        return false;

    const char *queue = call_operand(call, 0);
    const char *id = call_operand(call, 1);
    if (admin_number(answer, "created") > 0) {
        print_line("Added \"%s\" to \"%s\".", id, queue);
        return true;
    }
    if (admin_number(answer, "updated") > 0)
        print_line("Updated \"%s\" in \"%s\".", id, queue);
    else
        print_line("\"%s\" is already in \"%s\", and nothing changed.", id, queue);
    if (call_has(call, &score_flag) && !call_has(call, &rescore_flag))
        print_note("It keeps its score. To change that while it waits, add --rescore.");
    return true;
}

const struct verb verb_priority_add = {
    .group = "priority",
    .name = "add",
    .summary = "Add a message to a priority queue, or update the one with that id",
    .details = "A queue needs no creating. Without --score, the score is the time in Unix ms.\n"
               "The payload is optional: MESSAGE, --file, or standard input for a MESSAGE of -.",
    .examples = "dray priority add crawl https://example.com/\n"
                "dray priority add feeds news '{\"every\":60}' --score 1 --ttl 7d",
    .operands = {PRIORITY_QUEUE_OPERAND, {.name = "ID"}, {.name = "MESSAGE", .optional = true}},
    .flags = FLAGS(&input_flag_file, &score_flag, &rescore_flag, &ttl_flag, &description_flag,
                   &metadata_flag),
    .uses_server = true,
    .run = run_add,
};

static bool settle(struct call *call, const char *path, const char *deed, struct error *error)
{
    json_auto_t *message = message_of(call, error);
    json_auto_t *answer = message != NULL ? post(call, path, "messages", message, error) : NULL;
    if (answer == NULL)
        return false;

    const char *queue = call_operand(call, 0);
    const char *id = call_operand(call, 1);
    if (!admin_is_on(json_array_get(json_object_get(answer, "results"), 0), "success")) {
        error_set(error, ERROR_CONFLICT, "no message \"%s\" is pulled from \"%s\" at present", id,
                  queue);
        return client_advise(call->client, error, "To see its state", "priority get",
                             WORDS(queue, id));
    }
    if (call_has(call, &remove_flag))
        print_line("%s \"%s\", which is no longer in \"%s\".", deed, id, queue);
    else if (call_number(call, &lock_flag) > 0)
        print_line("%s \"%s\", which is locked in \"%s\" for %s.", deed, id, queue,
                   format_duration(call_number(call, &lock_flag)).text);
    else
        print_line("%s \"%s\", which waits in \"%s\" again.", deed, id, queue);
    return true;
}

static bool run_ack(struct call *call, struct error *error)
{
    return settle(call, "/ack", "Acked", error);
}

const struct verb verb_priority_ack = {
    .group = "priority",
    .name = "ack",
    .summary = "Put a pulled message back after its work",
    .details = "Without --score, it is ranked by the time at which it waits again.",
    .examples = "dray priority ack feeds news --lock 1m --breakpoint page=2\n"
                "dray priority ack crawl https://example.com/ --remove",
    .operands = {PRIORITY_QUEUE_OPERAND, {.name = "ID"}},
    .flags = FLAGS(&score_flag, &lock_flag, &remove_flag, &breakpoint_flag, &reason_flag),
    .uses_server = true,
    .run = run_ack,
};

static bool run_nack(struct call *call, struct error *error)
{
    return settle(call, "/nack", "Nacked", error);
}

const struct verb verb_priority_nack = {
    .group = "priority",
    .name = "nack",
    .summary = "Put a pulled message back after a failure",
    .details = "Without --score, it goes to the front.",
    .examples = "dray priority nack feeds news --lock 10s --reason timeout",
    .operands = {PRIORITY_QUEUE_OPERAND, {.name = "ID"}},
    .flags = FLAGS(&score_flag, &lock_flag, &remove_flag, &reason_flag),
    .uses_server = true,
    .run = run_nack,
};

static bool run_remove(struct call *call, struct error *error)
{
    json_auto_t *id = id_of(call, error);
    json_auto_t *answer = id != NULL ? post(call, "/remove", "ids", id, error) : NULL;
    if (answer == NULL)
        return false;
    if (admin_number(answer, "removed") == 0)
        return priority_refuse_missing(call, error);
    print_line("Removed \"%s\" from \"%s\".", call_operand(call, 1), call_operand(call, 0));
    return true;
}

const struct verb verb_priority_remove = {
    .group = "priority",
    .name = "remove",
    .summary = "Remove a message, whatever its state",
    .examples = "dray priority remove feeds news",
    .operands = {PRIORITY_QUEUE_OPERAND, {.name = "ID"}},
    .uses_server = true,
    .run = run_remove,
};
