/* children.c: the links from a parent to its children. */
#include "api/native/change_call.h"
#include "api/native/routes.h"
#include "api/native/topic_json.h"

static void answer_list(struct command *command)
{
    struct call *call = call_of(command);
    if (!call_answer_failure(call))
        call_answer_document(call, HTTP_STATUS_OK, topic_json_children(&command->describe));
}

static void run_list(struct call *call)
{
    call_submit(call, COMMAND_DESCRIBE, answer_list);
}

static void run_attach(struct call *call)
{
    const struct catalog_change *change = change_call_read(call, CATALOG_ATTACH_CHILD);
    if (change != NULL)
        change_call_submit(call, change, change_call_answer_topic);
}

static void run_detach(struct call *call)
{
    struct catalog_change change = {.action = CATALOG_DETACH_CHILD, .link.other_name = call->name};
    change_call_submit(call, &change, change_call_answer_empty);
}

const struct operation list_children_operation = {.run = run_list};
const struct operation attach_child_operation = {CHANGE_OPERATION(run_attach),
                                                 .is_large_body_invalid = true};
const struct operation detach_child_operation = {.run = run_detach};
