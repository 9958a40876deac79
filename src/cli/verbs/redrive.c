/* redrive.c: sending dead letters back. */
#include "cli/admin.h"
#include "cli/print.h"
#include "cli/verbs/verbs.h"

static const struct flag limit_flag = {
    .name = "limit",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Move at most this many",
    .fallback = "10000",
    .min = 1,
    .field = "limit",
};
static const struct flag key_flag = {
    .name = "key",
    .letter = 'k',
    .kind = FLAG_TEXT,
    .placeholder = "KEY",
    .help = "Move only those with this key",
    .refuses_empty = true,
    .field = "key",
};
static const struct flag to_flag = {
    .name = "to",
    .kind = FLAG_TEXT,
    .placeholder = "TOPIC",
    .help = "Make them ordinary messages of this topic",
    .refuses_empty = true,
    .suggest = suggest_topics,
    .field = "to",
};

/* The likely mistake is to name the topic that the letters came from. */
static void explain_no_move(const struct call *call, uint64_t remaining)
{
    json_auto_t *topic =
        admin_describe_topic(call->client, call_operand(call, 0), &(struct error){0});
    const char *dead = admin_text(topic, "dead_letter_topic");
    if (dead[0] != '\0') {
        g_autofree char *command = client_command(call->client, "topic redrive", WORDS(dead));
        print_note("This topic's own dead letters are in \"%s\": %s", dead, command);
    } else if (remaining > 0) {
        print_note(
            "A message stays while it is leased or backing off%s%s.",
            call_has(call, &key_flag) ? ", if it has another key" : "",
            call_has(call, &to_flag) ? "" : ", or if it has no consumer to go back to (see --to)");
    }
}

static bool run(struct call *call, struct error *error)
{
    const char *to = call_text(call, &to_flag);
    json_auto_t *body = admin_body_of_flags(call);
    struct request request = {.method = "POST", .topic = call_operand(call, 0), .path = "/redrive"};
    json_auto_t *answer = client_exchange(call->client, request, body, error);
    if (answer == NULL)
        return admin_blame_topic(call->client, to, error) || admin_blame_flag(call, error);
    if (call_has(call, &flag_json)) {
        print_json(answer);
        return true;
    }
    uint64_t moved = admin_number(answer, "moved");
    uint64_t remaining = admin_number(answer, "remaining");
    g_autofree char *where = to != NULL ? g_strdup_printf("to \"%s\"", to) : g_strdup("back");
    print_line("Moved %s %s; \"%s\" has %s left.", format_quantity(moved, "message").text, where,
               request.topic, format_count(remaining).text);
    admin_note_partial(answer);
    if (moved == 0)
        explain_no_move(call, remaining);
    return true;
}

const struct verb verb_topic_redrive = {
    .group = "topic",
    .name = "redrive",
    .summary = "Send the dead letters in a topic back for another try",
    .details = "Each goes back, with a fresh count of deliveries, to the one consumer that\n"
               "failed it.",
    .examples = "dray topic redrive orders.dead\n"
                "dray topic redrive orders.dead --key customer-7 --to orders-manual",
    .operands = {{.name = "DEAD_LETTER_TOPIC", .suggest = suggest_topics}},
    .flags = FLAGS(&limit_flag, &key_flag, &to_flag, &flag_json),
    .uses_server = true,
    .run = run,
};
