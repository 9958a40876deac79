/* priority.h: what the verbs of priority queues share. */
#pragma once

#include "cli/admin.h"

#define PRIORITY_QUEUE_OPERAND                                                                     \
    {                                                                                              \
        .name = "QUEUE", .suggest = suggest_queues                                                 \
    }

/* Reads a flag that holds a number or "now", if it was given, into a field of `body`. */
bool priority_set_score(const struct call *call, const struct flag *flag, json_t *body,
                        const char *field, struct error *error);

/* Says that the call's QUEUE has no message with its ID, and returns false. */
bool priority_refuse_missing(const struct call *call, struct error *error);
