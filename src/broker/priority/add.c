/* PRIORITY_ADD. A message that exists keeps the parts of its content that are not given, so its old
 * content is read first. That is done in rounds of bounded size, and the add is decided in the turn
 * in which it finds nothing more to read. */
#include "broker/node.h"
#include "broker/priority/content.h"
#include "broker/priority/progress.h"

#include <inttypes.h>

enum merger {
    MERGER_NONE,    /* there is no old content */
    MERGER_SAME,    /* nothing changes */
    MERGER_CHANGED, /* `merged` has the new content */
    MERGER_DAMAGED,
};

/* All that the request says of one id. */
struct upsert {
    struct priority_new_message given;
    guint hash;

    struct content_place basis; /* the old content that `merger` is about */
    enum merger merger;
    struct buffer merged;
};

struct upserts {
    GArray *being_read; /* of indices into `all`, one for each point of the read */
    size_t next;        /* where the search for old contents goes on */
    uint64_t merged_bytes;
    size_t count;
    struct upsert all[];
};

/* Folding the messages that share an id */

static guint hash_upsert(gconstpointer upsert)
{
    return ((const struct upsert *)upsert)->hash;
}

static gboolean have_same_id(gconstpointer left, gconstpointer right)
{
    return slice_equal(((const struct upsert *)left)->given.addition.id,
                       ((const struct upsert *)right)->given.addition.id);
}

static void fold(struct priority_new_message *earlier, const struct priority_new_message *later)
{
    content_overlay(&earlier->content, &later->content);
    earlier->addition.has_ttl = later->addition.has_ttl;
    earlier->addition.ttl_ms = later->addition.ttl_ms;
    if (later->addition.rescores) {
        earlier->addition.rescores = true;
        earlier->addition.score = later->addition.score;
    }
}

static struct upserts *upserts_create(const struct priority_request *request, uint64_t salt)
{
    struct upserts *upserts = g_malloc0(sizeof *upserts + request->count * sizeof(struct upsert));
    upserts->being_read = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autoptr(GHashTable) by_id = g_hash_table_new(hash_upsert, have_same_id);
    for (size_t i = 0; i < request->count; i++) {
        struct upsert *upsert = &upserts->all[upserts->count];
        upsert->given = request->messages[i];
        upsert->hash = (guint)fingerprint_of(upsert->given.addition.id, salt).low;
        struct upsert *earlier = g_hash_table_lookup(by_id, upsert);
        if (earlier != NULL) {
            fold(&earlier->given, &upsert->given);
        } else {
            g_hash_table_add(by_id, upsert);
            upserts->count++;
        }
    }
    return upserts;
}

void upserts_free(struct upserts *upserts)
{
    if (upserts == NULL)
        return;
    for (size_t i = 0; i < upserts->count; i++)
        buffer_free(&upserts->all[i].merged);
    g_array_unref(upserts->being_read);
    g_free(upserts);
}

/* Merging old contents */

static bool check_content_size(const struct upsert *upsert, const struct priority_content *content,
                               struct error *error)
{
    return content_size(content) <= PRIORITY_MAX_CONTENT_BYTES ||
           error_set(error, ERROR_TOO_LARGE,
                     "with the parts that it keeps, the message \"%.*s\" would take over %" PRIu64
                     " bytes, so nothing was stored",
                     SLICE_FORMAT(upsert->given.addition.id), PRIORITY_MAX_CONTENT_BYTES);
}

static bool check_total(uint64_t bytes, struct error *error)
{
    /* The margin is for the sizes that an encoding adds. */
    return bytes <= COMMAND_MAX_PRODUCE_BYTES + MIB / 4 ||
           error_set(error, ERROR_TOO_LARGE,
                     "with the parts that they keep, the messages would take over %" PRIu64
                     " bytes, so nothing was stored; send fewer at a time",
                     COMMAND_MAX_PRODUCE_BYTES);
}

static bool merge(struct upsert *upsert, const struct point *old, struct error *error)
{
    struct priority_content content;
    if (!old->is_found || !content_decode(slice_of(old->into, old->size), &content)) {
        upsert->merger = MERGER_DAMAGED;
        return true;
    }
    upsert->merger =
        content_overlay(&content, &upsert->given.content) ? MERGER_CHANGED : MERGER_SAME;
    if (upsert->merger == MERGER_CHANGED)
        content_encode(&content, &upsert->merged);
    return check_content_size(upsert, &content, error);
}

/* False if the command is waiting, or has finished. */
static bool merge_read(struct command *command)
{
    struct priority_progress *progress = priority_progress(command);
    struct upserts *upserts = progress->upserts;
    if (!priority_await_read(command))
        return false;
    for (guint i = 0; i < upserts->being_read->len; i++) {
        struct upsert *upsert = &upserts->all[g_array_index(upserts->being_read, size_t, i)];
        bool fits =
            merge(upsert, &g_array_index(progress->read->points, struct point, i), &command->error);
        upserts->merged_bytes += upsert->merged.size;
        if (!fits || !check_total(upserts->merged_bytes, &command->error)) {
            command_finish(command);
            return false;
        }
    }
    g_array_set_size(upserts->being_read, 0);
    g_clear_pointer(&progress->read, point_read_free);
    priority_hold_bytes(command, upserts->merged_bytes);
    return true;
}

/* Finding what to read */

static void prefetch(const struct upserts *upserts, const struct shard *shard, struct slice queue,
                     size_t first)
{
    struct priority_hint hints[PRIORITY_PREFETCH_ITEMS];
    size_t count = MIN(upserts->count - first, G_N_ELEMENTS(hints));
    for (size_t i = 0; i < count; i++) {
        const struct priority_addition *addition = &upserts->all[first + i].given.addition;
        hints[i] = (struct priority_hint){addition->id, addition->score};
    }
    priority_prefetch_all(shard->set, queue, hints, count);
}

/* True if the upsert has a new basis that must be read. */
static bool rebase(struct upserts *upserts, struct upsert *upsert, const struct shard *shard,
                   struct slice queue, uint64_t now_ms)
{
    struct priority_message old;
    if (content_size(&upsert->given.content) == 0)
        return false;
    if (!priority_find(shard->set, queue, upsert->given.addition.id, now_ms, &old))
        old.content = (struct content_place){0};
    if (old.content.offset == upsert->basis.offset && old.content.size == upsert->basis.size)
        return false;
    upserts->merged_bytes -= upsert->merged.size;
    buffer_free(&upsert->merged);
    upsert->merger = MERGER_NONE;
    upsert->basis = old.content;
    return old.content.size > 0;
}

/* Returns the size of the next round's contents. With 0, every upsert is up to date. */
static uint64_t choose_round(struct upserts *upserts, const struct shard *shard, struct slice queue,
                             uint64_t now_ms)
{
    uint64_t bytes = 0;
    for (size_t looked = 0; looked < upserts->count && bytes < COMMAND_GATHER_BYTES; looked++) {
        size_t index = upserts->next;
        upserts->next = (index + 1) % upserts->count;
        if (index % PRIORITY_PREFETCH_ITEMS == 0)
            prefetch(upserts, shard, queue, index);
        if (rebase(upserts, &upserts->all[index], shard, queue, now_ms)) {
            g_array_append_val(upserts->being_read, index);
            bytes += upserts->all[index].basis.size;
        }
    }
    return bytes;
}

static void read_round(struct command *command, const struct shard *shard, uint64_t bytes)
{
    struct priority_progress *progress = priority_progress(command);
    const struct upserts *upserts = progress->upserts;
    if (!broker_can_gather(command->progress.broker)) {
        command_explain_nothing(command);
        command_finish(command);
        return;
    }
    progress->read = point_read_create(bytes);
    priority_hold_bytes(command, upserts->merged_bytes + bytes);
    for (guint i = 0; i < upserts->being_read->len; i++) {
        struct content_place old =
            upserts->all[g_array_index(upserts->being_read, size_t, i)].basis;
        point_read_add(progress->read, old.offset, old.size);
    }
    point_read_start(progress->read, &shard->contents);
    if (!point_read_await(progress->read, &command->progress.waiter))
        priority_yield(command);
}

/* Deciding */

/* All that one command journals must fit a batch. */
static bool check_room(const struct upserts *upserts, const struct shard *shard, struct slice queue,
                       struct error *error)
{
    uint64_t bytes = upserts->merged_bytes;
    for (const struct upsert *upsert = upserts->all; upsert < upserts->all + upserts->count;
         upsert++) {
        if (!check_content_size(upsert, &upsert->given.content, error))
            return false;
        bytes += queue.size + upsert->given.addition.id.size;
        if (upsert->merger == MERGER_NONE || upsert->merger == MERGER_DAMAGED)
            bytes += content_size(&upsert->given.content);
    }
    return check_total(bytes, error) &&
           (upserts->count <= priority_room(shard->set) ||
            error_set(error, ERROR_TOPIC_FULL,
                      "the queue's partition may hold only %d messages, so nothing was stored; "
                      "remove some",
                      PRIORITY_MAX_MESSAGES));
}

/* Of size 0 if the message keeps what it has. */
static struct content_place store_content(const struct upsert *upsert, struct shard *shard,
                                          struct buffer *scratch, uint64_t now_ms)
{
    if (upsert->merger == MERGER_CHANGED)
        return shard_store_content(shard, buffer_slice(&upsert->merged), now_ms);
    if (upsert->merger == MERGER_SAME || content_size(&upsert->given.content) == 0)
        return (struct content_place){0};
    scratch->size = 0;
    content_encode(&upsert->given.content, scratch);
    return shard_store_content(shard, buffer_slice(scratch), now_ms);
}

static void decide(struct command *command, struct shard *shard, uint64_t now_ms)
{
    struct broker *broker = command->progress.broker;
    struct priority_request *request = &command->priority;
    const struct upserts *upserts = priority_progress(command)->upserts;
    struct buffer scratch = {0};
    for (size_t i = 0; i < upserts->count; i++) {
        if (i % PRIORITY_PREFETCH_ITEMS == 0)
            prefetch(upserts, shard, request->queue, i);
        struct priority_addition addition = upserts->all[i].given.addition;
        if (upserts->all[i].merger == MERGER_DAMAGED)
            shard_discard(shard, request->queue, addition.id, now_ms);
        addition.content = store_content(&upserts->all[i], shard, &scratch, now_ms);
        enum priority_outcome outcome = priority_add(shard->set, request->queue, &addition, now_ms);
        request->created += outcome == PRIORITY_CREATED;
        request->updated += outcome == PRIORITY_UPDATED;
        if (outcome == PRIORITY_CREATED)
            trail_note_creation(broker, request->queue, addition.id);
    }
    buffer_free(&scratch);
    shard_tend(shard, now_ms, (uint32_t)request->created); /* so that eviction keeps up */
    pull_lines_wake(broker, request->queue);
    shard_conclude(shard);
}

void priority_run_add(struct command *command, struct shard *shard)
{
    struct priority_progress *progress = priority_progress(command);
    if (progress->upserts == NULL)
        progress->upserts = upserts_create(&command->priority, shard->contents.identity.salt);
    if ((progress->read != NULL && !merge_read(command)) || !command_admit(command, NEED_MESSAGES))
        return;
    uint64_t now_ms = runtime_wall_ms(command->progress.broker->runtime);
    uint64_t unread_bytes = choose_round(progress->upserts, shard, command->priority.queue, now_ms);
    if (unread_bytes > 0) {
        read_round(command, shard, unread_bytes);
    } else if (check_room(progress->upserts, shard, command->priority.queue, &command->error)) {
        decide(command, shard, now_ms);
        command_finish_when_durable(command);
    } else {
        command_finish(command);
    }
}
