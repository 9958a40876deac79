/* permissions.c: AddPermission and RemovePermission. They edit a queue's Policy, which is only
 * kept and shown. */
#include "api/sqs/actions.h"
#include "api/sqs/names.h"
#include "api/sqs/policies.h"
#include "api/sqs/queue.h"

enum {
    MAX_LABEL_BYTES = 80,
    MAX_ACTIONS = 7,
};

static bool read_label(const struct sqs_call *call, struct slice *label, struct sqs_fault *fault)
{
    return sqs_require_text(call->input, "Label", label, fault) &&
           ((label->size <= MAX_LABEL_BYTES && sqs_is_plain_name(*label)) ||
            sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                          "Label must be 1 to %d letters, digits, hyphens or underscores.",
                          MAX_LABEL_BYTES));
}

/* The policy */

/* The caller drops the result, whose Statement is a list. */
static json_t *load_policy(const struct catalog_topic *queue, struct slice arn)
{
    const char *text = sqs_queue_annexed(queue, "Policy");
    json_t *policy = text != NULL ? sqs_policy_parse(slice_of_string(text))
                                  : json_pack("{ss ss%+}", "Version", "2008-10-17", "Id", arn.data,
                                              arn.size, "/SQSDefaultPolicy");
    json_t *statements = json_object_get(policy, "Statement");
    if (!json_is_array(statements))
        json_object_set_new(policy, "Statement", json_pack("[O*]", statements));
    return policy;
}

/* The size of the list for none. */
static size_t find_statement(const json_t *statements, struct slice label)
{
    size_t index = 0;
    for (; index < json_array_size(statements); index++) {
        const json_t *sid = json_object_get(json_array_get(statements, index), "Sid");
        if (slice_equal(label, sqs_text_of(sid)))
            break;
    }
    return index;
}

/* A policy goes with its last statement. */
static bool store_policy(const struct sqs_call *call, struct sqs_draft *draft, const json_t *policy,
                         struct sqs_fault *fault)
{
    bool is_empty = json_array_size(json_object_get(policy, "Statement")) == 0;
    g_autofree char *text = is_empty ? g_strdup("") : json_dumps(policy, JSON_COMPACT);
    if (strlen(text) > SQS_MAX_POLICY_BYTES)
        return sqs_fault_set(fault, SQS_OVER_LIMIT, "The Policy would be longer than %d bytes.",
                             SQS_MAX_POLICY_BYTES);
    sqs_draft_touch(draft, call);
    return sqs_policy_set_access(call, draft, slice_of_string(text), fault);
}

/* A new statement */

static bool check_accounts(const struct sqs_value *accounts, struct sqs_fault *fault)
{
    SQS_FOR_EACH (account, accounts) {
        if (!sqs_is_account(account->text))
            return sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                                 "Each of AWSAccountIds must be 12 digits.");
    }
    return sqs_require_items(accounts, "AWSAccountIds", fault);
}

static bool check_actions(const struct sqs_value *actions, struct sqs_fault *fault)
{
    if (sqs_count(actions) > MAX_ACTIONS)
        return sqs_fault_set(fault, SQS_OVER_LIMIT, "A statement may have %d Actions.",
                             MAX_ACTIONS);
    SQS_FOR_EACH (action, actions) {
        if (!slice_equal(action->text, SLICE("*")) && sqs_action_named(action->text) == NULL)
            return sqs_fault_set(
                fault, SQS_INVALID_PARAMETER_VALUE,
                "Each of Actions must be * or an action of SQS, and this is not: %.*s",
                SLICE_FORMAT(action->text));
    }
    return sqs_require_items(actions, "Actions", fault);
}

/* A policy has a lone item without a list round it. */
static json_t *wrap_each(const struct sqs_value *items, const char *prefix, const char *suffix)
{
    json_auto_t *list = json_array();
    SQS_FOR_EACH (item, items)
        json_array_append_new(list,
                              json_sprintf("%s%.*s%s", prefix, SLICE_FORMAT(item->text), suffix));
    return json_incref(json_array_size(list) == 1 ? json_array_get(list, 0) : list);
}

/* The actions */

typedef bool statements_edit(const struct sqs_call *call, json_t *statements, struct slice label,
                             struct slice arn, struct sqs_fault *fault);

static bool edit_policy(const struct sqs_call *call, struct sqs_draft *draft, statements_edit *edit,
                        struct sqs_fault *fault)
{
    struct slice label = {0};
    if (!read_label(call, &label, fault))
        return false;
    struct buffer arn = {0};
    sqs_append_queue_arn(&arn, &call->options->settings, call->queue);
    json_auto_t *policy = load_policy(&draft->topic, buffer_slice(&arn));
    bool is_edited =
        edit(call, json_object_get(policy, "Statement"), label, buffer_slice(&arn), fault);
    buffer_free(&arn);
    return is_edited && store_policy(call, draft, policy, fault);
}

static bool add_statement(const struct sqs_call *call, json_t *statements, struct slice label,
                          struct slice arn, struct sqs_fault *fault)
{
    const struct sqs_value *accounts = NULL;
    const struct sqs_value *actions = NULL;
    if (!sqs_read_list(call->input, "AWSAccountIds", SQS_TEXT, &accounts, fault) ||
        !sqs_read_list(call->input, "Actions", SQS_TEXT, &actions, fault) ||
        !check_accounts(accounts, fault) || !check_actions(actions, fault))
        return false;
    if (find_statement(statements, label) < json_array_size(statements))
        return sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                             "The Policy already has a statement with the Label %.*s.",
                             SLICE_FORMAT(label));
    json_array_append_new(statements, json_pack("{ss% ss s{so} so ss%}", "Sid", label.data,
                                                label.size, "Effect", "Allow", "Principal", "AWS",
                                                wrap_each(accounts, "arn:aws:iam::", ":root"),
                                                "Action", wrap_each(actions, "SQS:", ""),
                                                "Resource", arn.data, arn.size));
    return true;
}

static bool remove_statement(G_GNUC_UNUSED const struct sqs_call *call, json_t *statements,
                             struct slice label, G_GNUC_UNUSED struct slice arn,
                             struct sqs_fault *fault)
{
    return json_array_remove(statements, find_statement(statements, label)) == 0 ||
           sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                         "The Policy has no statement with the Label %.*s.", SLICE_FORMAT(label));
}

static bool add_permission(const struct sqs_call *call, struct sqs_draft *draft,
                           struct sqs_fault *fault)
{
    return edit_policy(call, draft, add_statement, fault);
}

static bool remove_permission(const struct sqs_call *call, struct sqs_draft *draft,
                              struct sqs_fault *fault)
{
    return edit_policy(call, draft, remove_statement, fault);
}

static void run_add(struct sqs_call *call)
{
    sqs_draft_run_edit(call, add_permission);
}

static void run_remove(struct sqs_call *call)
{
    sqs_draft_run_edit(call, remove_permission);
}

const struct sqs_operation sqs_add_permission = SQS_DRAFTING_OPERATION(run_add);
const struct sqs_operation sqs_remove_permission = SQS_DRAFTING_OPERATION(run_remove);
