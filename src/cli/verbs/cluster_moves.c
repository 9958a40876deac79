/* cluster_moves.c: listing, starting and aborting the moves of partitions. */
#include "base/decimal.h"
#include "cli/admin.h"
#include "cli/help.h"
#include "cli/print.h"
#include "cli/verbs/verbs.h"

#include <inttypes.h>

#define MOVES_PATH "/v1/cluster/moves"

static const struct flag detail_flag = {
    .name = "detail",
    .help = "Also ask each target how far it has got",
};
static const struct flag to_flag = {
    .name = "to",
    .kind = FLAG_TEXT,
    .placeholder = "MEMBER",
    .help = "With start, where the partition goes",
    .refuses_empty = true,
    .suggest = suggest_members,
};
static const struct flag target_flag = {
    .name = "target",
    .kind = FLAG_TEXT,
    .placeholder = "MEMBER",
    .help = "With abort, do so only if the partition is going there",
    .refuses_empty = true,
    .suggest = suggest_members,
};

/* Listing */

/* The caller frees it. */
static char *end_of(const json_t *move, const char *field, const char *status_field)
{
    const char *status = admin_text(move, status_field);
    return g_str_equal(status, "alive")
               ? g_strdup(admin_text(move, field))
               : g_strdup_printf("%s (%s)", admin_text(move, field), status);
}

static const char *problem_of(const json_t *move)
{
    const json_t *worker = json_object_get(move, "worker");
    const char *problems[] = {admin_text(move, "blocked"), admin_text(worker, "blocked"),
                              admin_text(worker, "last_error"), admin_text(move, "worker_error")};
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        if (problems[i][0] != '\0')
            return problems[i];
    }
    return "";
}

static void print_table(const json_t *moves, bool with_detail)
{
    struct table *table = table_create(with_detail ? "<><<<><" : "<><<<");
    if (with_detail)
        TABLE_ADD_ROW(table, "TOPIC", "PARTITION", "FROM", "TO", "PHASE", "COPIED", "PROBLEM");
    else
        TABLE_ADD_ROW(table, "TOPIC", "PARTITION", "FROM", "TO", "PROBLEM");
    size_t index = 0;
    const json_t *move = NULL;
    json_array_foreach (moves, index, move) {
        const json_t *worker = json_object_get(move, "worker");
        const char *topic = admin_text(move, "topic");
        struct formatted partition = admin_digits(move, "partition");
        g_autofree char *from = end_of(move, "from", "from_status");
        g_autofree char *to = end_of(move, "to", "to_status");
        if (with_detail)
            TABLE_ADD_ROW(table, topic, partition.text, from, to, admin_text(worker, "phase"),
                          worker != NULL ? format_size(admin_number(worker, "copied_bytes")).text
                                         : "",
                          problem_of(move));
        else
            TABLE_ADD_ROW(table, topic, partition.text, from, to, problem_of(move));
    }
    table_print(table);
}

static void print_briefly(const json_t *moves)
{
    print_table(moves, false);
}

static void print_in_detail(const json_t *moves)
{
    print_table(moves, true);
}

static bool list(struct call *call, struct error *error)
{
    bool with_detail = call_has(call, &detail_flag);
    struct request request = {.path = with_detail ? MOVES_PATH "?detail=true" : MOVES_PATH};
    json_auto_t *moves = admin_fetch_list(call->client, request, "moves", error);
    if (moves != NULL)
        admin_print_list(call, moves, with_detail ? print_in_detail : print_briefly,
                         "No partition is moving.");
    return moves != NULL;
}

/* Starting and aborting */

static json_t *start(struct call *call, const char *topic, uint64_t partition, struct error *error)
{
    json_auto_t *body = json_pack("{sI}", "partition", (json_int_t)partition);
    admin_set_name(body, "topic", topic);
    admin_set_name(body, "to", call_text(call, &to_flag));
    return client_exchange(call->client, (struct request){.method = "POST", .path = MOVES_PATH},
                           body, error);
}

static json_t *abort_move(struct call *call, const char *topic, uint64_t partition,
                          struct error *error)
{
    const char *target = call_text(call, &target_flag);
    g_autofree char *escaped_topic = g_uri_escape_string(topic, NULL, false);
    g_autofree char *escaped_target =
        g_uri_escape_string(target != NULL ? target : "", NULL, false);
    g_autofree char *path =
        g_strdup_printf(MOVES_PATH "/%s/%" PRIu64 "/abort%s%s", escaped_topic, partition,
                        target != NULL ? "?target=" : "", escaped_target);
    return client_exchange(call->client, (struct request){.method = "POST", .path = path}, NULL,
                           error);
}

static bool check_usage(const struct call *call, const char *action, uint64_t *partition,
                        struct error *error)
{
    bool starts = g_strcmp0(action, "start") == 0;
    if (call_has(call, &to_flag) != starts)
        return error_set(error, ERROR_INVALID, "%s",
                         starts ? "--to is missing" : "--to goes only with start");
    if (call_has(call, &target_flag) && g_strcmp0(action, "abort") != 0)
        return error_set(error, ERROR_INVALID, "--target goes only with abort");
    if (action == NULL)
        return true;
    const char *number = call_operand(call, 2);
    if (number == NULL)
        return error_set(error, ERROR_INVALID, "%s needs a TOPIC and a PARTITION", action);
    return decimal_parse(slice_of_string(number), partition) ||
           error_set(error, ERROR_INVALID, "PARTITION must be a whole number");
}

static bool run(struct call *call, struct error *error)
{
    const char *action = call_operand(call, 0);
    uint64_t partition = 0;
    if (!check_usage(call, action, &partition, error))
        return help_advise_usage(call->verb, error);
    if (action == NULL)
        return list(call, error);

    bool starts = g_str_equal(action, "start");
    const char *topic = call_operand(call, 1);
    json_auto_t *answer = (starts ? start : abort_move)(call, topic, partition, error);
    if (answer == NULL)
        return admin_blame_topic(call->client, topic, error);
    const json_t *move = json_object_get(answer, "move");
    if (call_has(call, &flag_json))
        print_json(answer);
    else if (starts)
        print_line("Partition %" PRIu64 " of \"%s\" is moving from \"%s\" to \"%s\".", partition,
                   topic, admin_text(move, "from"), admin_text(move, "to"));
    else
        print_line("Partition %" PRIu64 " of \"%s\" stays on \"%s\".", partition, topic,
                   admin_text(move, "from"));
    return true;
}

const struct verb verb_cluster_moves = {
    .group = "cluster",
    .name = "moves",
    .summary = "List the partitions that are moving, or start or abort a move",
    .examples = "dray cluster moves --detail\n"
                "dray cluster moves start orders 2 --to dray-1\n"
                "dray cluster moves abort orders 2",
    .operands = {{.name = "ACTION", .optional = true, .choices = CHOICES("start", "abort")},
                 {.name = "TOPIC", .optional = true, .suggest = suggest_topics},
                 {.name = "PARTITION", .optional = true}},
    .flags = FLAGS(&detail_flag, &to_flag, &target_flag, &flag_json),
    .uses_server = true,
    .run = run,
};
