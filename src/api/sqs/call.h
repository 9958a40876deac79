/* call.h: one SQS request on its way through the API, and what every action needs to serve it. */
#pragma once

#include "api/quota.h"
#include "api/sqs/api.h"
#include "api/sqs/input.h"
#include "api/sqs/output.h"
#include "base/uuid.h"

/* The dispatcher owns it, until the action's `finish` has run. */
struct sqs_call {
    struct sqs_api *api;
    const struct sqs_options *options;
    struct sqs_digests *digests; /* the API's */
    struct http_request *request;
    const struct sqs_action *action; /* NULL until it is known */
    struct caller caller;
    const struct sqs_value *input; /* lent until the answer */
    struct sqs_output output;
    struct slice queue; /* the name that the action's target gives; it lasts until `finish` */
    void *state;        /* the operation's own `state_bytes`, zeroed at first */

    struct command command; /* for the action to fill in; its topic is `queue` at first */
    bool is_answer_dropped; /* a fault went out in its place */
    bool audits_refusal;    /* from the login until the broker has the change */
    struct quota_claim claim;
};

/* What an action does. Only `run` is required. */
struct sqs_operation {
    size_t state_bytes;

    /* Answers, now or later. The call is gone once it is answered. */
    void (*run)(struct sqs_call *call);

    /* These two are as in struct http_handler, and come only after `run`. */
    void (*interrupt)(struct sqs_call *call);
    void (*finish)(struct sqs_call *call, bool sent);
};

static inline struct sqs_call *sqs_call_of(struct command *command)
{
    return CONTAINER_OF(command, struct sqs_call, command);
}

static inline const struct catalog *sqs_call_catalog(const struct sqs_call *call)
{
    return broker_catalog(call->options->broker);
}

/* The call's queue, lent as by the catalog; or NULL, with SQS_QUEUE_DOES_NOT_EXIST. */
const struct catalog_topic *sqs_call_find_queue(const struct sqs_call *call,
                                                struct sqs_fault *fault);

/* These two count the call against its user's cap, and fail with SQS_REQUEST_THROTTLED. */
bool sqs_call_open_consume(struct sqs_call *call, struct sqs_fault *fault);
bool sqs_call_open_produce(struct sqs_call *call, size_t message_count, struct sqs_fault *fault);

/* Submits the call's command, which the action has filled in but for these two and the caller. */
void sqs_call_submit(struct sqs_call *call, enum command_kind kind,
                     void (*done)(struct command *command));

/* Makes the command as it was at first, for an action that needs several. */
void sqs_call_reset_command(struct sqs_call *call);

/* The rest answer the call. */

/* With what has been written to `output`. */
void sqs_call_answer(struct sqs_call *call);

void sqs_call_fail(struct sqs_call *call, const struct sqs_fault *fault);
void sqs_call_fail_with_error(struct sqs_call *call, const struct error *error);

/* If the command failed, answers with its error and returns true. */
bool sqs_call_answer_failure(struct sqs_call *call);

/* A `done` for a command whose action has no output. */
void sqs_call_answer_command(struct command *command);
