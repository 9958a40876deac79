#include "api/sqs/draft.h"

#include "api/sqs/actions.h"
#include "api/sqs/queue.h"

enum {
    MAX_RETRIES = 1000, /* each means that some other request has succeeded */
};

static void replace_topic(struct sqs_draft *draft, struct catalog_topic topic)
{
    catalog_topic_clear(&draft->topic);
    *draft = (struct sqs_draft){.topic = topic, .retries = draft->retries};
}

void sqs_draft_open(struct sqs_draft *draft, const struct catalog_topic *topic)
{
    replace_topic(draft, catalog_topic_copy(topic));
    json_auto_t *shared = draft->topic.annex;
    draft->topic.annex = shared != NULL ? json_deep_copy(shared) : json_object();
}

void sqs_draft_open_new(struct sqs_draft *draft, struct slice name,
                        const struct topic_settings *settings)
{
    replace_topic(draft, (struct catalog_topic){.name = g_strndup(name.data, name.size),
                                                .settings = *settings,
                                                .annex = json_object()});
}

void sqs_draft_set(struct sqs_draft *draft, enum topic_setting setting, uint64_t value)
{
    draft->topic.settings.values[setting] = value;
    draft->altered |= TOPIC_BIT(setting);
}

void sqs_draft_set_dead_letters(struct sqs_draft *draft, const struct catalog_topic *target,
                                uint32_t max_deliveries)
{
    struct retry_settings *retry = &draft->topic.retry;
    g_free(retry->dead_letter_topic);
    retry->dead_letter_topic = target != NULL ? g_strdup(target->name) : NULL;
    retry->policy.max_deliveries = max_deliveries;
    retry->on_exhausted = EXHAUSTED_DEAD_LETTER;
    draft->dead_letter_id = target != NULL ? target->id : 0;
    draft->alters_retry = true;
}

json_t *sqs_draft_section(struct sqs_draft *draft, const char *name)
{
    if (!json_is_object(json_object_get(draft->topic.annex, name)))
        json_object_set_new(draft->topic.annex, name, json_object());
    return json_object_get(draft->topic.annex, name);
}

void sqs_draft_annex(struct sqs_draft *draft, const char *attribute, struct slice text)
{
    json_t *attributes = sqs_draft_section(draft, SQS_ANNEX_ATTRIBUTES);
    if (text.size > 0)
        json_object_set_new(attributes, attribute, json_stringn(text.data, text.size));
    else
        json_object_del(attributes, attribute);
}

void sqs_draft_touch(struct sqs_draft *draft, const struct sqs_call *call)
{
    json_object_set_new(draft->topic.annex, SQS_ANNEX_MODIFIED_AT,
                        json_integer((json_int_t)runtime_wall_ms(call->options->runtime)));
}

void sqs_draft_submit(struct sqs_call *call, void (*done)(struct command *command))
{
    const struct sqs_draft *draft = call->state;
    const struct catalog_topic *topic = &draft->topic;
    uint32_t retry_fields = RETRY_MAX_DELIVERIES | RETRY_ON_EXHAUSTED | RETRY_DEAD_LETTER_TOPIC;
    call->command.topic = slice_of_string(topic->name);
    call->command.administer.change = (struct catalog_change){
        .action = topic->id == 0 ? CATALOG_CREATE_TOPIC : CATALOG_ALTER_TOPIC,
        .settings = topic->settings,
        .altered = draft->altered,
        .retry = topic->retry,
        .retry_given = draft->alters_retry ? retry_fields : 0,
        .topic = {.annex = topic->annex,
                  .base_revision = topic->revision,
                  .dead_letter_id = draft->dead_letter_id,
                  .is_case_sensitive = topic->id == 0},
    };
    sqs_call_submit(call, COMMAND_ADMINISTER, done);
}

/* Each of these errors says that nothing was changed. */
static bool was_overtaken(const struct sqs_call *call)
{
    const struct sqs_draft *draft = call->state;
    enum error_code code = call->command.error.code;
    if (code == ERROR_TOPIC_EXISTS || code == ERROR_TOPIC_NOT_FOUND)
        return true;
    const struct catalog_topic *now = catalog_find_id(sqs_call_catalog(call), draft->topic.id);
    return code == ERROR_CONFLICT && draft->topic.id != 0 &&
           (now == NULL || now->revision != draft->topic.revision);
}

bool sqs_draft_handle_failure(struct sqs_call *call)
{
    struct sqs_draft *draft = call->state;
    if (!was_overtaken(call))
        return sqs_call_answer_failure(call);
    if (draft->retries++ == MAX_RETRIES) {
        error_set(&call->command.error, ERROR_BUSY,
                  "the queue keeps being changed by other requests: try again");
        return sqs_call_answer_failure(call);
    }
    sqs_call_reset_command(call);
    call->action->operation->run(call);
    return true;
}

static void answer_edit(struct command *command)
{
    struct sqs_call *call = sqs_call_of(command);
    if (!sqs_draft_handle_failure(call))
        sqs_call_answer(call);
}

void sqs_draft_run_edit(struct sqs_call *call, sqs_edit *edit)
{
    struct sqs_fault fault;
    const struct catalog_topic *queue = sqs_call_find_queue(call, &fault);
    if (queue != NULL)
        sqs_draft_open(call->state, queue);
    if (queue != NULL && edit(call, call->state, &fault))
        sqs_draft_submit(call, answer_edit);
    else
        sqs_call_fail(call, &fault);
}

void sqs_draft_finish(struct sqs_call *call, G_GNUC_UNUSED bool sent)
{
    struct sqs_draft *draft = call->state;
    catalog_topic_clear(&draft->topic);
}
