/* server.c: running a broker, and looking at one as a whole. */
#include "server/server.h"
#include "cli/admin.h"
#include "cli/failure.h"
#include "cli/format.h"
#include "cli/print.h"
#include "cli/prompt.h"
#include "cli/table.h"
#include "cli/verbs/verbs.h"
#include "server/root_password.h"

#include <unistd.h>

#define SETTINGS_DETAILS                                                                           \
    "Each flag is also a DRAY_* variable and a key in the --config file. A flag\n"                 \
    "beats a variable, which beats the file."

static struct settings *load_settings(const struct call *call, struct error *error)
{
    struct settings *settings = settings_load(call->operands, environ, error);
    if (settings == NULL)
        error->code = ERROR_INVALID;
    return settings;
}

static bool run_serve(struct call *call, struct error *error)
{
    struct settings *settings = load_settings(call, error);
    if (settings == NULL)
        return false;
    enum server_exit outcome = server_run(settings);
    settings_free(settings);
    /* The log has the reason, and nothing may follow it there: it could be JSON. */
    *error = (struct error){.code = outcome == SERVER_MISCONFIGURED ? ERROR_INVALID : ERROR_IO};
    return outcome == SERVER_STOPPED;
}

const struct verb verb_serve = {
    .name = "serve",
    .summary = "Run a broker until Ctrl-C or SIGTERM",
    .details = SETTINGS_DETAILS " To see them all: dray config",
    .examples = "dray serve --dev\n"
                "dray serve --dev --port 8000 --data-dir ./queue\n"
                "dray serve --addr 0.0.0.0 --tls-cert node.pem --tls-key node.key",
    .takes_settings = true,
    .run = run_serve,
};

const struct verb verb_server_start = {
    .group = "server",
    .name = "start",
    .summary = "The same as serve",
    .examples = "dray server start --dev",
    .takes_settings = true,
    .run = run_serve,
};

static const struct flag flag_data_dir = {
    .name = "data-dir",
    .kind = FLAG_PATH,
    .placeholder = "PATH",
    .help = "The node's data folder, if not the one that serve would use",
    .refuses_empty = true,
};

static char *find_data_dir(const struct call *call, struct error *error)
{
    if (call_has(call, &flag_data_dir))
        return g_strdup(call_text(call, &flag_data_dir));
    struct settings *settings = load_settings(call, error);
    char *folder = settings != NULL ? g_strdup(settings_data_dir(settings)) : NULL;
    settings_free(settings);
    return folder;
}

static bool run_reset_password(struct call *call, struct error *error)
{
    if (call_has(call, &flag_user) || call_has(call, &flag_password) ||
        call_has(call, &flag_server))
        return error_set(error, ERROR_INVALID,
                         "this resets admin alone, through the data folder: use --data-dir, and "
                         "--password-stdin to choose the password");
    g_autofree char *folder = find_data_dir(call, error);
    if (folder == NULL)
        return false;
    bool is_chosen = call_has(call, &flag_password_stdin);
    g_autofree char *password =
        is_chosen ? prompt_new_password(error) : root_password_generate(error);
    if (password == NULL || !root_password_request_reset(folder, password, error))
        return false;
    if (!is_chosen)
        print_line("%s", password);
    print_note("The new password of admin takes effect when the node next starts or gets SIGHUP.");
    return true;
}

const struct verb verb_server_reset_password = {
    .group = "server",
    .name = "reset-password",
    .summary = "Give admin a new password, through the data folder",
    .details = "Without --password-stdin, it makes one up and prints it. It takes effect when\n"
               "the node next starts or gets SIGHUP.",
    .examples = "dray server reset-password --data-dir /var/lib/dray",
    .flags = FLAGS(&flag_data_dir, &flag_password_stdin),
    .run = run_reset_password,
};

static json_t *list_settings(const struct settings *settings)
{
    json_t *list = json_array();
    for (size_t i = 0; i < settings_count(); i++) {
        const struct setting *setting = settings_describe(i);
        g_autofree char *shown = settings_show(settings, i);
        g_autofree char *value = g_utf8_make_valid(shown, -1);
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:s, s:s, s:s}", "key", setting->key, "value", value,
                            "source", setting_source_name(settings_source(settings, i)), "flag",
                            setting->flag, "variable", setting->variable));
    }
    return list;
}

/* Removes --json, which is no setting, from the words. Returns whether it was there. */
static bool take_json_flag(GStrv words)
{
    size_t kept = 0;
    size_t count = g_strv_length(words);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *word = g_steal_pointer(&words[i]);
        if (!g_str_equal(word, "--json"))
            words[kept++] = g_steal_pointer(&word);
    }
    return kept < count;
}

static bool run_config(struct call *call, struct error *error)
{
    bool as_json = take_json_flag(call->operands);
    struct settings *settings = load_settings(call, error);
    if (settings == NULL)
        return false;
    json_auto_t *list = list_settings(settings);
    settings_free(settings);
    if (as_json) {
        print_json(list);
        return true;
    }
    struct table *table = table_create("<<<<");
    TABLE_ADD_ROW(table, "SETTING", "VALUE", "SOURCE", "VARIABLE");
    size_t index = 0;
    const json_t *row = NULL;
    json_array_foreach (list, index, row)
        TABLE_ADD_ROW(table, admin_text(row, "key"), admin_text(row, "value"),
                      admin_text(row, "source"), admin_text(row, "variable"));
    table_print(table);
    return true;
}

const struct verb verb_config = {
    .name = "config",
    .summary = "Show the settings that serve would use, and their sources",
    .details = SETTINGS_DETAILS,
    .examples = "dray config\n"
                "dray config --config dray.json --json",
    .flags = FLAGS(&flag_json),
    .takes_settings = true,
    .run = run_config,
};

static json_t *usage_as_json(const char *topic, struct topic_usage usage)
{
    return json_pack("{s:s, s:I, s:I, s:I, s:I, s:I, s:I}", "name", topic, "messages",
                     (json_int_t)usage.messages, "ready", (json_int_t)usage.ready, "leased",
                     (json_int_t)usage.leased, "delayed", (json_int_t)usage.delayed, "blocked",
                     (json_int_t)usage.blocked, "size_bytes", (json_int_t)usage.size_bytes);
}

static void add_usage_row(struct table *table, const char *name, struct topic_usage usage)
{
    TABLE_ADD_ROW(table, name, format_count(usage.ready).text, format_count(usage.leased).text,
                  format_count(usage.delayed).text, format_count(usage.blocked).text,
                  format_count(usage.messages).text, format_size(usage.size_bytes).text);
}

static void print_report(const json_t *described)
{
    struct table *table = table_create("<>>>>>>");
    TABLE_ADD_ROW(table, "TOPIC", "READY", "LEASED", "DELAYED", "BLOCKED", "STORED", "SIZE");
    struct topic_usage total = {0};
    size_t index = 0;
    const json_t *details = NULL;
    json_array_foreach (described, index, details) {
        struct topic_usage usage = admin_topic_usage(details);
        add_usage_row(table, admin_text(details, "name"), usage);
        total.ready += usage.ready;
        total.leased += usage.leased;
        total.delayed += usage.delayed;
        total.blocked += usage.blocked;
        total.messages += usage.messages;
        total.size_bytes += usage.size_bytes;
    }
    add_usage_row(table, format_quantity(json_array_size(described), "topic").text, total);
    table_print(table);
}

static bool run_report(struct call *call, struct error *error)
{
    json_auto_t *topics = admin_list_topics(call->client, false, error);
    if (topics == NULL)
        return false;
    json_auto_t *described = json_array();
    json_auto_t *report = json_array();
    size_t index = 0;
    const json_t *topic = NULL;
    json_array_foreach (topics, index, topic) {
        const char *name = admin_text(topic, "name");
        json_t *details = admin_describe_topic(call->client, name, error);
        if (details == NULL && error->code == ERROR_TOPIC_NOT_FOUND)
            continue; /* deleted since the listing */
        if (details == NULL)
            return false;
        json_array_append_new(report, usage_as_json(name, admin_topic_usage(details)));
        json_array_append_new(described, details);
    }
    if (call_has(call, &flag_json))
        print_json(report);
    else
        print_report(described);
    return true;
}

const struct verb verb_server_report = {
    .group = "server",
    .name = "report",
    .summary = "Show the backlog and size of every topic",
    .examples = "dray server report",
    .flags = FLAGS(&flag_json),
    .uses_server = true,
    .run = run_report,
};
