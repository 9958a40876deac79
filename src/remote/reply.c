#include "remote/reply.h"

#include <glib.h>
#include <llhttp.h>

enum {
    MAX_CULPRIT_DIGITS = 4,
};

struct json_span reply_member(struct slice object, struct slice name)
{
    struct json_span key;
    struct json_span value;
    if (object.size == 0)
        return (struct json_span){0};
    struct json_scanner scanner = json_scanner_of(object);
    json_scan_enter(&scanner, JSON_KIND_OBJECT);
    while (json_scan_member(&scanner, &key) && json_scan_value(&scanner, &value)) {
        if (slice_equal(json_span_inside(key), name) && value.kind != JSON_KIND_NULL)
            return value;
    }
    return (struct json_span){0};
}

/* Empty if the body is not a broker's error. */
static struct slice error_text(const struct reply *reply)
{
    struct json_span text = reply_member(reply->body, SLICE("error"));
    return text.kind == JSON_KIND_STRING ? json_span_inside(text) : SLICE("");
}

static bool begins_with(struct slice text, struct slice start)
{
    return text.size >= start.size && slice_equal(slice_of(text.data, start.size), start);
}

bool reply_says(const struct reply *reply, struct slice start)
{
    return begins_with(error_text(reply), start);
}

bool reply_says_only(const struct reply *reply, struct slice text)
{
    return slice_equal(error_text(reply), text);
}

int reply_culprit(const struct reply *reply)
{
    struct slice text = error_text(reply);
    if (!begins_with(text, SLICE("message ")))
        return REPLY_NO_CULPRIT;
    text = slice_after(text, strlen("message "));
    int index = 0;
    size_t digits = 0;
    for (; digits < MIN(text.size, (size_t)MAX_CULPRIT_DIGITS); digits++) {
        if (!g_ascii_isdigit(text.data[digits]))
            break;
        index = 10 * index + g_ascii_digit_value(text.data[digits]);
    }
    return digits > 0 && begins_with(slice_after(text, digits), SLICE(": ")) ? index
                                                                             : REPLY_NO_CULPRIT;
}

enum condition reply_condition(const struct reply *reply, int success)
{
    if (reply->status == 0)
        return reply->fault;
    if (reply->status == success)
        return CONDITION_RUNNING;
    bool is_brokers = error_text(reply).size > 0;
    switch (reply->status) {
    case HTTP_STATUS_BAD_REQUEST:
    case HTTP_STATUS_CONFLICT:
        return is_brokers ? CONDITION_REJECTED_RECORD : CONDITION_EDGE;
    case HTTP_STATUS_UNAUTHORIZED:
        return CONDITION_AUTH_FAILED;
    case HTTP_STATUS_FORBIDDEN:
        return is_brokers ? CONDITION_FORBIDDEN : CONDITION_EDGE;
    case HTTP_STATUS_NOT_FOUND:
        if (begins_with(reply->body, SLICE("404 page not found")))
            return CONDITION_NO_BATCH_PRODUCE;
        return is_brokers ? CONDITION_TARGET_MISSING : CONDITION_EDGE;
    case HTTP_STATUS_PAYLOAD_TOO_LARGE:
        return CONDITION_RECORD_TOO_LARGE;
    case HTTP_STATUS_TOO_MANY_REQUESTS:
        return CONDITION_THROTTLED;
    case HTTP_STATUS_REQUEST_TIMEOUT:
    case HTTP_STATUS_MISDIRECTED_REQUEST:
        return CONDITION_UNAVAILABLE;
    default:
        if (reply->status / 100 == 3)
            return CONDITION_REDIRECT_REFUSED;
        return reply->status / 100 == 5 ? CONDITION_UNAVAILABLE : CONDITION_EDGE;
    }
}
