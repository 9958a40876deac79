/* draft.h: a queue as a request would leave it, and the change to the catalog that makes it so. */
#pragma once

#include "api/sqs/call.h"

/* Zeroed, it holds nothing. */
struct sqs_draft {
    /* Its id is 0 if the queue is yet to be created. Its annex is its own, and may be edited. */
    struct catalog_topic topic;

    uint32_t altered; /* TOPIC_BITs */
    bool alters_retry;
    uint64_t dead_letter_id;
    uint32_t retries; /* over all its openings */
};

/* These two drop whatever it held. */
void sqs_draft_open(struct sqs_draft *draft, const struct catalog_topic *topic);
void sqs_draft_open_new(struct sqs_draft *draft, struct slice name,
                        const struct topic_settings *settings);

void sqs_draft_set(struct sqs_draft *draft, enum topic_setting setting, uint64_t value);

/* A NULL target for none. */
void sqs_draft_set_dead_letters(struct sqs_draft *draft, const struct catalog_topic *target,
                                uint32_t max_deliveries);

/* An object in the annex, which is added if it is missing. */
json_t *sqs_draft_section(struct sqs_draft *draft, const char *name);

/* Keeps an attribute in the annex, or with empty text removes it. The text must be UTF-8. */
void sqs_draft_annex(struct sqs_draft *draft, const char *attribute, struct slice text);

/* Notes the time, for LastModifiedTimestamp. */
void sqs_draft_touch(struct sqs_draft *draft, const struct sqs_call *call);

/* The rest are for operations whose state is a draft. */
#define SQS_DRAFTING_OPERATION(run_function)                                                       \
    {                                                                                              \
        .state_bytes = sizeof(struct sqs_draft), .run = (run_function), .finish = sqs_draft_finish \
    }

/* Creates the queue, or alters it unless it has changed since the draft was opened. */
void sqs_draft_submit(struct sqs_call *call, void (*done)(struct command *command));

/* False if the command succeeded. Otherwise this answers with its error, or runs the operation
 * again if it lost to another change to the draft's queue. */
bool sqs_draft_handle_failure(struct sqs_call *call);

/* Opens a draft of the call's queue, and submits it if `edit` passes. Answers with no output. */
typedef bool sqs_edit(const struct sqs_call *call, struct sqs_draft *draft,
                      struct sqs_fault *fault);
void sqs_draft_run_edit(struct sqs_call *call, sqs_edit *edit);

void sqs_draft_finish(struct sqs_call *call, bool sent);
