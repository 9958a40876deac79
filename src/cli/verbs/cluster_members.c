/* cluster_members.c: the verbs that list a cluster's nodes, and take one out. */
#include "cli/admin.h"
#include "cli/help.h"
#include "cli/print.h"
#include "cli/prompt.h"
#include "cli/verbs/verbs.h"

#define MEMBER_OPERAND                                                                             \
    {                                                                                              \
        .name = "MEMBER", .suggest = suggest_members                                               \
    }

static const struct flag detail_flag = {
    .name = "detail",
    .help = "Also ask each node what it holds for others, and has set aside",
};
static const struct flag dry_run_flag = {
    .name = "dry-run",
    .help = "Say what would happen, and change nothing",
};
static const struct flag cancel_flag = {
    .name = "cancel",
    .help = "Stop draining it; partitions that have moved stay moved",
};

/* Sends `method` to a route of the member's. The answer, which may be empty, is a new reference. */
static json_t *ask_about(struct call *call, const char *member, const char *method,
                         const char *route, struct error *error)
{
    g_autofree char *escaped = g_uri_escape_string(member, NULL, false);
    g_autofree char *path = g_strconcat(ADMIN_MEMBERS_PATH "/", escaped, "/", route, NULL);
    struct slice answer;
    if (client_send(call->client, (struct request){.method = method, .path = path}, &answer, error))
        return answer.size > 0 ? client_parse_object(answer, error) : json_object();
    if (error->code == ERROR_NOT_FOUND) {
        error_set(error, ERROR_NOT_FOUND, "there is no member \"%s\"", member);
        client_advise(call->client, error, "To list them", "cluster", WORDS("members"));
    }
    return NULL;
}

static void print_reasons(const json_t *reasons)
{
    size_t index = 0;
    const json_t *reason = NULL;
    json_array_foreach (reasons, index, reason)
        print_line("  %s: %s", admin_text(reason, "code"), admin_text(reason, "message"));
}

/* Members */

static const char *role_of(const json_t *member)
{
    if (admin_is_on(member, "leader"))
        return "leader";
    return admin_is_on(member, "voter") ? "voter" : "standby";
}

static void add_member(struct table *table, const json_t *member)
{
    g_autofree char *status = g_strconcat(
        admin_text(member, "status"), admin_is_on(member, "draining") ? ", draining" : "", NULL);
    uint64_t silence_s = admin_number(member, "heartbeat_age_seconds");
    TABLE_ADD_ROW(table, admin_text(member, "id"), admin_text(member, "addr"), status,
                  role_of(member), admin_count(member, "owned_partitions").text,
                  admin_count(member, "inbound_moves").text,
                  admin_count(member, "outbound_moves").text,
                  silence_s > 0 ? format_age(silence_s * SECOND_MS).text : "");
}

static void print_set_aside(const json_t *member)
{
    const json_t *copies = json_object_get(
        json_object_get(json_object_get(member, "node_status"), "quarantine"), "list");
    if (json_array_size(copies) > 0)
        print_line("\"%s\" has set aside:", admin_text(member, "id"));
    size_t index = 0;
    const json_t *copy = NULL;
    json_array_foreach (copies, index, copy)
        print_line("  partition %s of %s, %s, in %s", admin_digits(copy, "partition").text,
                   admin_text(copy, "topic"), format_size(admin_number(copy, "bytes")).text,
                   admin_text(copy, "dir"));
}

static void print_details(const json_t *members)
{
    struct table *table = table_create("<>>><");
    TABLE_ADD_ROW(table, "MEMBER", "PRODUCES", "IN OUTBOXES", "SET ASIDE", "PROBLEM");
    size_t index = 0;
    const json_t *member = NULL;
    json_array_foreach (members, index, member) {
        const json_t *status = json_object_get(member, "node_status");
        if (status == NULL)
            TABLE_ADD_ROW(table, admin_text(member, "id"), "?", "?", "?",
                          admin_text(member, "status_error"));
        else
            TABLE_ADD_ROW(table, admin_text(member, "id"),
                          admin_count(status, "produce_in_flight").text,
                          admin_count(status, "dispatch_backlog").text,
                          admin_count(json_object_get(status, "quarantine"), "copies").text, "");
    }
    table_print(table);
    json_array_foreach (members, index, member)
        print_set_aside(member);
}

static void print_members(const json_t *members)
{
    struct table *table = table_create("<<<<>>><");
    TABLE_ADD_ROW(table, "MEMBER", "ADDRESS", "STATUS", "ROLE", "PARTITIONS", "MOVING IN",
                  "MOVING OUT", "SILENT FOR");
    size_t index = 0;
    const json_t *member = NULL;
    json_array_foreach (members, index, member)
        add_member(table, member);
    table_print(table);
    json_array_foreach (members, index, member) {
        const json_t *reasons = json_object_get(member, "decommission_blocked");
        if (reasons != NULL)
            print_line("The decommission of \"%s\" is held up:", admin_text(member, "id"));
        print_reasons(reasons);
    }
}

static bool forget(struct call *call, struct error *error)
{
    const char *member = call_operand(call, 1);
    if (member == NULL) {
        error_set(error, ERROR_INVALID, "MEMBER is missing");
        return help_advise_usage(call->verb, error);
    }
    json_auto_t *answer = ask_about(call, member, "POST", "forget", error);
    if (answer != NULL && call_has(call, &flag_json))
        print_json(answer);
    else if (answer != NULL)
        print_line("Forgot \"%s\".", member);
    return answer != NULL;
}

static bool run_members(struct call *call, struct error *error)
{
    if (call_operand(call, 0) != NULL)
        return forget(call, error);
    bool with_detail = call_has(call, &detail_flag);
    struct request request = {.path = with_detail ? ADMIN_MEMBERS_PATH "?detail=true"
                                                  : ADMIN_MEMBERS_PATH};
    json_auto_t *members = admin_fetch_list(call->client, request, "members", error);
    if (members == NULL)
        return false;
    admin_print_list(call, members, print_members, "There are no members.");
    if (with_detail && !call_has(call, &flag_json)) {
        putchar('\n');
        print_details(members);
    }
    return true;
}

const struct verb verb_cluster_members = {
    .group = "cluster",
    .name = "members",
    .summary = "List the nodes, as the one that is asked sees them",
    .details = "With forget, drop a server that still counts in the consensus but is no member.",
    .examples = "dray cluster members --detail\n"
                "dray cluster members forget dray-4",
    .operands = {{.name = "ACTION", .optional = true, .choices = CHOICES("forget")},
                 {.name = "MEMBER", .optional = true}},
    .flags = FLAGS(&detail_flag, &flag_json),
    .uses_server = true,
    .run = run_members,
};

/* Decommission */

static void print_forecast(const json_t *forecast)
{
    const char *member = admin_text(forecast, "member");
    if (admin_is_on(forecast, "would_decommission"))
        print_line("\"%s\" can be decommissioned; %s would move.", member,
                   format_quantity(admin_number(forecast, "owned_partitions"), "partition").text);
    else
        print_line("\"%s\" cannot be decommissioned:", member);
    print_reasons(json_object_get(forecast, "reasons"));
}

static bool run_decommission(struct call *call, struct error *error)
{
    const char *member = call_operand(call, 0);
    bool is_dry_run = call_has(call, &dry_run_flag);
    bool cancels = call_has(call, &cancel_flag);
    if (!call_forbid_together(call, &dry_run_flag, &cancel_flag, error))
        return false;
    json_auto_t *answer =
        ask_about(call, member, cancels ? "DELETE" : "POST",
                  is_dry_run ? "decommission?dry_run=true" : "decommission", error);
    if (answer == NULL)
        return false;
    if (!is_dry_run)
        json_object_update_new(answer,
                               json_pack("{ss sb}", "member", member, "draining", !cancels));
    if (call_has(call, &flag_json)) {
        print_json(answer);
    } else if (is_dry_run) {
        print_forecast(answer);
    } else if (cancels) {
        print_line("\"%s\" is not draining.", member);
    } else {
        g_autofree char *command = client_command(call->client, "cluster", WORDS("members"));
        print_line("\"%s\" is draining, and stops once it has left. To watch: %s", member, command);
    }
    return true;
}

const struct verb verb_cluster_decommission = {
    .group = "cluster",
    .name = "decommission",
    .summary = "Move a node's partitions to the others, and remove it",
    .details = "The node refuses produces from now on. Nothing is lost.",
    .examples = "dray cluster decommission dray-3 --dry-run\n"
                "dray cluster decommission dray-3",
    .operands = {MEMBER_OPERAND},
    .flags = FLAGS(&dry_run_flag, &cancel_flag, &flag_json),
    .uses_server = true,
    .run = run_decommission,
};

/* Abandon */

static void print_losses(const json_t *losses)
{
    if (json_array_size(losses) == 0)
        return;
    struct table *table = table_create("<><");
    TABLE_ADD_ROW(table, "TOPIC", "PARTITION", "COPY IN");
    size_t index = 0;
    const json_t *loss = NULL;
    json_array_foreach (losses, index, loss) {
        const char *replica = admin_text(loss, "replica");
        TABLE_ADD_ROW(table, admin_text(loss, "topic"), admin_digits(loss, "partition").text,
                      replica[0] != '\0' ? replica : "none");
    }
    table_print(table);
}

static struct formatted count_losses(const json_t *answer)
{
    return format_quantity(json_array_size(json_object_get(answer, "partitions")), "partition");
}

static bool confirm_abandon(struct call *call, const char *member, struct error *error)
{
    json_auto_t *forecast = ask_about(call, member, "POST", "abandon?dry_run=true", error);
    if (forecast == NULL)
        return false;
    if (!admin_is_on(forecast, "would_abandon"))
        return error_set(
            error, ERROR_CONFLICT, "%s",
            admin_text(json_array_get(json_object_get(forecast, "reasons"), 0), "message"));
    g_autofree char *question =
        g_strdup_printf("Abandon \"%s\" at %s, and lose the messages of %s for good?", member,
                        call->endpoint.server, count_losses(forecast).text);
    return prompt_confirm(question, error);
}

static bool run_abandon(struct call *call, struct error *error)
{
    const char *member = call_operand(call, 0);
    bool is_dry_run = call_has(call, &dry_run_flag);
    if (!is_dry_run && !call_has(call, &flag_force) && !confirm_abandon(call, member, error))
        return false;
    json_auto_t *answer =
        ask_about(call, member, "POST", is_dry_run ? "abandon?dry_run=true" : "abandon", error);
    if (answer == NULL)
        return false;
    if (call_has(call, &flag_json)) {
        print_json(answer);
        return true;
    }
    if (is_dry_run)
        print_line("Without \"%s\", %s would restart empty.", member, count_losses(answer).text);
    else
        print_line("Abandoned \"%s\"; %s restarted empty.", member, count_losses(answer).text);
    print_losses(json_object_get(answer, "partitions"));
    if (is_dry_run && !admin_is_on(answer, "would_abandon"))
        print_line("It cannot be abandoned now:");
    print_reasons(json_object_get(answer, "reasons"));
    return true;
}

const struct verb verb_cluster_abandon = {
    .group = "cluster",
    .name = "abandon",
    .summary = "Remove a dead node whose disk is lost, and give up its messages",
    .details = "Its partitions restart empty on the others. It can never come back as itself.",
    .examples = "dray cluster abandon dray-2 --dry-run\n"
                "dray cluster abandon dray-2",
    .operands = {MEMBER_OPERAND},
    .flags = FLAGS(&dry_run_flag, &flag_force, &flag_json),
    .uses_server = true,
    .run = run_abandon,
};
