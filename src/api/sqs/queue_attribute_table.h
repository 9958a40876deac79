/* queue_attribute_table.h: each attribute of a queue: its values, and where its topic keeps it. */
#pragma once

#include "api/sqs/draft.h"

enum {
    SQS_MAX_ATTRIBUTE_RULES = 32, /* a choice has a bit for each */
};

/* What attributes are read from. */
struct sqs_subject {
    const struct sqs_call *call;
    const struct catalog_topic *queue;
    const struct describe *report;
};

/* An attribute is a number, a word, or text. One with no `set` is read-only. */
struct sqs_attribute_rule {
    const char *name;

    /* A number is within these, and a word counts as its index among `words`. */
    uint64_t min;
    uint64_t max;
    const char *const *words;
    uint64_t (*get)(const struct sqs_attribute_rule *self, const struct sqs_subject *subject);
    bool (*set)(const struct sqs_attribute_rule *self, struct sqs_draft *draft, uint64_t value,
                struct sqs_fault *fault);

    enum topic_setting setting; /* if it is one */
    uint64_t unit;              /* of the setting, in one of the attribute's */
    uint64_t default_value;     /* if it is in the annex */

    /* Text is in the annex unless it has `show_text`. It is not listed while it is empty. */
    void (*show_text)(const struct sqs_call *call, const struct catalog_topic *queue,
                      struct buffer *out);
    bool (*set_text)(const struct sqs_call *call, struct sqs_draft *draft, struct slice text,
                     struct sqs_fault *fault);

    bool is_for_fifo;
    bool is_count;
    bool hides_default; /* it is listed only once it has been set */
};

extern const struct sqs_attribute_rule sqs_attribute_rules[];
extern const size_t sqs_attribute_rule_count;

bool sqs_attribute_rule_set(const struct sqs_attribute_rule *attribute, const struct sqs_call *call,
                            struct sqs_draft *draft, struct slice text, struct sqs_fault *fault);

/* Appends nothing for text that is not set. */
void sqs_attribute_rule_show(const struct sqs_attribute_rule *attribute,
                             const struct sqs_subject *subject, struct buffer *out);

/* What ties one attribute to another, once all in a request's map have been set. */
bool sqs_attribute_rules_check_together(const struct catalog_topic *queue,
                                        const struct sqs_value *given, struct sqs_fault *fault);

/* Whether such a map has FifoQueue, and that is true. */
bool sqs_attribute_rules_ask_for_fifo(const struct sqs_value *given);
