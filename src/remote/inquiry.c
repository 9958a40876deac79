#include "remote/inquiry.h"

#include "remote/parts.h"

#define ANSWER_TIMEOUT_MS (2 * SECOND_MS)

struct inquiry_call {
    struct call call;
    struct inquiry *inquiry;
    struct inquiry_row *row;
};

void inquiry_clear(struct inquiry *inquiry)
{
    for (uint32_t i = 0; i < inquiry->row_count; i++) {
        call_cancel(&inquiry->calls[i].call);
        json_decref(inquiry->rows[i].answer);
        g_free(inquiry->rows[i].name);
    }
    g_free(inquiry->rows);
    g_free(inquiry->calls);
    *inquiry = (struct inquiry){.done = inquiry->done};
}

static void on_answer(struct call *call, struct slice answer, const struct error *failure)
{
    struct inquiry_call *own = CONTAINER_OF(call, struct inquiry_call, call);
    if (failure == NULL)
        own->row->answer = json_loadb(answer.data, answer.size, 0, NULL);
    if (--own->inquiry->awaited == 0)
        own->inquiry->done(own->inquiry);
}

/* Takes the reference to `question`. */
static void ask(struct inquiry *inquiry, struct remotes *remotes, json_t *question,
                bool asks_every_node, uint64_t timeout_ms)
{
    inquiry_clear(inquiry);
    const struct catalog *catalog = broker_catalog(remotes->broker);
    inquiry->rows = g_new0(struct inquiry_row, catalog_member_count(catalog));
    inquiry->calls = g_new0(struct inquiry_call, catalog_member_count(catalog));
    /* With nobody to ask, a node that has just been removed would never be done. */
    asks_every_node |= catalog_find_member_id(catalog, broker_node_id(remotes->broker)) == NULL;
    char *text = json_dumps(question, JSON_COMPACT);
    FOR_EACH_MEMBER (member, catalog) {
        bool is_own = member->id == broker_node_id(remotes->broker);
        if (!is_own && !asks_every_node)
            continue;
        struct inquiry_row *row = &inquiry->rows[inquiry->row_count];
        struct inquiry_call *own = &inquiry->calls[inquiry->row_count++];
        row->name = g_strdup(is_own ? remotes->node_name : member->name);
        *own = (struct inquiry_call){.call.done = on_answer, .inquiry = inquiry, .row = row};
        call_start(remotes->broker, &own->call, member->id, CALL_REMOTE, slice_of_string(text),
                   timeout_ms);
    }
    inquiry->awaited = inquiry->row_count;
    free(text);
    json_decref(question);
}

void inquiry_ask_status(struct inquiry *inquiry, struct remotes *remotes)
{
    ask(inquiry, remotes, json_pack("{ss}", "ask", "status"), true, ANSWER_TIMEOUT_MS);
}

void inquiry_ask_progress(struct inquiry *inquiry, struct remotes *remotes, uint64_t parent_id)
{
    ask(inquiry, remotes,
        json_pack("{ss sI}", "ask", "progress", "topic_id", (json_int_t)parent_id), true,
        ANSWER_TIMEOUT_MS);
}

void inquiry_ask_check(struct inquiry *inquiry, struct remotes *remotes, const char *remote,
                       const char *topic, uint64_t source_id, bool asks_every_node)
{
    ask(inquiry, remotes,
        json_pack("{ss ss ss sI}", "ask", "check", "remote", remote, "topic", topic, "topic_id",
                  (json_int_t)source_id),
        asks_every_node, CHECK_TIMEOUT_MS + ANSWER_TIMEOUT_MS);
}
