/* Bringing a shard's set back from its log of changes, a slice at a time. */
#include "broker/node.h"
#include "broker/priority/shard.h"

#include <inttypes.h>

#define SLICE_BYTES (64 * KIB)

static void skip_to(struct shard *shard, uint64_t offset)
{
    struct broker *broker = shard_broker(shard);
    uint64_t lost = offset - shard->load_offset;
    shard->load_offset = offset;
    if (lost == 0)
        return;
    shard->has_damaged_changes = true;
    broker->priority.figures.corrupt_total += lost;
    log_write(broker->runtime->logger, LOG_ERROR,
              "priority queues, partition %" PRIu32 ": skipped %" PRIu64 " unreadable record(s) of "
              "changes, so the messages in those may be missing or as they were before",
              shard->partition->index, lost);
}

/* READ_DONE if there is more. */
static enum read_status apply_slice(struct shard *shard, struct error *error)
{
    shard->load_offset = MAX(shard->load_offset, shard->changes.start_offset);
    struct log_reader reader = {.log = &shard->changes,
                                .waiter = &shard->load.waiter,
                                .end_offset = shard->changes.end_offset,
                                .reads_ahead = true};
    log_reader_seek(&reader, shard->load_offset);
    for (uint64_t bytes = 0; bytes < SLICE_BYTES;) {
        struct message run;
        enum read_status status = log_reader_next(&reader, &run, error);
        skip_to(shard, status == READ_DONE ? run.offset : MIN(reader.offset, reader.end_offset));
        if (status != READ_DONE)
            return status;
        if (!priority_apply(shard->set, run.payload, error))
            return READ_FAILED;
        shard->load_offset++;
        bytes += run.payload.size;
    }
    return READ_DONE;
}

static void note_trouble(struct shard *shard, const struct error *error)
{
    if (g_strcmp0(shard->load_trouble, error->message) != 0)
        log_write(shard_broker(shard)->runtime->logger, LOG_ERROR,
                  "priority queues, partition %" PRIu32 ": %s; they are not served until a retry "
                  "works",
                  shard->partition->index, error->message);
    g_free(shard->load_trouble);
    shard->load_trouble = g_strdup(error->message);
}

void shard_load(struct chore *chore)
{
    struct shard *shard = CONTAINER_OF(chore, struct shard, load);
    if (shard->is_loaded)
        return;
    uint64_t began_us = runtime_steady_us(chore->broker->runtime);
    struct error error;
    enum read_status status = apply_slice(shard, &error);
    priority_figures_note_task(chore->broker, TASK_LOAD, began_us);
    if (status == READ_FAILED)
        note_trouble(shard, &error);
    else if (status != READ_PENDING)
        g_clear_pointer(&shard->load_trouble, g_free);
    if (status == READ_END) {
        shard->is_loaded = true;
        shard_resume(shard);
        survey_plan(&chore->broker->priority.survey);
    }
    if (status == READ_END || status == READ_FAILED)
        priority_hub_review(chore->broker);
    chore_follow_up(chore, status);
}
