#include "cli/suggest.h"

#include "cli/admin.h"

enum {
    TIMEOUT_MS = 1000, /* someone is waiting at a prompt */
};

static void suggest(struct call *call, struct request request, const char *list, const char *field,
                    GPtrArray *words)
{
    struct error ignored = {0};
    if (!call_connect(call, &ignored))
        return;
    request.timeout_ms = TIMEOUT_MS;
    json_auto_t *answer = client_exchange(call->client, request, NULL, &ignored);
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (json_object_get(answer, list), index, entry)
        g_ptr_array_add(words, g_strdup(admin_text(entry, field)));
}

void suggest_topics(struct call *call, GPtrArray *words)
{
    suggest(call, (struct request){.path = ADMIN_TOPICS_PATH}, "topics", "name", words);
}

void suggest_queues(struct call *call, GPtrArray *words)
{
    suggest(call, (struct request){.path = ADMIN_QUEUES_PATH}, "queues", "name", words);
}

void suggest_members(struct call *call, GPtrArray *words)
{
    suggest(call, (struct request){.path = ADMIN_MEMBERS_PATH}, "members", "id", words);
}

void suggest_users(struct call *call, GPtrArray *words)
{
    struct error ignored = {0};
    if (!call_connect(call, &ignored))
        return;
    json_auto_t *users = admin_list_users(call->client, TIMEOUT_MS, &ignored);
    for (size_t i = 0; i < json_array_size(users); i++)
        g_ptr_array_add(words, g_strdup(admin_text(json_array_get(users, i), "username")));
}

/* The route and the list in its answer have the same name. */
static void suggest_of_topic(struct call *call, const char *path, GPtrArray *words)
{
    struct request request = {.topic = call_operand(call, 0), .path = path};
    if (request.topic != NULL)
        suggest(call, request, path + strlen("/"), "name", words);
}

void suggest_consumers(struct call *call, GPtrArray *words)
{
    suggest_of_topic(call, "/consumers", words);
}

void suggest_children(struct call *call, GPtrArray *words)
{
    suggest_of_topic(call, "/children", words);
}
