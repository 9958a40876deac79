/* names.h: the URLs and ARNs by which SQS clients know queues. */
#pragma once

#include "api/sqs/call.h"

/* A listing repeats the Host in each of its URLs, so one that is longer than any name is refused.
 */
bool sqs_check_host(const struct http_request *request, struct sqs_fault *fault);

void sqs_append_queue_url(struct buffer *out, const struct sqs_call *call, struct slice queue);
void sqs_append_queue_arn(struct buffer *out, const struct sqs_settings *settings,
                          struct slice queue);

/* The last segment of a URL or of a path, so a bare name too. */
struct slice sqs_queue_of_url(struct slice url);

/* False unless it is an ARN of SQS. Its region and account may be any, so that those in an
 * application's settings need no change. */
bool sqs_queue_of_arn(struct slice arn, struct slice *queue);

bool sqs_is_account(struct slice text);

/* Whether it has only letters, digits, hyphens and underscores. */
bool sqs_is_plain_name(struct slice text);
