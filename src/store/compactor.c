#include "store/message.h"
#include "store/parts.h"

/* What the job needs as it goes through the source, block by block. */
struct copying {
    struct compactor *compactor;
    struct disk_file *from;
    struct disk_file *to;
    guint next_wanted;
    struct buffer records;
    struct buffer kept;
};

static bool has_wanted_below(const struct copying *copying, uint64_t offset)
{
    const GArray *wanted = copying->compactor->wanted;
    return copying->next_wanted < wanted->len &&
           g_array_index(wanted, uint64_t, copying->next_wanted) < offset;
}

/* Passes every wanted offset below `offset`, and says whether there was one. */
static bool pass_wanted_below(struct copying *copying, uint64_t offset)
{
    guint before = copying->next_wanted;
    while (has_wanted_below(copying, offset))
        copying->next_wanted++;
    return copying->next_wanted > before;
}

static void keep_wanted_records(struct copying *copying, uint64_t block_bytes)
{
    for (struct slice rest = buffer_slice(&copying->records); rest.size > 0;) {
        struct slice record = message_record_take(&rest);
        uint64_t offset = message_record_offset(record);
        pass_wanted_below(copying, offset);
        if (pass_wanted_below(copying, offset + 1)) {
            buffer_append(&copying->kept, record);
            segment_note_record(copying->compactor->copy, record, block_bytes);
        }
    }
}

static bool write_kept(struct copying *copying, struct error *error)
{
    struct slice bytes = buffer_slice(&copying->kept);
    copying->kept.size = 0;
    return disk_write(copying->to, copying->compactor->copy->end.position - bytes.size, bytes,
                      error);
}

static bool copy_blocks(struct copying *copying, uint64_t block_bytes, struct error *error)
{
    const struct segment *source = copying->compactor->source;
    segment_append_file_header(copying->compactor->copy, &copying->kept);
    if (!write_kept(copying, error))
        return false;

    for (guint block = 0; block < source->blocks->len; block++) {
        struct segment_edge end = segment_block_end(source, block);
        if (!has_wanted_below(copying, end.offset))
            continue;
        if (!read_records(copying->from, source->log.salt, segment_block(source, block).position,
                          end.position, &copying->records, &copying->compactor->damage_end, error))
            return false;
        keep_wanted_records(copying, block_bytes);
        pass_wanted_below(copying, end.offset);
        if (!write_kept(copying, error))
            return false;
    }
    return true;
}

/* The source is closed and wholly written, so the loop changes nothing that this reads. */
static void copy_segment(struct job *job)
{
    struct store *store = CONTAINER_OF(job, struct store, compactor.job);
    struct compactor *compactor = &store->compactor;
    struct error *error = &compactor->result;
    struct copying copying = {.compactor = compactor};

    copying.from = disk_open(store->disk, compactor->source->path, DISK_EXISTING, error);
    if (copying.from != NULL)
        copying.to = disk_open(store->disk, compactor->copy->path, DISK_REPLACE, error);
    if (copying.to != NULL && copy_blocks(&copying, store->options.block_bytes, error) &&
        disk_sync(copying.to, error))
        compactor->outcome = save_directory(store->disk, SEGMENT_DIRECTORY, error);

    disk_close(copying.from);
    disk_close(copying.to);
    buffer_free(&copying.records);
    buffer_free(&copying.kept);
}

static void announce_copy(struct store *store)
{
    struct compactor *compactor = &store->compactor;
    compactor->copy->end.offset = compactor->source->end.offset;
    struct buffer description = {0};
    segment_describe(compactor->copy, &description);
    store->statistics.compactions_total++;
    compactor->done(compactor->context, buffer_slice(&description));
    buffer_free(&description);
}

static void finish_copy(struct job *job)
{
    struct store *store = CONTAINER_OF(job, struct store, compactor.job);
    struct compactor *compactor = &store->compactor;
    if (compactor->outcome == SAVE_FATAL)
        store_end(store, &compactor->result);
    if (compactor->outcome == SAVE_RETRY)
        log_write(store->runtime->logger, LOG_WARN, "compacting a segment: %s",
                  compactor->result.message);

    if (compactor->outcome == SAVE_DONE && !compactor->source->removed &&
        !compactor->is_abandoned && accept_damage(compactor->source, compactor->damage_end) &&
        store_has_room(store, NEED_REMOVAL))
        announce_copy(store);
    else
        segment_files_discard(store, compactor->copy->path);
    segment_unpin(compactor->source);
    compactor_clear(compactor);
}

static void on_source_written(struct waiter *waiter)
{
    struct store *store = CONTAINER_OF(waiter, struct store, compactor.waiter);
    struct compactor *compactor = &store->compactor;
    struct segment *source = compactor->source;
    if (source->removed) {
        compactor_clear(compactor);
        return;
    }
    compactor->copy =
        segment_create(source->log, source->first_offset, source->generation + ++source->rewrites,
                       segment_block(source, 0).time_ms);
    compactor->outcome = SAVE_RETRY;
    compactor->damage_end = 0;
    segment_pin(source);
    runtime_submit(store->runtime, &compactor->job, LANE_POOL);
}

void compactor_start(struct segment *segment, GArray *wanted, compaction_callback *done,
                     void *context)
{
    struct compactor *compactor = &segment->store->compactor;
    ASSERT(compactor->source == NULL);
    segment->closed = true;
    compactor->source = segment_ref(segment);
    compactor->wanted = wanted;
    compactor->done = done;
    compactor->context = context;
    compactor->is_abandoned = false;
    if (segment->written.position == segment->end.position)
        on_source_written(&compactor->waiter);
    else
        segment_writer_await(segment->store, &compactor->waiter);
}

void compactor_abandon(struct store *store, struct log_identity log)
{
    const struct segment *source = store->compactor.source;
    if (source != NULL && source->log.topic_id == log.topic_id &&
        source->log.partition == log.partition && source->log.kind == log.kind)
        store->compactor.is_abandoned = true;
}

bool compactor_is_idle(const struct store *store)
{
    return store->compactor.source == NULL;
}

void compactor_init(struct compactor *compactor)
{
    compactor->waiter.resume = on_source_written;
    compactor->job = (struct job){copy_segment, finish_copy};
}

void compactor_clear(struct compactor *compactor)
{
    waiter_cancel(&compactor->waiter);
    g_clear_pointer(&compactor->source, segment_unref);
    g_clear_pointer(&compactor->copy, segment_unref);
    g_clear_pointer(&compactor->wanted, g_array_unref);
}
