#include "cli/call.h"

#include "base/assert.h"
#include "cli/client.h"
#include "cli/contexts.h"
#include "cli/failure.h"
#include "cli/help.h"
#include "cli/prompt.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_FLAGS = 64,
};

static void free_texts(gpointer texts)
{
    g_strfreev(texts);
}

struct call call_of(const struct verb *verb)
{
    return (struct call){
        .verb = verb,
        .operands = g_new0(char *, 1),
        .flags = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .lists = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_texts),
        .stop = {.fd = -1, .signal_fd = -1},
    };
}

static GStrv copy_words(const char *first, const GPtrArray *words)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (first != NULL)
        g_strv_builder_add(builder, first);
    for (size_t i = 0; i < words->len; i++)
        g_strv_builder_add(builder, words->pdata[i]);
    return g_strv_builder_end(builder);
}

struct parsed_flag {
    gboolean is_on;
    char *text;
    GStrv texts;
};

/* GLib leaves the bytes of file names alone, so all text is read as those. */
static GOptionEntry option_entry(const struct flag *flag, struct parsed_flag *parsed)
{
    GOptionEntry entry = {
        .long_name = flag->name,
        .short_name = flag->letter,
        .arg = G_OPTION_ARG_FILENAME,
        .arg_data = &parsed->text,
    };
    if (flag->kind == FLAG_SWITCH) {
        entry.arg = G_OPTION_ARG_NONE;
        entry.arg_data = &parsed->is_on;
    } else if (flag->kind == FLAG_TEXTS) {
        entry.arg = G_OPTION_ARG_FILENAME_ARRAY;
        entry.arg_data = &parsed->texts;
    }
    return entry;
}

static bool parse_options(struct call *call, const struct outline *outline, struct error *error)
{
    size_t count = outline->flags->len;
    ASSERT(count <= MAX_FLAGS);
    struct parsed_flag parsed[MAX_FLAGS] = {0};
    GOptionEntry entries[MAX_FLAGS + 2] = {0}; /* then the operands, and a terminator */
    for (size_t i = 0; i < count; i++)
        entries[i] = option_entry(&g_array_index(outline->flags, struct flag, i), &parsed[i]);
    GStrv operands = NULL;
    entries[count] = (GOptionEntry){
        .long_name = G_OPTION_REMAINING,
        .arg = G_OPTION_ARG_FILENAME_ARRAY,
        .arg_data = &operands,
    };

    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) words = copy_words("dray", outline->rest);
    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse_strv(context, &words, &problem))
        return error_set(error, ERROR_INVALID, "%s", problem->message);

    for (size_t i = 0; i < count; i++) {
        char *text = parsed[i].is_on || parsed[i].texts != NULL ? g_strdup("") : parsed[i].text;
        if (parsed[i].texts != NULL)
            g_hash_table_insert(call->lists, (char *)entries[i].long_name, parsed[i].texts);
        if (text != NULL)
            g_hash_table_insert(call->flags, (char *)entries[i].long_name, text);
    }
    if (operands != NULL) {
        g_strfreev(call->operands);
        call->operands = operands;
    }
    return true;
}

/* GLib would read --force=false as --force. */
static bool check_switches(const struct outline *outline, struct error *error)
{
    const char *name = outline->valued_switch;
    return name == NULL || error_set(error, ERROR_INVALID, "--%s takes no value", name);
}

bool call_parse(struct call *call, const struct outline *outline, struct error *error)
{
    if (outline->pending != NULL)
        return error_set(error, ERROR_INVALID, "--%s needs a value: --%s %s",
                         outline->pending->name, outline->pending->name,
                         outline->pending->placeholder);
    if (!call->verb->takes_settings)
        return check_switches(outline, error) && parse_options(call, outline, error);
    g_strfreev(call->operands);
    call->operands = copy_words(NULL, outline->rest);
    return true;
}

/* Then a stray word may well be a password. */
static bool expects_password(const struct call *call)
{
    bool expects = call_has(call, &flag_password_stdin) || call_has(call, &flag_password) ||
                   call_has(call, &flag_user);
    for (const struct flag *const *flag = call->verb->flags; flag != NULL && *flag != NULL; flag++)
        expects |= (*flag)->is_secret;
    return expects;
}

static bool check_operands(const struct call *call, struct error *error)
{
    size_t count = g_strv_length(call->operands);
    for (size_t i = 0; i < count; i++) {
        const char *word = call->operands[i];
        const struct operand *operand = verb_operand(call->verb, i);
        if (operand == NULL && expects_password(call))
            return error_set(error, ERROR_INVALID, "unexpected argument number %zu", i + 1);
        if (operand == NULL)
            return error_set(error, ERROR_INVALID, "unexpected argument \"%s\"", word);
        if (word[0] == '\0')
            return error_set(error, ERROR_INVALID, "%s is empty", operand->name);
        if (operand->choices != NULL && !g_strv_contains(operand->choices, word)) {
            g_autofree char *choices = g_strjoinv(", ", (char **)operand->choices);
            return error_set(error, ERROR_INVALID, "%s must be one of: %s", operand->name, choices);
        }
    }
    const struct operand *next = verb_operand(call->verb, count);
    return next == NULL || next->optional ||
           error_set(error, ERROR_INVALID, "%s is missing", next->name);
}

bool call_check(const struct call *call, struct error *error)
{
    if (!call->verb->takes_settings && !check_operands(call, error))
        return help_advise_usage(call->verb, error);
    for (const struct flag *const *flag = call->verb->flags; flag != NULL && *flag != NULL;
         flag++) {
        if (call_has(call, *flag)) {
            if (!flag_parse(*flag, call_text(call, *flag), &(uint64_t){0}, error))
                return false;
        } else if ((*flag)->required) {
            error_set(error, ERROR_INVALID, "--%s is missing", (*flag)->name);
            return help_advise_usage(call->verb, error);
        }
    }
    return true;
}

const char *call_operand(const struct call *call, size_t index)
{
    return index < g_strv_length(call->operands) ? call->operands[index] : NULL;
}

GStrv call_texts(const struct call *call, const struct flag *flag)
{
    return g_hash_table_lookup(call->lists, flag->name);
}

bool call_has(const struct call *call, const struct flag *flag)
{
    return g_hash_table_contains(call->flags, flag->name);
}

const char *call_text(const struct call *call, const struct flag *flag)
{
    const char *text = g_hash_table_lookup(call->flags, flag->name);
    return text != NULL ? text : flag->fallback;
}

uint64_t call_number(const struct call *call, const struct flag *flag)
{
    const char *text = call_text(call, flag);
    uint64_t number = 0;
    bool is_valid = text == NULL || flag_parse(flag, text, &number, &(struct error){0});
    ASSERT(is_valid);
    return number;
}

bool call_forbid_together(const struct call *call, const struct flag *first,
                          const struct flag *second, struct error *error)
{
    return !call_has(call, first) || !call_has(call, second) ||
           error_set(error, ERROR_INVALID, "--%s and --%s do not go together: leave one out",
                     first->name, second->name);
}

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static bool check_readable(const struct flag *flag, const char *path, struct error *error)
{
    return path == NULL || access(path, R_OK) == 0 ||
           error_set_errno(error, errno, "--%s: reading %s", flag->name, path);
}

bool call_resolve_endpoint(struct call *call, struct endpoint_source context, struct error *error)
{
    if (!call_forbid_together(call, &flag_password, &flag_password_stdin, error))
        return false;
    g_autofree char *typed = NULL;
    if (call_has(call, &flag_password_stdin)) {
        typed = prompt_password("Password: ", error);
        if (typed == NULL)
            return false;
    }
    struct endpoint_source flags = {
        .server = call_text(call, &flag_server),
        .user = call_text(call, &flag_user),
        .password = typed != NULL ? typed : call_text(call, &flag_password),
        .server_ca = call_text(call, &flag_server_ca),
        .client_cert = call_text(call, &flag_client_cert),
        .client_key = call_text(call, &flag_client_key),
    };
    struct endpoint_source variables = {
        .server = variable("DRAY_ADDR"),
        .user = variable("DRAY_USER"),
        .password = variable("DRAY_PASS"),
        .server_ca = variable("DRAY_SERVER_CA"),
        .client_cert = variable("DRAY_CLIENT_CERT"),
        .client_key = variable("DRAY_CLIENT_KEY"),
    };
    struct endpoint *endpoint = &call->endpoint;
    return endpoint_resolve(endpoint, flags, variables, context, error) &&
           check_readable(&flag_server_ca, endpoint->server_ca, error) &&
           check_readable(&flag_client_cert, endpoint->client_cert, error) &&
           check_readable(&flag_client_key, endpoint->client_key, error);
}

static bool ask_for_missing_password(struct call *call, struct error *error)
{
    struct endpoint *endpoint = &call->endpoint;
    if (endpoint->user == NULL || endpoint->password != NULL)
        return true;
    /* An empty password at each Tab would use up the user's wrong tries. */
    if (call->is_completing)
        return error_set(error, ERROR_UNAUTHENTICATED, "there is no password");
    if (!isatty(STDIN_FILENO))
        return true;
    endpoint->password = prompt_password("Password: ", error);
    return endpoint->password != NULL;
}

bool call_connect(struct call *call, struct error *error)
{
    struct contexts contexts;
    bool resolved =
        contexts_open(&contexts, error) &&
        call_resolve_endpoint(call, contexts_find(&contexts, contexts_selected(&contexts)), error);
    contexts_close(&contexts);
    if (!resolved || !ask_for_missing_password(call, error))
        return false;
    /* Only now, so that Ctrl-C still ends a password prompt. */
    if (call->verb->stops_itself && !stop_open(&call->stop, error))
        return false;
    call->client = client_create(&call->endpoint, &call->stop);
    return true;
}

void call_free(struct call *call)
{
    client_destroy(call->client);
    endpoint_clear(&call->endpoint);
    stop_close(&call->stop);
    g_hash_table_unref(call->flags);
    g_hash_table_unref(call->lists);
    g_strfreev(call->operands);
}
