/* tags.h: a queue's tags. */
#pragma once

#include "api/sqs/draft.h"

/* Adds or overwrites those in a request's map, which may be NULL. */
bool sqs_tags_apply(struct sqs_draft *draft, const struct sqs_value *given,
                    struct sqs_fault *fault);
