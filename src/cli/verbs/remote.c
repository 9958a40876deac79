/* remote.c: the verbs that manage other clusters and the logins to them. */
#include "cli/admin.h"
#include "cli/failure.h"
#include "cli/input.h"
#include "cli/print.h"
#include "cli/prompt.h"
#include "cli/verbs/remote_child.h"
#include "cli/verbs/verbs.h"

#include <unistd.h>

#define REMOTES_PATH "/v1/remotes"

static const struct flag url_flag = {
    .name = "url",
    .kind = FLAG_TEXT,
    .placeholder = "URL",
    .help = "The other cluster, as https://host[:port][/path]",
    .refuses_empty = true,
    .field = "url",
};
static const struct flag username_flag = {
    .name = "username",
    .kind = FLAG_TEXT,
    .placeholder = "NAME",
    .help = "A user there who may produce, and is no admin",
    .refuses_empty = true,
    .field = "username",
};
static const struct flag password_stdin_flag = {
    .name = "remote-password-stdin",
    .help = "Read that user's password from standard input, after any --password-stdin",
};
static const struct flag ca_file_flag = {
    .name = "ca-file",
    .kind = FLAG_PATH,
    .placeholder = "FILE",
    .help = "Trust these PEM certificates in place of the system's",
};
static const struct flag no_ca_flag = {.name = "no-ca", .help = "Trust the system's again"};

#define DURATION_LIMIT(flag_name, field_name, text)                                                \
    {                                                                                              \
        .name = (flag_name), .kind = FLAG_DURATION, .placeholder = "DURATION", .help = (text),     \
        .field = (field_name)                                                                      \
    }

static const struct flag limit_flags[] = {
    {.name = "max-in-flight",
     .kind = FLAG_NUMBER,
     .placeholder = "N",
     .help = "Requests that each node may have out",
     .field = "max_in_flight"},
    DURATION_LIMIT("request-timeout", "request_timeout_ms", "How long a batch may take"),
    DURATION_LIMIT("idle-conn-timeout", "idle_conn_timeout_ms",
                   "Do not reuse a connection that has been idle this long"),
    DURATION_LIMIT("conn-max-age", "conn_max_age_ms", "Do not reuse one that is this old"),
    DURATION_LIMIT("check-interval", "check_interval_ms", "How often a link checks its target"),
    {.name = "compression",
     .kind = FLAG_CHOICE,
     .placeholder = "KIND",
     .help = "How batches are compressed",
     .choices = CHOICES("none", "zstd"),
     .field = "compression"},
};

#define SETTING_FLAGS                                                                              \
    &url_flag, &username_flag, &password_stdin_flag, &ca_file_flag, &limit_flags[0],               \
        &limit_flags[1], &limit_flags[2], &limit_flags[3], &limit_flags[4], &limit_flags[5],       \
        &flag_json

/* The caller frees it. */
static char *path_of(const struct call *call, const char *rest)
{
    g_autofree char *name = g_uri_escape_string(call_operand(call, 0), NULL, false);
    return g_strconcat(REMOTES_PATH "/", name, rest, NULL);
}

/* Add and set */

static bool add_ca(const struct call *call, json_t *body, struct error *error)
{
    if (call_has(call, &no_ca_flag))
        json_object_set_new(body, "ca_pem", json_string(""));
    if (!call_has(call, &ca_file_flag))
        return true;
    struct buffer pem = {0};
    bool is_read =
        input_read_file(call, call_text(call, &ca_file_flag), "certificates", &pem, error) &&
        ((pem.size > 0 &&
          json_object_set_new(body, "ca_pem", json_stringn(pem.data, pem.size)) == 0) ||
         error_set(error, ERROR_INVALID, "--ca-file must hold certificates as PEM text in UTF-8"));
    buffer_free(&pem);
    return is_read;
}

/* The password is bound to where it is sent, so a change to that needs it too. */
static bool add_password(const struct call *call, json_t *body, struct error *error)
{
    if (!call_has(call, &password_stdin_flag) && json_object_size(body) == 0)
        return true;
    if (!call_has(call, &password_stdin_flag) && !isatty(STDIN_FILENO))
        return error_set(error, ERROR_INVALID,
                         "there is no terminal on which to ask for the remote's password: add "
                         "--remote-password-stdin");
    g_autofree char *password = prompt_password("Password on the remote: ", error);
    return password != NULL &&
           (json_object_set_new(body, "password", json_string(password)) == 0 ||
            error_set(error, ERROR_INVALID, "the remote's password must be UTF-8"));
}

/* NULL on failure. */
static json_t *read_settings(const struct call *call, struct error *error)
{
    json_auto_t *body = admin_body_of_flags(call);
    json_auto_t *limits = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(limit_flags); i++) {
        json_object_set(limits, limit_flags[i].field, json_object_get(body, limit_flags[i].field));
        json_object_del(body, limit_flags[i].field);
    }
    if (!call_forbid_together(call, &ca_file_flag, &no_ca_flag, error) ||
        !add_ca(call, body, error) || !add_password(call, body, error))
        return NULL;
    if (json_object_size(limits) > 0)
        json_object_set(body, "limits", limits);
    return json_incref(body);
}

static bool put(const struct call *call, struct request request, const json_t *body,
                const char *deed, struct error *error)
{
    json_auto_t *remote = client_exchange(call->client, request, body, error);
    if (remote == NULL)
        return admin_blame_flag(call, error);
    if (call_has(call, &flag_json))
        print_json(remote);
    else
        print_line("%s remote \"%s\", at %s.", deed, admin_text(remote, "name"),
                   admin_text(remote, "url"));
    return true;
}

static bool run_add(struct call *call, struct error *error)
{
    if (!call_has(call, &url_flag) || !call_has(call, &username_flag))
        return error_set(error, ERROR_INVALID, "a remote needs --url and --username");
    json_auto_t *body = read_settings(call, error);
    if (body == NULL)
        return false;
    admin_set_name(body, "name", call_operand(call, 0));
    return put(call, (struct request){.method = "POST", .path = REMOTES_PATH}, body, "Added",
               error);
}

const struct verb verb_remote_add = {
    .group = "remote",
    .name = "add",
    .alias = "create",
    .summary = "Save another cluster, and a login to it",
    .details = "On a terminal, it asks for the password. To copy a topic there: dray topic attach",
    .examples = "dray remote add west --url https://dray.west.example --username copier",
    .operands = {{.name = "REMOTE"}},
    .flags = FLAGS(SETTING_FLAGS),
    .uses_server = true,
    .run = run_add,
};

static bool run_set(struct call *call, struct error *error)
{
    json_auto_t *body = read_settings(call, error);
    g_autofree char *path = path_of(call, "");
    return body != NULL && admin_check_change(call, body, error) &&
           put(call, (struct request){.method = "PATCH", .path = path}, body, "Changed", error);
}

const struct verb verb_remote_set = {
    .group = "remote",
    .name = "set",
    .alias = "edit",
    .summary = "Change a remote's password, address or limits",
    .details = "A new URL, user or CA needs the password again. Stalled links retry at once.",
    .examples = "dray remote set west --remote-password-stdin < password.txt\n"
                "dray remote set west --compression zstd --max-in-flight 32",
    .operands = {{.name = "REMOTE"}},
    .flags = FLAGS(&no_ca_flag, SETTING_FLAGS),
    .uses_server = true,
    .run = run_set,
};

/* List and remove */

static const struct flag no_nodes_flag = {
    .name = "no-nodes",
    .help = "Do not ask each node how it stands",
};

/* With commas between. The caller frees it. */
static char *join_texts(const json_t *texts)
{
    GString *joined = g_string_new("");
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        g_string_append_printf(joined, "%s%s", i > 0 ? ", " : "", text != NULL ? text : "");
    }
    return g_string_free(joined, false);
}

static char *nodes_of(const json_t *remote)
{
    const json_t *nodes = json_object_get(remote, "nodes");
    json_auto_t *unready = json_array();
    size_t index = 0;
    const json_t *node = NULL;
    json_array_foreach (nodes, index, node) {
        if (!g_str_equal(admin_text(node, "state"), "ready"))
            json_array_append_new(unready, json_sprintf("%s: %s", admin_text(node, "node"),
                                                        admin_text(node, "state")));
    }
    return nodes != NULL && json_array_size(unready) == 0 ? g_strdup("ready") : join_texts(unready);
}

static void print_remotes(const json_t *remotes)
{
    struct table *table = table_create("<<<<<<");
    TABLE_ADD_ROW(table, "REMOTE", "URL", "USER", "PASSWORD SET", "NODES", "LINKS");
    size_t index = 0;
    const json_t *remote = NULL;
    json_array_foreach (remotes, index, remote) {
        g_autofree char *nodes = nodes_of(remote);
        g_autofree char *links = join_texts(json_object_get(remote, "links"));
        TABLE_ADD_ROW(table, admin_text(remote, "name"), admin_text(remote, "url"),
                      admin_text(remote, "username"),
                      admin_text(json_object_get(remote, "password"), "set_at"), nodes, links);
    }
    table_print(table);
}

static bool run_ls(struct call *call, struct error *error)
{
    struct request request = {.path = call_has(call, &no_nodes_flag) ? REMOTES_PATH "?nodes=false"
                                                                     : REMOTES_PATH};
    json_auto_t *remotes = admin_fetch_list(call->client, request, "remotes", error);
    if (remotes == NULL)
        return false;
    admin_print_list(call, remotes, print_remotes,
                     "There are no remotes. To add one: dray remote add REMOTE");
    return true;
}

const struct verb verb_remote_ls = {
    .group = "remote",
    .name = "ls",
    .alias = "list",
    .summary = "List the remotes, and the links that use each",
    .examples = "dray remote ls",
    .flags = FLAGS(&no_nodes_flag, &flag_json),
    .uses_server = true,
    .run = run_ls,
};

static const struct flag force_flag = {
    .name = "force",
    .help = "Even if links use it; they stall until it is added again",
};

static bool run_rm(struct call *call, struct error *error)
{
    g_autofree char *path = path_of(call, call_has(call, &force_flag) ? "?force=true" : "");
    if (!client_send(call->client, (struct request){.method = "DELETE", .path = path}, NULL, error))
        return error->code == ERROR_CONFLICT && failure_advise(error, "For that, add --force.");
    print_line("Deleted remote \"%s\".", call_operand(call, 0));
    return true;
}

const struct verb verb_remote_rm = {
    .group = "remote",
    .name = "rm",
    .alias = "delete",
    .summary = "Delete a remote",
    .examples = "dray remote rm west",
    .operands = {{.name = "REMOTE"}},
    .flags = FLAGS(&force_flag),
    .uses_server = true,
    .run = run_rm,
};

/* Test and reencrypt */

static const struct flag topic_flag = {
    .name = "topic",
    .kind = FLAG_TEXT,
    .placeholder = "TOPIC",
    .help = "The topic on the remote",
    .required = true,
    .field = "topic",
};
static const struct flag source_flag = {
    .name = "source",
    .kind = FLAG_TEXT,
    .placeholder = "TOPIC",
    .help = "A topic here, to compare it with",
    .suggest = suggest_topics,
    .field = "source",
};

static bool run_test(struct call *call, struct error *error)
{
    json_auto_t *body = admin_body_of_flags(call);
    g_autofree char *path = path_of(call, "/test");
    json_auto_t *report = remote_child_exchange_in_turn(
        call, (struct request){.method = "POST", .path = path}, body, error);
    if (report == NULL)
        return false;
    if (call_has(call, &flag_json))
        print_json(report);
    else
        remote_child_print_checks(report);
    if (g_str_equal(admin_text(report, "result"), "pass"))
        return true;
    g_autofree char *class = print_escape(slice_of_string(admin_text(report, "class")));
    g_autofree char *advice = print_escape(slice_of_string(admin_text(report, "advice")));
    return error_set(error, ERROR_REMOTE_FAILED, "%s: %s", class, advice);
}

const struct verb verb_remote_test = {
    .group = "remote",
    .name = "test",
    .summary = "Check that a topic on a remote can be copied to",
    .details = "It stores nothing there.",
    .examples = "dray remote test west --topic orders --source orders",
    .operands = {{.name = "REMOTE"}},
    .flags = FLAGS(&topic_flag, &source_flag, &flag_json),
    .uses_server = true,
    .run = run_test,
};

static bool run_reencrypt(struct call *call, struct error *error)
{
    struct request request = {.method = "POST", .path = "/v1/cluster/reencrypt-remotes"};
    json_auto_t *report = client_exchange(call->client, request, NULL, error);
    if (report == NULL)
        return false;
    if (call_has(call, &flag_json))
        print_json(report);
    else
        print_line(
            "Sealed %s with the present secret; %zu already had it.",
            format_quantity(json_array_size(json_object_get(report, "reencrypted")), "password")
                .text,
            json_array_size(json_object_get(report, "already_current")));
    g_autofree char *names = join_texts(json_object_get(report, "failed"));
    g_autofree char *failed = print_escape(slice_of_string(names));
    return failed[0] == '\0' ||
           error_set(error, ERROR_CONFLICT,
                     "could not seal the password of %s: try again, or set it anew with dray "
                     "remote set",
                     failed);
}

const struct verb verb_remote_reencrypt = {
    .group = "remote",
    .name = "reencrypt",
    .summary = "Seal the remotes' passwords with a new cluster secret",
    .details = "Run it while the nodes have both the new secret and the previous one.",
    .examples = "dray remote reencrypt",
    .flags = FLAGS(&flag_json),
    .uses_server = true,
    .run = run_reencrypt,
};
