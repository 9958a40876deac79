/* These play both libraft and its I/O, with the guard between them. */
#include "base/list.h"
#include "cluster/raft/guard.h"
#include "unit/test.h"

#include <glib.h>

struct bench {
    struct raft raft;
    struct raft_io io;
    struct raft_guard guard;
    raft_io_recv_cb deliver;
    struct raft_io_snapshot_put *write;
    bool is_written;
    int send_status;
    struct error failure;

    struct raft_message received[4];
    size_t received_count;
    int role_when_received;
};

static struct bench *bench_of(struct raft_io *io)
{
    return CONTAINER_OF(io, struct bench, io);
}

static int io_start(struct raft_io *io, G_GNUC_UNUSED unsigned tick_ms,
                    G_GNUC_UNUSED raft_io_tick_cb tick, raft_io_recv_cb receive)
{
    bench_of(io)->deliver = receive;
    return 0;
}

static int io_put(struct raft_io *io, G_GNUC_UNUSED unsigned trailing,
                  struct raft_io_snapshot_put *request,
                  G_GNUC_UNUSED const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    request->cb = done;
    bench_of(io)->write = request;
    return 0;
}

static int io_send(G_GNUC_UNUSED struct raft_io *io, struct raft_io_send *request,
                   G_GNUC_UNUSED const struct raft_message *message, raft_io_send_cb sent)
{
    sent(request, 0);
    return 0;
}

static int io_fail_to_vote(struct raft_io *io, G_GNUC_UNUSED raft_id vote)
{
    g_strlcpy(io->errmsg, "the disk is gone", sizeof io->errmsg);
    return RAFT_IOERR;
}

static raft_time io_time(G_GNUC_UNUSED struct raft_io *io)
{
    return 1000;
}

static void raft_receive(struct raft_io *io, struct raft_message *message)
{
    struct bench *bench = bench_of(io);
    bench->received[bench->received_count++] = *message;
    bench->role_when_received = raft_role(&bench->raft);
    if (message->type == RAFT_INSTALL_SNAPSHOT)
        raft_free(message->install_snapshot.data.base);
    if (message->type == RAFT_APPEND_ENTRIES && message->append_entries.n_entries > 0) {
        raft_free(message->append_entries.entries[0].batch);
        raft_free(message->append_entries.entries);
    }
}

static void on_heard(G_GNUC_UNUSED struct raft_guard *guard,
                     G_GNUC_UNUSED const struct raft_message *message)
{
}

static void on_written(struct raft_io_snapshot_put *request, G_GNUC_UNUSED int status)
{
    ((struct bench *)request->data)->is_written = true;
}

static void on_sent(struct raft_io_send *request, int status)
{
    ((struct bench *)request->data)->send_status = status;
}

static void on_failed(struct raft_guard *guard, const struct error *error)
{
    CONTAINER_OF(guard, struct bench, guard)->failure = *error;
    guard->is_halted = true;
}

static void bench_init(struct bench *bench)
{
    *bench = (struct bench){.guard = {.heard = on_heard, .failed = on_failed}};
    bench->raft.id = 1;
    bench->raft.state = RAFT_FOLLOWER;
    bench->raft.io = &bench->io;
    bench->io = (struct raft_io){.data = &bench->raft,
                                 .start = io_start,
                                 .snapshot_put = io_put,
                                 .send = io_send,
                                 .set_vote = io_fail_to_vote,
                                 .time = io_time};
    raft_guard_install(&bench->guard, &bench->raft);
    bench->io.start(&bench->io, 1, NULL, raft_receive);
}

static void deliver_snapshot(struct bench *bench)
{
    struct raft_message message = {.type = RAFT_INSTALL_SNAPSHOT};
    message.install_snapshot.data.base = raft_malloc(8);
    bench->deliver(&bench->io, &message);
}

TEST(a_snapshot_from_the_leader_is_dropped_only_while_one_is_being_written)
{
    struct bench bench;
    bench_init(&bench);
    struct raft_io_snapshot_put own = {.data = &bench};
    bench.io.snapshot_put(&bench.io, 2048, &own, NULL, on_written);
    deliver_snapshot(&bench);
    EXPECT_EQUAL(bench.received_count, 0);

    bench.write->cb(bench.write, 0);
    EXPECT(bench.is_written);
    bench.io.snapshot_put(&bench.io, 0, &own, NULL, on_written);
    deliver_snapshot(&bench);
    EXPECT_EQUAL(bench.received_count, 1);

    bench.raft.snapshot.installing = true;
    deliver_snapshot(&bench);
    EXPECT_EQUAL(bench.received_count, 1);
}

TEST(a_configuration_always_reaches_libraft_as_the_first_of_its_entries)
{
    struct bench bench;
    bench_init(&bench);
    const enum raft_entry_type types[] = {RAFT_COMMAND, RAFT_BARRIER, RAFT_CHANGE, RAFT_CHANGE,
                                          RAFT_COMMAND};
    struct raft_entry *entries = raft_calloc(G_N_ELEMENTS(types), sizeof *entries);
    void *batch = raft_malloc(8);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        entries[i] = (struct raft_entry){.term = 2 + i, .type = types[i], .batch = batch};
    struct raft_message message = {.type = RAFT_APPEND_ENTRIES};
    message.append_entries = (struct raft_append_entries){.prev_log_index = 10,
                                                          .prev_log_term = 1,
                                                          .entries = entries,
                                                          .n_entries = G_N_ELEMENTS(types)};
    bench.deliver(&bench.io, &message);

    const unsigned index_term_count[][3] = {{10, 1, 2}, {12, 3, 1}, {13, 4, 2}};
    EXPECT_EQUAL(bench.received_count, G_N_ELEMENTS(index_term_count));
    for (size_t i = 0; i < G_N_ELEMENTS(index_term_count); i++) {
        EXPECT_EQUAL(bench.received[i].append_entries.prev_log_index, index_term_count[i][0]);
        EXPECT_EQUAL(bench.received[i].append_entries.prev_log_term, index_term_count[i][1]);
        EXPECT_EQUAL(bench.received[i].append_entries.n_entries, index_term_count[i][2]);
    }
}

TEST(a_message_about_old_entries_cannot_lower_the_commit_index)
{
    struct bench bench;
    bench_init(&bench);
    bench.raft.commit_index = 10;
    for (raft_index previous = 9; previous <= 10; previous++) {
        struct raft_message message = {.type = RAFT_APPEND_ENTRIES};
        message.append_entries.prev_log_index = previous;
        message.append_entries.leader_commit = 12;
        bench.deliver(&bench.io, &message);
    }
    EXPECT_EQUAL(bench.received[0].append_entries.leader_commit, 0);
    EXPECT_EQUAL(bench.received[1].append_entries.leader_commit, 12);
}

TEST(a_standby_may_vote_for_a_candidate_once_its_leader_has_gone_quiet)
{
    struct bench bench;
    bench_init(&bench);
    struct raft_server self = {.id = 1, .role = RAFT_STANDBY};
    bench.raft.configuration = (struct raft_configuration){&self, 1};
    bench.raft.election_timeout = 500;
    struct raft_message request = {.type = RAFT_REQUEST_VOTE};
    bench.deliver(&bench.io, &request);
    EXPECT(bench.received[0].request_vote.disrupt_leader);
    EXPECT_EQUAL(bench.role_when_received, RAFT_VOTER);
    EXPECT_EQUAL(self.role, RAFT_STANDBY);

    bench.deliver(&bench.io, &(struct raft_message){.type = RAFT_APPEND_ENTRIES});
    bench.deliver(&bench.io, &request);
    EXPECT(!bench.received[2].request_vote.disrupt_leader);
}

TEST(a_vote_that_cannot_be_stored_is_never_sent)
{
    struct bench bench;
    bench_init(&bench);
    bench.io.set_vote(&bench.io, 2);
    EXPECT_CONTAINS(bench.failure.message, "the disk is gone");

    struct raft_io_send request = {.data = &bench};
    struct raft_message vote = {.type = RAFT_REQUEST_VOTE_RESULT};
    EXPECT_EQUAL(bench.io.send(&bench.io, &request, &vote, on_sent), 0);
    EXPECT_EQUAL(bench.send_status, RAFT_CANCELED);
}

TEST(a_follower_is_sent_one_snapshot_in_an_election_timeout)
{
    struct bench bench;
    bench_init(&bench);
    bench.raft.election_timeout = 500;
    struct raft_io_send request = {.data = &bench};
    const int node_and_status[][2] = {{2, 0}, {2, RAFT_BUSY}, {3, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(node_and_status); i++) {
        struct raft_message message = {.type = RAFT_INSTALL_SNAPSHOT,
                                       .server_id = (raft_id)node_and_status[i][0]};
        bench.io.send(&bench.io, &request, &message, on_sent);
        EXPECT_EQUAL(bench.send_status, node_and_status[i][1]);
    }
}
