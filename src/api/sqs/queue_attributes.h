/* queue_attributes.h: the attributes that a request names, set in a draft or read from a queue. */
#pragma once

#include "api/sqs/draft.h"

/* Sets those in a request's map, which may be NULL. After a failure the draft is of no use. */
bool sqs_queue_attributes_apply(const struct sqs_call *call, struct sqs_draft *draft,
                                const struct sqs_value *given, struct sqs_fault *fault);

/* Of those that were applied, the name of one in which the two differ, or NULL. */
const char *sqs_queue_attributes_difference(const struct sqs_call *call,
                                            const struct catalog_topic *left,
                                            const struct catalog_topic *right,
                                            const struct sqs_value *given);

struct sqs_attribute_choice {
    uint32_t rows; /* of the table, a bit for each */
    bool has_counts;
};

/* From a request's list of names, which may be NULL. */
bool sqs_queue_attributes_choose(const struct catalog_topic *queue, const struct sqs_value *names,
                                 struct sqs_attribute_choice *choice, struct sqs_fault *fault);

/* Writes the result's Attributes. `report` may be NULL unless the choice has counts. */
void sqs_queue_attributes_write(struct sqs_call *call, const struct catalog_topic *queue,
                                const struct describe *report, struct sqs_attribute_choice choice);
