#include "api/sqs/queue_attributes.h"

#include "api/sqs/policies.h"
#include "api/sqs/queue.h"
#include "api/sqs/queue_attribute_table.h"

#define FOR_EACH_ATTRIBUTE(item)                                                                   \
    for (const struct sqs_attribute_rule *(item) = sqs_attribute_rules;                            \
         (item) < sqs_attribute_rules + sqs_attribute_rule_count; (item)++)

static uint32_t bit_of(const struct sqs_attribute_rule *attribute)
{
    return UINT32_C(1) << (attribute - sqs_attribute_rules);
}

static bool belongs_to(const struct sqs_attribute_rule *attribute,
                       const struct catalog_topic *queue)
{
    return !attribute->is_for_fifo || sqs_queue_is_fifo(queue);
}

/* NULL on failure. */
static const struct sqs_attribute_rule *find(const struct catalog_topic *queue, struct slice name,
                                             struct sqs_fault *fault)
{
    FOR_EACH_ATTRIBUTE (attribute) {
        if (!slice_equal(name, slice_of_string(attribute->name)))
            continue;
        if (belongs_to(attribute, queue))
            return attribute;
        sqs_fault_set(fault, SQS_INVALID_ATTRIBUTE_NAME,
                      "Unknown Attribute %s: only FIFO queues have it.", attribute->name);
        return NULL;
    }
    sqs_fault_set(fault, SQS_INVALID_ATTRIBUTE_NAME, "Unknown Attribute %.*s.", SLICE_FORMAT(name));
    return NULL;
}

/* Setting and comparing */

bool sqs_queue_attributes_apply(const struct sqs_call *call, struct sqs_draft *draft,
                                const struct sqs_value *given, struct sqs_fault *fault)
{
    SQS_FOR_EACH (item, given) {
        const struct sqs_attribute_rule *attribute = find(&draft->topic, item->name, fault);
        if (attribute == NULL || !sqs_attribute_rule_set(attribute, call, draft, item->text, fault))
            return false;
    }
    return sqs_attribute_rules_check_together(&draft->topic, given, fault);
}

/* Policies that differ only in spacing, or in the order of their members, are the same. */
static bool mean_the_same(struct slice left, struct slice right)
{
    json_auto_t *left_policy = sqs_policy_parse(left);
    json_auto_t *right_policy = sqs_policy_parse(right);
    return slice_equal(left, right) || json_equal(left_policy, right_policy);
}

const char *sqs_queue_attributes_difference(const struct sqs_call *call,
                                            const struct catalog_topic *left,
                                            const struct catalog_topic *right,
                                            const struct sqs_value *given)
{
    FOR_EACH_ATTRIBUTE (attribute) {
        if (sqs_member(given, attribute->name) == NULL)
            continue;
        struct buffer of_left = {0};
        struct buffer of_right = {0};
        sqs_attribute_rule_show(attribute, &(struct sqs_subject){call, left, NULL}, &of_left);
        sqs_attribute_rule_show(attribute, &(struct sqs_subject){call, right, NULL}, &of_right);
        bool is_same = mean_the_same(buffer_slice(&of_left), buffer_slice(&of_right));
        buffer_free(&of_left);
        buffer_free(&of_right);
        if (!is_same)
            return attribute->name;
    }
    return NULL;
}

/* Choosing and writing */

static void add_to_choice(const struct sqs_attribute_rule *attribute,
                          struct sqs_attribute_choice *choice)
{
    choice->rows |= bit_of(attribute);
    choice->has_counts |= attribute->is_count;
}

bool sqs_queue_attributes_choose(const struct catalog_topic *queue, const struct sqs_value *names,
                                 struct sqs_attribute_choice *choice, struct sqs_fault *fault)
{
    *choice = (struct sqs_attribute_choice){0};
    SQS_FOR_EACH (name, names) {
        if (slice_equal(name->text, SLICE("All"))) {
            FOR_EACH_ATTRIBUTE (attribute)
                add_to_choice(attribute, choice);
            continue;
        }
        const struct sqs_attribute_rule *attribute = find(queue, name->text, fault);
        if (attribute == NULL)
            return false;
        add_to_choice(attribute, choice);
    }
    return true;
}

static bool is_listed(const struct sqs_attribute_rule *attribute, const struct catalog_topic *queue)
{
    return belongs_to(attribute, queue) &&
           (!attribute->hides_default || sqs_queue_annexed(queue, attribute->name) != NULL);
}

void sqs_queue_attributes_write(struct sqs_call *call, const struct catalog_topic *queue,
                                const struct describe *report, struct sqs_attribute_choice choice)
{
    struct buffer text = {0};
    sqs_begin_map(&call->output, "Attributes", "Attribute", "Name");
    FOR_EACH_ATTRIBUTE (attribute) {
        text.size = 0;
        if ((choice.rows & bit_of(attribute)) != 0 && is_listed(attribute, queue))
            sqs_attribute_rule_show(attribute, &(struct sqs_subject){call, queue, report}, &text);
        if (text.size > 0)
            sqs_write_entry(&call->output, slice_of_string(attribute->name), buffer_slice(&text));
    }
    sqs_end(&call->output);
    buffer_free(&text);
}
