#include "cli/admin.h"

#define FIRST_PAGE "/v1/topics?limit=1000"

enum {
    SUGGEST_TIMEOUT_MS = 1000, /* someone is waiting at a prompt */
};

uint64_t admin_number(const json_t *object, const char *field)
{
    json_int_t number = json_integer_value(json_object_get(object, field));
    return (uint64_t)MAX(number, 0);
}

const char *admin_text(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text != NULL ? text : "";
}

static json_t *value_of(const struct call *call, const struct flag *flag)
{
    switch (flag->kind) {
    case FLAG_SWITCH:
        return json_true();
    case FLAG_NUMBER:
    case FLAG_SIZE:
    case FLAG_DURATION:
        return json_integer((json_int_t)call_number(call, flag));
    default: {
        g_autofree char *text = g_utf8_make_valid(call_text(call, flag), -1);
        return json_string(text);
    }
    }
}

json_t *admin_body_of_flags(const struct call *call)
{
    json_t *body = json_object();
    for (const struct flag *const *flag = call->verb->flags; *flag != NULL; flag++) {
        if ((*flag)->field != NULL && call_has(call, *flag))
            json_object_set_new(body, (*flag)->field, value_of(call, *flag));
    }
    return body;
}

bool admin_blame_flag(const struct call *call, struct error *error)
{
    struct slice subject = slice_of(error->message, strcspn(error->message, " "));
    for (const struct flag *const *flag = call->verb->flags; *flag != NULL; flag++) {
        if ((*flag)->field != NULL && slice_equal(subject, slice_of_string((*flag)->field)))
            return error_prefix(error, "--%s", (*flag)->name);
    }
    return false;
}

json_t *admin_describe_topic(struct client *client, const char *topic, struct error *error)
{
    return client_exchange(client, (struct request){.topic = topic}, NULL, error);
}

json_t *admin_list_topics(struct client *client, struct error *error)
{
    json_auto_t *topics = json_array();
    g_autofree char *token = g_strdup("");
    do {
        g_autofree char *escaped = g_uri_escape_string(token, NULL, false);
        g_autofree char *path = g_strconcat(FIRST_PAGE "&page_token=", escaped, NULL);
        json_auto_t *page = client_exchange(client, (struct request){.path = path}, NULL, error);
        if (page == NULL)
            return NULL;
        const char *next = admin_text(page, "next_page_token");
        bool is_stuck = next[0] != '\0' && g_str_equal(next, token);
        if (is_stuck || json_array_extend(topics, json_object_get(page, "topics")) != 0) {
            client_refuse_answer(error);
            return NULL;
        }
        g_free(token);
        token = g_strdup(next);
    } while (token[0] != '\0');
    return json_incref(topics);
}

struct topic_usage admin_topic_usage(const json_t *details)
{
    const json_t *counts = json_object_get(details, "counts");
    struct topic_usage usage = {
        .ready = admin_number(counts, "ready"),
        .leased = admin_number(counts, "leased"),
    };
    size_t index = 0;
    const json_t *partition = NULL;
    json_array_foreach (json_object_get(details, "partition_stats"), index, partition) {
        usage.messages +=
            admin_number(partition, "high_watermark") - admin_number(partition, "oldest_offset");
        usage.size_bytes += admin_number(partition, "size_bytes");
    }
    return usage;
}

void admin_suggest_topics(struct call *call, GPtrArray *words)
{
    struct error ignored = {0};
    if (!call_connect(call, &ignored))
        return;
    struct request request = {.path = FIRST_PAGE, .timeout_ms = SUGGEST_TIMEOUT_MS};
    json_auto_t *page = client_exchange(call->client, request, NULL, &ignored);
    size_t index = 0;
    const json_t *topic = NULL;
    json_array_foreach (json_object_get(page, "topics"), index, topic)
        g_ptr_array_add(words, g_strdup(admin_text(topic, "name")));
}
