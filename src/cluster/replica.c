#include "cluster/replica.h"

#include "base/list.h"
#include "catalog/catalog.h"
#include "cluster/frame.h"
#include "cluster/raft_store.h"

enum {
    ELECTION_TIMEOUT_MS = 500,
    HEARTBEAT_MS = 50,
    MIN_CAPACITY_KIB = 4096, /* left in libraft's segments, for it to take an entry */
    MAX_PROPOSALS = 16384,   /* that libraft has yet to finish */
};

struct replica {
    const struct cluster_options *options;
    const struct consensus_listener *listener;
    struct catalog *catalog;

    struct raft raft;
    struct raft_fsm machine;
    struct raft_store store;
    bool raft_is_open;
    bool caught_up;
    bool failed;

    uv_check_t end_of_turn; /* libraft has no callback for a change of leader */
    struct list unanswered; /* of proposals, oldest first */
    size_t proposal_count;
};

struct proposal {
    struct raft_apply request;
    struct replica *replica;
    struct link link; /* listed until it is applied or refused */
    uint64_t token;
    uint64_t deadline_ms;
};

/* Returns a status that stops libraft from applying anything more. */
static int fail(struct replica *replica, const struct error *cause)
{
    if (!replica->failed) {
        struct error error;
        error_set(&error, cause->code, "cannot use the catalog in %s: %s%s",
                  replica->options->data_dir, cause->message,
                  cause->code == ERROR_CORRUPT ? "; restore the data folder from a backup" : "");
        replica->failed = true;
        replica->listener->failed(replica->listener->context, &error);
    }
    return RAFT_MALFORMED;
}

static int apply_entry(struct raft_fsm *machine, const struct raft_buffer *frame, void **result)
{
    struct replica *replica = machine->data;
    struct slice entry;
    struct catalog_verdict verdict;
    struct error error;
    if (!frame_unwrap(slice_of(frame->base, frame->len), &entry, &error) ||
        !catalog_apply(replica->catalog, entry, &verdict, &error)) {
        error_prefix(&error, "entry %llu", raft_last_applied(&replica->raft) + 1);
        return fail(replica, &error);
    }
    *result = NULL;
    raft_store_note_applied(&replica->store, raft_last_applied(&replica->raft) + 1);
    replica->listener->apply(replica->listener->context, entry);
    return 0;
}

static int take_snapshot(struct raft_fsm *machine, struct raft_buffer **frames, unsigned *count)
{
    struct replica *replica = machine->data;
    struct buffer snapshot = {0};
    catalog_save(replica->catalog, &snapshot);
    *count = 1;
    *frames = raft_malloc(sizeof **frames);
    ASSERT(*frames != NULL);
    **frames = frame_wrap(buffer_slice(&snapshot));
    buffer_free(&snapshot);
    return 0;
}

static int restore_snapshot(struct raft_fsm *machine, struct raft_buffer *frame)
{
    struct replica *replica = machine->data;
    struct slice snapshot;
    struct error error;
    if (!frame_unwrap(slice_of(frame->base, frame->len), &snapshot, &error) ||
        !catalog_restore(replica->catalog, snapshot, &error)) {
        error_prefix(&error, "the latest snapshot");
        return fail(replica, &error);
    }
    replica->listener->restore(replica->listener->context, snapshot);
    raft_free(frame->base); /* ours only on success */
    return 0;
}

static void refuse(struct replica *replica, uint64_t token, enum error_code code, const char *why)
{
    struct error error;
    error_set(&error, code, "%s", why);
    replica->listener->refused(replica->listener->context, token, &error);
}

static void give_up_on(struct proposal *proposal)
{
    link_remove(&proposal->link);
    refuse(proposal->replica, proposal->token, ERROR_OUTCOME_UNKNOWN,
           "the catalog has not confirmed it, and the change may still be applied: "
           "check before you try again");
}

static void on_proposal_done(struct raft_apply *request, int status, G_GNUC_UNUSED void *result)
{
    struct proposal *proposal = CONTAINER_OF(request, struct proposal, request);
    if (status != 0 && link_is_listed(&proposal->link))
        give_up_on(proposal);
    link_remove(&proposal->link);
    proposal->replica->proposal_count--;
    g_free(proposal);
}

static int submit(struct replica *replica, struct slice entry, uint64_t token)
{
    /* libraft refuses entries while it has no segment ready, and makes one only for an entry. So
     * after a start on a full disk it would refuse them for good. */
    raft_set_capacity_threshold(&replica->raft,
                                raft_store_has_room(&replica->store) ? 0 : MIN_CAPACITY_KIB);

    struct proposal *proposal = g_new0(struct proposal, 1);
    struct raft_buffer frame = frame_wrap(entry);
    int status = raft_apply(&replica->raft, &proposal->request, &frame, 1, on_proposal_done);
    if (status != 0) {
        /* Only these two come before libraft has taken the frame. */
        if (status == RAFT_NOTLEADER || status == RAFT_NOSPACE)
            raft_free(frame.base);
        g_free(proposal);
        return status;
    }
    proposal->replica = replica;
    proposal->token = token;
    proposal->deadline_ms = uv_now(replica->end_of_turn.loop) + replica->options->timeout_ms;
    list_append(&replica->unanswered, &proposal->link);
    replica->proposal_count++;
    return 0;
}

void replica_propose(struct replica *replica, struct slice entry, uint64_t token)
{
    bool has_room = !replica->failed && replica->proposal_count < MAX_PROPOSALS;
    int status = has_room ? submit(replica, entry, token) : RAFT_NOTLEADER;
    if (status == 0)
        return;
    if (status == RAFT_NOSPACE) {
        refuse(replica, token, ERROR_DISK_FULL, "the disk is too full for the catalog: free some");
        return;
    }
    refuse(replica, token, ERROR_UNAVAILABLE, "the catalog cannot take a change now: try again");
    if (status != RAFT_NOTLEADER) {
        struct error error;
        raft_store_error(&error, status, raft_errmsg(&replica->raft));
        fail(replica, &error);
    }
}

/* A leader holds every committed entry, so one that has applied its whole log has caught up. Unlike
 * a barrier, this needs no write: a node can start, and be drained, on a full disk. */
static void check_caught_up(struct replica *replica)
{
    struct raft *raft = &replica->raft;
    if (replica->caught_up || replica->failed || raft_state(raft) != RAFT_LEADER ||
        raft_last_applied(raft) < raft_last_index(raft))
        return;
    replica->caught_up = true;
    replica->listener->caught_up(replica->listener->context);
}

/* libraft's heartbeat makes sure that turns keep coming. */
static void on_end_of_turn(uv_check_t *handle)
{
    struct replica *replica = CONTAINER_OF(handle, struct replica, end_of_turn);
    check_caught_up(replica);

    /* libraft retries a failed write for ever, and a client should not wait that long. */
    for (struct link *first; (first = list_first(&replica->unanswered)) != NULL;) {
        struct proposal *proposal = CONTAINER_OF(first, struct proposal, link);
        if (proposal->deadline_ms > uv_now(handle->loop) ||
            proposal->request.index <= raft_last_applied(&replica->raft))
            break;
        give_up_on(proposal);
    }
}

static bool start_raft(struct replica *replica, struct error *error)
{
    struct raft *raft = &replica->raft;
    const struct cluster_options *options = replica->options;
    int status =
        raft_init(raft, &replica->store.io, &replica->machine, FOUNDER_RAFT_ID, options->node_id);
    if (status != 0)
        return raft_store_error(error, status, raft_errmsg(raft));
    replica->raft_is_open = true;

    raft_set_pre_vote(raft, true);
    raft_set_election_timeout(raft, ELECTION_TIMEOUT_MS);
    raft_set_heartbeat_timeout(raft, HEARTBEAT_MS);
    raft_set_snapshot_threshold(raft, options->snapshot_entries);
    raft_set_snapshot_trailing(raft, 2 * options->snapshot_entries);
    status = raft_start(raft);
    return status == 0 || raft_store_error(error, status, raft_errmsg(raft));
}

struct replica *replica_start(uv_loop_t *loop, const struct cluster_options *options,
                              const struct consensus_listener *listener)
{
    struct replica *replica = g_new0(struct replica, 1);
    replica->options = options;
    replica->listener = listener;
    replica->catalog = catalog_create();
    replica->machine = (struct raft_fsm){
        .version = 1,
        .data = replica,
        .apply = apply_entry,
        .snapshot = take_snapshot,
        .restore = restore_snapshot,
    };
    list_init(&replica->unanswered);
    uv_check_init(loop, &replica->end_of_turn);

    struct error error;
    if (!raft_store_open(&replica->store, loop, options, &error) || !start_raft(replica, &error)) {
        fail(replica, &error);
        return replica;
    }
    uv_check_start(&replica->end_of_turn, on_end_of_turn);
    check_caught_up(replica);
    return replica;
}

void replica_stop(struct replica *replica)
{
    uv_close((uv_handle_t *)&replica->end_of_turn, NULL);
    if (replica->raft_is_open)
        raft_close(&replica->raft, NULL);
}

void replica_free(struct replica *replica)
{
    ASSERT(replica->proposal_count == 0);
    raft_store_close(&replica->store);
    catalog_destroy(replica->catalog);
    g_free(replica);
}
