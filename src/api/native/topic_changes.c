/* topic_changes.c: create, alter, purge and delete. */
#include "api/native/routes.h"
#include "api/native/topic_json.h"

static void answer_change(struct command *command)
{
    struct call *call = call_of(command);
    if (call_answer_failure(call))
        return;

    enum catalog_action action = command->administer.change.action;
    if (action == CATALOG_CREATE_TOPIC) {
        /* Clients of the base API get a role in every answer but this one. */
        json_t *topic = topic_json(&command->administer.topic);
        json_object_del(topic, "role");
        call_answer_document(call, HTTP_STATUS_CREATED, topic);
    } else if (action == CATALOG_ALTER_TOPIC) {
        call_answer_document(call, HTTP_STATUS_OK, topic_json(&command->administer.topic));
    } else {
        call_answer_empty(call, HTTP_STATUS_NO_CONTENT);
    }
}

static void submit_change(struct call *call, enum catalog_action action)
{
    call->command.administer.change.action = action;
    call_submit(call, COMMAND_ADMINISTER, answer_change);
}

/* If the body is bad, answers and returns false. */
static bool read_body(struct call *call, enum topic_request request)
{
    struct error error;
    if (topic_json_read(buffer_slice(&call->request->body), request,
                        &call->api->options.topic_defaults, &call->command.administer.change,
                        &call->decoded_topic, &error))
        return true;
    call_fail(call, &error);
    return false;
}

static void run_create(struct call *call)
{
    if (!read_body(call, TOPIC_REQUEST_CREATE))
        return;
    call->command.topic = buffer_slice(&call->decoded_topic);
    submit_change(call, CATALOG_CREATE_TOPIC);
}

static void run_alter(struct call *call)
{
    if (read_body(call, TOPIC_REQUEST_PATCH))
        submit_change(call, CATALOG_ALTER_TOPIC);
}

static void run_purge(struct call *call)
{
    submit_change(call, CATALOG_PURGE_TOPIC);
}

static void run_delete(struct call *call)
{
    submit_change(call, CATALOG_DELETE_TOPIC);
}

const struct operation create_topic_operation = {.run = run_create};
const struct operation alter_topic_operation = {.run = run_alter};
const struct operation purge_topic_operation = {.run = run_purge};
const struct operation delete_topic_operation = {.run = run_delete};
