#include "api/sqs/batch.h"

#include "api/sqs/names.h"

enum {
    MAX_ENTRY_ID_BYTES = 80,
};

/* Empty if it is absent, or is not text. */
static struct slice entry_id(const struct sqs_value *entry)
{
    const struct sqs_value *id = sqs_member(entry, "Id");
    return id != NULL && id->kind == SQS_TEXT ? id->text : (struct slice){0};
}

static bool check_ids(const struct sqs_value *entries, struct sqs_fault *fault)
{
    struct slice ids[SQS_MAX_BATCH_ENTRIES];
    size_t count = 0;
    SQS_FOR_EACH (entry, entries) {
        struct slice id = entry_id(entry);
        if (id.size == 0 || id.size > MAX_ENTRY_ID_BYTES || !sqs_is_plain_name(id))
            return sqs_fault_set(fault, SQS_INVALID_BATCH_ENTRY_ID,
                                 "The Id of entry %zu must be 1 to %d letters, digits, hyphens or "
                                 "underscores.",
                                 count + 1, MAX_ENTRY_ID_BYTES);
        for (size_t i = 0; i < count; i++) {
            if (slice_equal(ids[i], id))
                return sqs_fault_set(fault, SQS_BATCH_ENTRY_IDS_NOT_DISTINCT,
                                     "Two entries have the Id %.*s.", SLICE_FORMAT(id));
        }
        ids[count++] = id;
    }
    return true;
}

bool sqs_read_entries(const struct sqs_value *input, const struct sqs_value **entries,
                      struct sqs_fault *fault)
{
    *entries = NULL;
    if (!sqs_read_list(input, "Entries", SQS_MAP, entries, fault))
        return false;
    if (sqs_count(*entries) == 0)
        return sqs_fault_set(fault, SQS_EMPTY_BATCH_REQUEST, "A batch needs at least one entry.");
    if (sqs_count(*entries) > SQS_MAX_BATCH_ENTRIES)
        return sqs_fault_set(fault, SQS_TOO_MANY_ENTRIES_IN_BATCH_REQUEST,
                             "A batch may have at most %d entries, and this one has %u.",
                             SQS_MAX_BATCH_ENTRIES, sqs_count(*entries));
    return check_ids(*entries, fault);
}

void sqs_begin_success(struct sqs_output *out, const struct sqs_value *entry)
{
    sqs_begin_item(out);
    sqs_write_text(out, "Id", entry_id(entry));
}

void sqs_begin_failures(struct sqs_output *out)
{
    sqs_begin_list(out, "Failed", "BatchResultErrorEntry");
}

void sqs_write_failure(struct sqs_output *out, const struct sqs_value *entry,
                       const struct sqs_fault *fault)
{
    sqs_begin_item(out);
    sqs_write_text(out, "Id", entry_id(entry));
    sqs_write_boolean(out, "SenderFault", sqs_fault_is_senders(fault->type));
    sqs_write_text(out, "Code", slice_of_string(sqs_fault_names(fault->type).code));
    sqs_write_text(out, "Message", slice_of_string(fault->message));
    sqs_end(out);
}
