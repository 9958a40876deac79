#include "cluster/raft/leadership.h"

#include "base/list.h"
#include "broker/overview.h"
#include "cluster/mailbox.h"
#include "cluster/raft/electorate.h"
#include "cluster/raft/guard.h"

#include <inttypes.h>

struct follower {
    uint64_t id;
    raft_time heard_at_ms; /* 0 if not in this term */
    raft_index told_index; /* the last that it has been told is committed */
};

static raft_time now_ms(const struct leadership *leadership)
{
    return leadership->raft->io->time(leadership->raft->io);
}

static struct follower *find_follower(struct leadership *leadership, uint64_t id)
{
    GArray *followers = leadership->followers;
    for (guint i = 0; i < followers->len; i++) {
        if (g_array_index(followers, struct follower, i).id == id)
            return &g_array_index(followers, struct follower, i);
    }
    struct follower follower = {.id = id};
    g_array_append_val(followers, follower);
    return &g_array_index(followers, struct follower, followers->len - 1);
}

void leadership_note_heard(struct leadership *leadership, uint64_t node)
{
    if (leadership->term != 0)
        find_follower(leadership, node)->heard_at_ms = now_ms(leadership);
}

static raft_index confirmed_index(const struct raft *raft, uint64_t id)
{
    raft_index index = 0;
    raft_match_index(raft, id, &index);
    return index;
}

/* Telling of commits */

static void on_notice_sent(struct raft_io_send *request, G_GNUC_UNUSED int status)
{
    g_free(request);
}

/* libraft would wait for the next heartbeat. This is an extra one, about an entry that the follower
 * has confirmed, so its answer changes nothing here. */
static void tell_of_commits(struct leadership *leadership, uint64_t id)
{
    struct raft *raft = leadership->raft;
    struct follower *follower = find_follower(leadership, id);
    raft_index index = MIN(confirmed_index(raft, id), raft_commit_index(raft));
    if (index <= follower->told_index || index < leadership->first_index)
        return;
    follower->told_index = index;

    struct raft_message notice = {.type = RAFT_APPEND_ENTRIES, .server_id = id};
    notice.append_entries = (struct raft_append_entries){
        .term = leadership->term,
        .prev_log_index = index,
        .prev_log_term = leadership->term,
        .leader_commit = index,
    };
    raft->io->send(raft->io, g_new0(struct raft_io_send, 1), &notice, on_notice_sent);
}

/* Following the catalog's members */

static struct seat describe_seat(struct leadership *leadership, uint64_t id, enum seat_role role)
{
    struct raft *raft = leadership->raft;
    const struct catalog_member *member = catalog_find_member_id(leadership->catalog, id);
    raft_time heard_at_ms = find_follower(leadership, id)->heard_at_ms;
    raft_time silence_ms = now_ms(leadership) - MAX(heard_at_ms, leadership->began_at_ms);
    struct seat seat = {.id = id, .role = role, .is_leader = id == raft->id};
    seat.is_live = seat.is_leader || (heard_at_ms != 0 && silence_ms < raft->election_timeout);
    seat.is_dead = !seat.is_leader && silence_ms >= MEMBER_DEAD_AFTER_MS;
    seat.has_whole_log = confirmed_index(raft, id) == raft_last_index(raft);
    if (member != NULL) {
        seat.is_member = true;
        seat.is_draining = member->is_draining;
        seat.holds_partitions = !member_holds_nothing(member);
    }
    return seat;
}

static struct seat_change plan(struct leadership *leadership)
{
    static const enum seat_role roles[] = {
        [RAFT_STANDBY] = SEAT_STANDBY, [RAFT_VOTER] = SEAT_VOTER, [RAFT_SPARE] = SEAT_SPARE};
    const struct raft_configuration *servers = &leadership->raft->configuration;
    struct seat seats[MAX_SERVERS];
    size_t count = 0;
    for (; count < servers->n && count < MAX_SERVERS; count++) {
        const struct raft_server *server = &servers->servers[count];
        seats[count] = describe_seat(leadership, server->id, roles[server->role]);
    }
    FOR_EACH_MEMBER (member, leadership->catalog) {
        raft_index index = 0;
        if (count < MAX_SERVERS && raft_match_index(leadership->raft, member->id, &index) != 0)
            seats[count++] = describe_seat(leadership, member->id, SEAT_NONE);
    }
    return electorate_plan(seats, count, leadership->is_retiring);
}

static void on_changed(struct raft_change *change, G_GNUC_UNUSED int status)
{
    change->cb = NULL;
}

static void on_transferred(struct raft_transfer *transfer)
{
    transfer->cb = NULL;
}

static int begin_step(struct leadership *leadership, struct seat_change step)
{
    struct raft *raft = leadership->raft;
    struct raft_change *change = &leadership->change;
    char address[sizeof "18446744073709551615"]; /* unused, but each must have its own */
    switch (step.action) {
    case SEAT_ADD:
        g_snprintf(address, sizeof address, "%" PRIu64, step.id);
        return raft_add(raft, change, step.id, address, on_changed);
    case SEAT_MAKE_STANDBY:
        return raft_assign(raft, change, step.id, RAFT_STANDBY, on_changed);
    case SEAT_MAKE_VOTER:
        return raft_assign(raft, change, step.id, RAFT_VOTER, on_changed);
    case SEAT_REMOVE:
        return raft_remove(raft, change, step.id, on_changed);
    case SEAT_MAKE_LEADER:
        return raft_transfer(raft, &leadership->transfer, step.id, on_transferred);
    case SEAT_KEEP:
        break;
    }
    return RAFT_CANCELED;
}

static void follow_members(struct leadership *leadership)
{
    static const char *const doings[] = {
        [SEAT_ADD] = "adding",
        [SEAT_MAKE_STANDBY] = "making a standby of",
        [SEAT_MAKE_VOTER] = "giving a vote to",
        [SEAT_REMOVE] = "removing",
        [SEAT_MAKE_LEADER] = "handing the leadership to",
    };
    if (leadership->change.cb != NULL || leadership->transfer.cb != NULL ||
        leadership->raft->configuration_uncommitted_index != 0)
        return;
    struct seat_change step = plan(leadership);
    if (begin_step(leadership, step) != 0) {
        leadership->change.cb = NULL;
        return;
    }
    const struct catalog_member *member = catalog_find_member_id(leadership->catalog, step.id);
    log_write(leadership->logger, LOG_INFO, "%s %s", doings[step.action],
              member != NULL ? member->name : "a former member");
}

/* Beginning to lead */

static void on_barrier(struct raft_barrier *barrier, int status)
{
    struct leadership *leadership = CONTAINER_OF(barrier, struct leadership, barrier);
    barrier->cb = NULL;
    if (status == 0 && barrier->index >= leadership->first_index)
        leadership->is_established = true;
}

static void establish(struct leadership *leadership)
{
    struct raft *raft = leadership->raft;
    if (raft_needs_no_barrier(raft))
        leadership->is_established = true;
    else if (leadership->barrier.cb == NULL &&
             raft_barrier(raft, &leadership->barrier, on_barrier) != 0)
        leadership->barrier.cb = NULL;
}

void leadership_clear(struct leadership *leadership)
{
    leadership->term = 0;
    leadership->is_established = false;
    g_clear_pointer(&leadership->followers, g_array_unref);
}

void leadership_review(struct leadership *leadership)
{
    struct raft *raft = leadership->raft;
    if (raft_state(raft) != RAFT_LEADER || raft_current_term(raft) != leadership->term)
        leadership_clear(leadership);
    if (raft_state(raft) != RAFT_LEADER)
        return;
    if (leadership->term == 0) {
        leadership->term = raft_current_term(raft);
        leadership->began_at_ms = now_ms(leadership);
        leadership->first_index = raft_last_index(raft) + 1;
        leadership->followers = g_array_new(false, false, sizeof(struct follower));
    }
    if (!leadership->is_established)
        establish(leadership);

    for (unsigned i = 0; i < raft->configuration.n; i++) {
        if (raft->configuration.servers[i].id != raft->id)
            tell_of_commits(leadership, raft->configuration.servers[i].id);
    }
    if (leadership->is_established)
        follow_members(leadership);
}
