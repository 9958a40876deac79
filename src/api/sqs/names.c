#include "api/sqs/names.h"

#include "base/decimal.h"
#include "base/split.h"

enum {
    ACCOUNT_DIGITS = 12,
    MAX_REGION_BYTES = 64,
    MAX_HOST_BYTES = 259, /* DNS's longest name, and a port */
};

bool sqs_check_host(const struct http_request *request, struct sqs_fault *fault)
{
    return http_header(request, SLICE("Host")).size <= MAX_HOST_BYTES ||
           sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                         "the Host header must have at most %d bytes", MAX_HOST_BYTES);
}

static void append_origin(struct buffer *out, const struct sqs_call *call)
{
    const char *public_url = call->options->settings.public_url;
    if (public_url != NULL) {
        buffer_append(out, slice_of_string(public_url));
        if (g_str_has_suffix(public_url, "/"))
            out->size--;
        return;
    }
    struct slice host = http_header(call->request, SLICE("Host"));
    buffer_append(out, call->options->is_https ? SLICE("https://") : SLICE("http://"));
    buffer_append(out, host.size > 0 ? host : SLICE("localhost"));
}

void sqs_append_queue_url(struct buffer *out, const struct sqs_call *call, struct slice queue)
{
    append_origin(out, call);
    buffer_printf(out, "/%s/%.*s", call->options->settings.account, SLICE_FORMAT(queue));
}

void sqs_append_queue_arn(struct buffer *out, const struct sqs_settings *settings,
                          struct slice queue)
{
    buffer_printf(out, "arn:aws:sqs:%s:%s:%.*s", settings->region, settings->account,
                  SLICE_FORMAT(queue));
}

struct slice sqs_queue_of_url(struct slice url)
{
    struct slice last = {0};
    while (url.size > 0)
        last = slice_take_until(&url, '/');
    return last;
}

bool sqs_queue_of_arn(struct slice arn, struct slice *queue)
{
    bool is_of_sqs = slice_take_prefix(&arn, SLICE("arn:")) &&
                     slice_take_until(&arn, ':').size > 0 && slice_take_prefix(&arn, SLICE("sqs:"));
    slice_take_until(&arn, ':');
    slice_take_until(&arn, ':');
    *queue = arn;
    return is_of_sqs && arn.size > 0 && !slice_contains(arn, ':');
}

bool sqs_is_account(struct slice text)
{
    uint64_t ignored;
    return text.size == ACCOUNT_DIGITS && decimal_parse(text, &ignored);
}

bool sqs_is_plain_name(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!g_ascii_isalnum(text.data[i]) && text.data[i] != '-' && text.data[i] != '_')
            return false;
    }
    return true;
}

static bool is_region(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return size > 0 && size <= MAX_REGION_BYTES && text[size] == '\0';
}

static bool is_base_url(const char *text)
{
    g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_NONE, NULL);
    return url != NULL &&
           g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(url)) &&
           g_uri_get_host(url) != NULL && g_uri_get_host(url)[0] != '\0' &&
           g_uri_get_userinfo(url) == NULL && g_uri_get_query(url) == NULL &&
           g_uri_get_fragment(url) == NULL;
}

bool sqs_check_settings(const struct sqs_settings *settings, struct error *error)
{
    if (!sqs_is_account(slice_of_string(settings->account)))
        return error_set(error, ERROR_INVALID, "sqs.account must be %d digits, not \"%s\"",
                         ACCOUNT_DIGITS, settings->account);
    if (!is_region(settings->region))
        return error_set(error, ERROR_INVALID,
                         "sqs.region must be small letters, digits and dashes, like us-east-1, "
                         "not \"%s\"",
                         settings->region);
    return settings->public_url == NULL || is_base_url(settings->public_url) ||
           error_set(error, ERROR_INVALID,
                     "public_url must be like https://queues.example.com, with no login or query");
}
