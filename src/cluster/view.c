#include "cluster/view.h"

#include "base/decimal.h"

#define FORGET_WAIT_MS (2 * SECOND_MS)

struct forgetting {
    struct link link;
    struct timer timer;
    struct cluster *cluster;
    uint64_t server;
    struct error failure; /* should the timer fire with nothing changed */
    void (*done)(void *context, const struct error *failure);
    void *context;
};

static struct cluster *cluster_of(struct overview *overview)
{
    return CONTAINER_OF(overview, struct cluster, overview);
}

static bool is_server(const struct cluster *cluster, uint64_t id)
{
    const struct replica_status *status = proposer_status(cluster->proposer);
    return status_find_server(status, id) < status->server_count;
}

static uint64_t since_ms(const struct cluster *cluster, uint64_t then_ms)
{
    uint64_t now_ms = uv_now(cluster->options.loop);
    return now_ms - MIN(then_ms, now_ms);
}

static struct cluster_view view_cluster(struct overview *overview)
{
    struct cluster *cluster = cluster_of(overview);
    uint64_t stalled_since_ms = proposer_status(cluster->proposer)->stalled_since_ms;
    struct links_statistics links = {0};
    if (cluster->links != NULL)
        links = links_statistics(cluster->links);
    return (struct cluster_view){
        .name = cluster->name,
        .http_address = cluster->http_address,
        .leader = cluster->leader,
        .leaderless_ms = cluster->leader == 0 ? since_ms(cluster, cluster->leader_since_ms) : 0,
        .catalog_bytes = cluster->catalog_bytes,
        .apply_stalled_ms = stalled_since_ms != 0 ? since_ms(cluster, stalled_since_ms) : 0,
        .sent_bytes_total = links.sent_bytes_total,
        .received_bytes_total = links.received_bytes_total,
        .refused_peers_total = links.refusals_total,
        .certificate_expires_at_ms = links.certificate_expires_at_ms,
        .ca_expires_at_ms = links.ca_expires_at_ms,
    };
}

static struct member_view view_member(struct overview *overview, uint64_t id)
{
    struct cluster *cluster = cluster_of(overview);
    struct member_view view = {.is_voter =
                                   status_has_voter(proposer_status(cluster->proposer), id)};
    if (id != cluster->identity.node_id && cluster->links != NULL)
        view.silence_ms = links_silence_ms(cluster->links, id);
    if (cluster->leader == cluster->identity.node_id)
        view.silence_ms = MIN(view.silence_ms, since_ms(cluster, cluster->leader_since_ms));
    return view;
}

/* Forgetting. The leader drops a server with no record once that is safe, so this only waits. */

static void free_forgetting(struct forgetting *forgetting)
{
    timer_stop(forgetting->cluster->options.runtime, &forgetting->timer);
    link_remove(&forgetting->link);
    g_free(forgetting);
}

static void on_forgetting_over(struct timer *timer)
{
    struct forgetting *forgetting = CONTAINER_OF(timer, struct forgetting, timer);
    const struct error *failure = &forgetting->failure;
    forgetting->done(forgetting->context, failure->code != ERROR_NONE ? failure : NULL);
    free_forgetting(forgetting);
}

/* 0 for none. */
static uint64_t find_server(const struct cluster *cluster, struct slice server)
{
    const struct roster *roster = cluster->identity.roster;
    for (guint i = 0; i < roster->members->len; i++) {
        if (slice_equal(server, slice_of_string(roster_at(roster, i)->name)))
            return roster_at(roster, i)->id;
    }
    if (slice_equal(server, slice_of_string(cluster->name)))
        return cluster->identity.node_id;
    uint64_t id = 0;
    return decimal_parse(server, &id) && is_server(cluster, id) ? id : 0;
}

static void forget(struct overview *overview, struct slice server,
                   void (*done)(void *context, const struct error *failure), void *context)
{
    struct cluster *cluster = cluster_of(overview);
    struct forgetting *forgetting = g_new(struct forgetting, 1);
    *forgetting = (struct forgetting){
        .timer.fire = on_forgetting_over, .cluster = cluster, .done = done, .context = context};
    list_append(&cluster->forgettings, &forgetting->link);

    uint64_t id = find_server(cluster, server);
    if (id == 0) {
        member_not_found(&forgetting->failure);
    } else if (id == cluster->leader) {
        error_set(&forgetting->failure, ERROR_INVALID,
                  "that is the leader, which cannot be forgotten: decommission it");
    } else if (roster_find(cluster->identity.roster, id) != NULL) {
        error_set(&forgetting->failure, ERROR_CONFLICT,
                  "that node is still a member: decommission it, or abandon it if its disk is "
                  "lost");
    } else {
        error_set(&forgetting->failure, ERROR_CONFLICT,
                  "dropping it would put the quorum at risk: bring more voters up first");
        forgetting->server = id;
    }
    timer_start(cluster->options.runtime, &forgetting->timer,
                forgetting->server != 0 ? FORGET_WAIT_MS : 1);
}

void view_init(struct cluster *cluster)
{
    cluster->overview = (struct overview){view_cluster, view_member, forget};
    cluster->leader_since_ms = uv_now(cluster->options.loop);
    list_init(&cluster->forgettings);
}

static void log_leader(const struct cluster *cluster)
{
    const struct logger *logger = cluster->options.runtime->logger;
    const struct catalog_member *leader = roster_find(cluster->identity.roster, cluster->leader);
    if (cluster->leader == 0)
        log_write(logger, LOG_INFO, "the catalog has no leader");
    else
        log_write(logger, LOG_INFO, "the catalog's leader is %s",
                  leader != NULL ? leader->name : "a new member");
}

void view_update(struct cluster *cluster)
{
    uint64_t leader = proposer_status(cluster->proposer)->leader;
    if (leader != cluster->leader) {
        cluster->leader = leader;
        cluster->leader_since_ms = uv_now(cluster->options.loop);
        if (cluster->identity.standing == STANDING_MEMBER)
            log_leader(cluster);
    }
    LIST_FOR_EACH_OF (struct forgetting, link, forgetting, &cluster->forgettings) {
        if (forgetting->server != 0 && !is_server(cluster, forgetting->server)) {
            forgetting->failure.code = ERROR_NONE;
            timer_start(cluster->options.runtime, &forgetting->timer, 0);
        }
    }
}

void view_close(struct cluster *cluster)
{
    for (struct link *first; (first = list_pop(&cluster->forgettings)) != NULL;)
        free_forgetting(CONTAINER_OF(first, struct forgetting, link));
}
