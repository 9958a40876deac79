#include "cluster/cluster.h"

#include "base/list.h"
#include "base/units.h"
#include "cluster/replica.h"

enum letter_kind {
    /* To the Raft thread. */
    LETTER_PROPOSE,
    LETTER_STOP,

    /* From it: one for each of the listener's callbacks. */
    LETTER_RESTORE,
    LETTER_APPLY,
    LETTER_CAUGHT_UP,
    LETTER_REFUSED,
    LETTER_FAILED,
};

struct letter {
    enum letter_kind kind;
    uint64_t token;
    struct error error;
    size_t size;
    char bytes[];
};

/* It holds at most a letter for each proposal that is out, after the history that is replayed at
 * the start, which snapshots keep short. */
struct mailbox {
    GAsyncQueue *letters;
    uv_async_t bell;
};

struct cluster {
    struct consensus consensus;
    struct cluster_options options;

    /* The node's side. */
    struct mailbox from_raft;
    struct consensus_listener listener;
    bool released;
    GThread *thread;

    /* The Raft thread's side. */
    struct mailbox to_raft;
    uv_loop_t raft_loop;
    struct replica *replica;
};

struct cluster_options cluster_default_options(void)
{
    return (struct cluster_options){.snapshot_entries = 1024, .timeout_ms = 10 * SECOND_MS};
}

static void post(struct mailbox *mailbox, struct letter heading, struct slice bytes)
{
    struct letter *letter = g_malloc(sizeof *letter + bytes.size);
    *letter = heading;
    letter->size = bytes.size;
    if (bytes.size > 0)
        memcpy(letter->bytes, bytes.data, bytes.size);

    /* Ring under the lock, or the reader could act on LETTER_STOP and close the bell meanwhile. */
    g_async_queue_lock(mailbox->letters);
    g_async_queue_push_unlocked(mailbox->letters, letter);
    uv_async_send(&mailbox->bell);
    g_async_queue_unlock(mailbox->letters);
}

static void post_restore(void *mailbox, struct slice snapshot)
{
    post(mailbox, (struct letter){.kind = LETTER_RESTORE}, snapshot);
}

static void post_apply(void *mailbox, struct slice entry)
{
    post(mailbox, (struct letter){.kind = LETTER_APPLY}, entry);
}

static void post_caught_up(void *mailbox)
{
    post(mailbox, (struct letter){.kind = LETTER_CAUGHT_UP}, SLICE(""));
}

static void post_refused(void *mailbox, uint64_t token, const struct error *error)
{
    post(mailbox, (struct letter){.kind = LETTER_REFUSED, .token = token, .error = *error},
         SLICE(""));
}

static void post_failed(void *mailbox, const struct error *error)
{
    post(mailbox, (struct letter){.kind = LETTER_FAILED, .error = *error}, SLICE(""));
}

/* Runs on the thread that the letter was sent to. */
static void act_on(struct cluster *cluster, const struct letter *letter)
{
    const struct consensus_listener *listener = &cluster->listener;
    struct slice bytes = slice_of(letter->bytes, letter->size);
    switch (letter->kind) {
    case LETTER_PROPOSE:
        replica_propose(cluster->replica, bytes, letter->token);
        break;
    case LETTER_STOP:
        replica_stop(cluster->replica);
        uv_close((uv_handle_t *)&cluster->to_raft.bell, NULL);
        break;
    case LETTER_RESTORE:
        listener->restore(listener->context, bytes);
        break;
    case LETTER_APPLY:
        listener->apply(listener->context, bytes);
        break;
    case LETTER_CAUGHT_UP:
        listener->caught_up(listener->context);
        break;
    case LETTER_REFUSED:
        listener->refused(listener->context, letter->token, &letter->error);
        break;
    case LETTER_FAILED:
        listener->failed(listener->context, &letter->error);
        break;
    }
}

static void on_bell(uv_async_t *bell)
{
    struct cluster *cluster = bell->data;
    struct mailbox *mailbox = CONTAINER_OF(bell, struct mailbox, bell);
    if (mailbox == &cluster->from_raft && !cluster->released)
        return;

    /* Only those that are here now: an answer to one of them belongs to a later turn. */
    for (int left = g_async_queue_length(mailbox->letters); left > 0; left--) {
        g_autofree struct letter *letter = g_async_queue_pop(mailbox->letters);
        act_on(cluster, letter);
    }
}

static void *run_raft_thread(void *context)
{
    struct cluster *cluster = context;
    const struct consensus_listener forwarder = {
        .context = &cluster->from_raft,
        .restore = post_restore,
        .apply = post_apply,
        .caught_up = post_caught_up,
        .refused = post_refused,
        .failed = post_failed,
    };
    cluster->replica = replica_start(&cluster->raft_loop, &cluster->options, &forwarder);
    uv_run(&cluster->raft_loop, UV_RUN_DEFAULT);
    replica_free(cluster->replica);
    return NULL;
}

static void start(struct consensus *consensus, const struct consensus_listener *listener)
{
    struct cluster *cluster = CONTAINER_OF(consensus, struct cluster, consensus);
    ASSERT(cluster->thread == NULL);
    cluster->listener = *listener;
    cluster->thread = g_thread_new("raft", run_raft_thread, cluster);
}

static void propose(struct consensus *consensus, struct slice entry, uint64_t token)
{
    struct cluster *cluster = CONTAINER_OF(consensus, struct cluster, consensus);
    post(&cluster->to_raft, (struct letter){.kind = LETTER_PROPOSE, .token = token}, entry);
}

static void open_mailbox(struct cluster *cluster, struct mailbox *mailbox, uv_loop_t *loop)
{
    /* A loop gets what its async handles need when it is made, so this cannot fail. */
    int status = uv_async_init(loop, &mailbox->bell, on_bell);
    ASSERT(status == 0);
    mailbox->bell.data = cluster;
    mailbox->letters = g_async_queue_new_full(g_free);
}

struct cluster *cluster_create(const struct cluster_options *options, struct error *error)
{
    struct cluster *cluster = g_new0(struct cluster, 1);
    int status = uv_loop_init(&cluster->raft_loop);
    if (status != 0) {
        error_set_errno(error, -status, "making the catalog's event loop");
        g_free(cluster);
        return NULL;
    }
    cluster->consensus = (struct consensus){.start = start, .propose = propose};
    cluster->options = *options;
    open_mailbox(cluster, &cluster->from_raft, options->loop);
    open_mailbox(cluster, &cluster->to_raft, &cluster->raft_loop);
    return cluster;
}

struct consensus *cluster_consensus(struct cluster *cluster)
{
    return &cluster->consensus;
}

void cluster_release(struct cluster *cluster)
{
    cluster->released = true;
    uv_async_send(&cluster->from_raft.bell);
}

static void free_cluster(uv_handle_t *bell)
{
    struct cluster *cluster = bell->data;
    g_async_queue_unref(cluster->from_raft.letters);
    g_async_queue_unref(cluster->to_raft.letters);
    g_free(cluster);
}

void cluster_destroy(struct cluster *cluster)
{
    if (cluster == NULL)
        return;
    if (cluster->thread != NULL) {
        post(&cluster->to_raft, (struct letter){.kind = LETTER_STOP}, SLICE(""));
        g_thread_join(cluster->thread);
    } else {
        uv_close((uv_handle_t *)&cluster->to_raft.bell, NULL);
        uv_run(&cluster->raft_loop, UV_RUN_DEFAULT);
    }
    int status = uv_loop_close(&cluster->raft_loop);
    ASSERT(status == 0);
    uv_close((uv_handle_t *)&cluster->from_raft.bell, free_cluster);
}
