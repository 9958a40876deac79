#include "cli/flag.h"

#include "base/decimal.h"
#include "base/duration.h"
#include "base/size.h"
#include "cli/endpoint.h"
#include "cli/format.h"

const struct flag flag_server = {
    .name = "server",
    .letter = 's',
    .kind = FLAG_TEXT,
    .placeholder = "ADDRESS",
    .help = "The server (DRAY_ADDR; default " ENDPOINT_DEFAULT_SERVER ")",
};
const struct flag flag_user = {
    .name = "user",
    .letter = 'u',
    .kind = FLAG_TEXT,
    .placeholder = "NAME",
    .help = "Log in as this user (DRAY_USER)",
};
const struct flag flag_password = {
    .name = "password",
    .letter = 'p',
    .kind = FLAG_TEXT,
    .placeholder = "TEXT",
    .help = "The password (DRAY_PASS); --password-stdin is safer",
    .is_secret = true,
};
const struct flag flag_password_stdin = {
    .name = "password-stdin",
    .help = "Read the password from standard input",
};
const struct flag flag_server_ca = {
    .name = "server-ca",
    .kind = FLAG_PATH,
    .placeholder = "PATH",
    .help = "Trust this CA for TLS (DRAY_SERVER_CA)",
    .refuses_empty = true,
};
const struct flag flag_client_cert = {
    .name = "client-cert",
    .kind = FLAG_PATH,
    .placeholder = "PATH",
    .help = "Show the server this certificate (DRAY_CLIENT_CERT)",
    .refuses_empty = true,
};
const struct flag flag_client_key = {
    .name = "client-key",
    .kind = FLAG_PATH,
    .placeholder = "PATH",
    .help = "That certificate's key (DRAY_CLIENT_KEY)",
    .refuses_empty = true,
};
const struct flag flag_help = {.name = "help", .letter = 'h', .help = "Show help"};
const struct flag flag_json = {.name = "json", .help = "Print JSON"};
const struct flag flag_force = {.name = "force", .letter = 'f', .help = "Do not ask first"};

const struct flag *const flag_globals[] = {ENDPOINT_FLAGS, &flag_help, NULL};

static bool parse_amount(enum flag_kind kind, const char *text, uint64_t *number,
                         struct error *error)
{
    if (kind == FLAG_SIZE)
        return size_parse(text, number, error);
    if (kind == FLAG_NUMBER)
        return decimal_parse(slice_of_string(text), number) ||
               error_set(error, ERROR_INVALID, "\"%s\" is not a whole number, such as 10", text);

    int64_t duration_ms = 0;
    if (!duration_parse(slice_of_string(text), &duration_ms, error))
        return false;
    *number = (uint64_t)duration_ms;
    return duration_ms >= 0 || error_set(error, ERROR_INVALID, "%s is negative", text);
}

static bool check_range(const struct flag *flag, const char *text, uint64_t number,
                        struct error *error)
{
    struct formatted (*show)(uint64_t) = flag->kind == FLAG_SIZE     ? format_size
                                         : flag->kind == FLAG_NUMBER ? format_number
                                                                     : format_duration;
    uint64_t max = flag->max > 0 ? flag->max : INT64_MAX;
    if (number < flag->min)
        return error_set(error, ERROR_INVALID, "%s is below the least, %s", text,
                         show(flag->min).text);
    if (number > max)
        return error_set(error, ERROR_INVALID, "%s is above the most, %s", text, show(max).text);
    return true;
}

static bool is_choice(const struct flag *flag, const char *text)
{
    return flag->choices != NULL && g_strv_contains(flag->choices, text);
}

GArray *flag_parse_durations(const struct flag *flag, const char *text, struct error *error)
{
    g_autoptr(GArray) durations = g_array_new(false, false, sizeof(uint64_t));
    g_auto(GStrv) parts = g_strsplit(is_choice(flag, text) ? "" : text, ",", -1);
    for (size_t i = 0; parts[i] != NULL; i++) {
        uint64_t duration_ms = 0;
        const char *part = g_strstrip(parts[i]);
        if (!parse_amount(flag->kind, part, &duration_ms, error) ||
            !check_range(flag, part, duration_ms, error)) {
            error_prefix(error, "--%s", flag->name);
            return NULL;
        }
        g_array_append_val(durations, duration_ms);
    }
    return g_steal_pointer(&durations);
}

bool flag_parse(const struct flag *flag, const char *text, uint64_t *number, struct error *error)
{
    *number = 0;
    if (flag->refuses_empty && text[0] == '\0')
        return error_set(error, ERROR_INVALID, "--%s is empty", flag->name);
    if (is_choice(flag, text))
        return true;
    switch (flag->kind) {
    case FLAG_CHOICE: {
        g_autofree char *choices = g_strjoinv(", ", (char **)flag->choices);
        return error_set(error, ERROR_INVALID, "--%s: \"%s\" is not one of: %s", flag->name, text,
                         choices);
    }
    case FLAG_NUMBER:
    case FLAG_SIZE:
    case FLAG_DURATION:
        return (parse_amount(flag->kind, text, number, error) &&
                check_range(flag, text, *number, error)) ||
               error_prefix(error, "--%s", flag->name);
    case FLAG_DURATIONS: {
        g_autoptr(GArray) durations = flag_parse_durations(flag, text, error);
        return durations != NULL;
    }
    default:
        return flag->field == NULL || g_utf8_validate(text, -1, NULL) ||
               error_set(error, ERROR_INVALID, "--%s must be UTF-8", flag->name);
    }
}
