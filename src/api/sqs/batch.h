/* batch.h: what the three batch actions share. An answer lists its successes and then its failures:
 *
 *     sqs_begin_list(out, "Successful", "DeleteMessageBatchResultEntry");
 *     sqs_begin_success(out, entry);
 *     sqs_end(out);
 *     sqs_end(out);
 *     sqs_begin_failures(out);
 *     sqs_write_failure(out, other_entry, &fault);
 *     sqs_end(out);
 */
#pragma once

#include "api/sqs/input.h"
#include "api/sqs/output.h"

enum {
    SQS_MAX_BATCH_ENTRIES = 10,
};

/* Gives a list of 1 to SQS_MAX_BATCH_ENTRIES structures, each with a valid Id of its own. */
bool sqs_read_entries(const struct sqs_value *input, const struct sqs_value **entries,
                      struct sqs_fault *fault);

/* Begins an item, and writes the entry's Id in it. */
void sqs_begin_success(struct sqs_output *out, const struct sqs_value *entry);

void sqs_begin_failures(struct sqs_output *out);
void sqs_write_failure(struct sqs_output *out, const struct sqs_value *entry,
                       const struct sqs_fault *fault);
