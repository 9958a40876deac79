#include "fleet.h"

#define SILENCE_US (PEERS_SILENCE_MS * 1000)

enum news {
    NEWS_FRAME,
    NEWS_LINKED,
    NEWS_UNLINKED,
};

struct packet {
    enum news news;
    uint32_t session;
    uint64_t due_us;
    size_t size;
    char bytes[];
};

G_STATIC_ASSERT((int)NETWORK_PORTS >= (int)FLEET_MAX_HOSTS);

static struct host *host_of(struct peers *peers)
{
    return CONTAINER_OF(peers, struct host, port.peers);
}

static struct link_end *end_at(struct host *host, const struct host *peer)
{
    return &host->port.ends[peer->index];
}

/* Arriving */

static void hear(struct host *host, struct host *from, const struct packet *packet)
{
    const struct peers_listener *listener = &host->port.listener;
    if (packet->news == NEWS_FRAME) {
        listener->received(listener->context, from->id, slice_of(packet->bytes, packet->size));
        return;
    }
    bool is_up = packet->news == NEWS_LINKED;
    sim_trace(&host->fleet->sim, "finds its link to %s %s", from->name, is_up ? "up" : "down");
    end_at(host, from)->believed = is_up ? packet->session : 0;
    (is_up ? listener->linked : listener->unlinked)(listener->context, from->id);
}

static bool has_arrival(struct link_end *end, uint64_t now_us)
{
    const struct packet *packet = g_queue_peek_head(&end->inbound);
    return packet != NULL && packet->due_us <= now_us;
}

static void take_arrivals(void *context)
{
    struct host *host = context;
    uint64_t now_us = host->fleet->sim.now_us;
    FOR_EACH_HOST (from, host->fleet) {
        struct link_end *end = end_at(host, from);
        while (has_arrival(end, now_us)) {
            g_autofree struct packet *packet = g_queue_pop_head(&end->inbound);
            end->bytes -= packet->size;
            hear(host, from, packet);
        }
    }
}

/* The caller fills in the bytes. */
static struct packet *post(struct host *from, struct host *to, enum news news, size_t size)
{
    struct sim *sim = &from->fleet->sim;
    struct link_end *end = end_at(to, from);
    uint64_t due_us = sim->now_us + sim_magnitude(sim, 10, from->fleet->network.max_delay_us);
    end->free_at_us = MAX(end->free_at_us, due_us);
    end->bytes += size;
    struct packet *packet = g_malloc(sizeof *packet + size);
    *packet = (struct packet){news, end->session, end->free_at_us, size};
    g_queue_push_tail(&end->inbound, packet);
    sim_runtime_after(&to->runtime, packet->due_us - sim->now_us, take_arrivals, to);
    return packet;
}

/* Breaking and mending */

static void drop_tail(struct sim *sim, struct link_end *end, uint32_t count)
{
    for (struct packet *last;
         count > 0 && (last = g_queue_peek_tail(&end->inbound)) != NULL && last->news == NEWS_FRAME;
         count--) {
        sim_count(sim, TALLY_FRAME_DROPPED);
        end->bytes -= last->size;
        g_free(g_queue_pop_tail(&end->inbound));
    }
}

static void break_end(struct host *from, struct host *to, bool is_silent)
{
    struct sim *sim = &to->fleet->sim;
    struct link_end *end = end_at(to, from);
    drop_tail(sim, end,
              sim_chance(sim, 30) ? 0 : sim_between(sim, 0, UINT64_C(2) * end->inbound.length));
    uint64_t noticed_us = sim->now_us + (is_silent ? sim_between(sim, 1, SILENCE_US) : 0);
    end->free_at_us = MAX(end->free_at_us, noticed_us);
    post(from, to, NEWS_UNLINKED, 0);
    end->session = 0;
}

static void break_link(struct host *one, struct host *other, bool is_silent)
{
    if (end_at(one, other)->session == 0)
        return;
    sim_count(&one->fleet->sim, TALLY_LINK_BROKEN);
    one->fleet->tracker.disturbances++;
    break_end(one, other, is_silent);
    break_end(other, one, is_silent);
}

static void make_link(struct host *one, struct host *other)
{
    struct network *network = &one->fleet->network;
    end_at(one, other)->session = end_at(other, one)->session = ++network->sessions;
    post(one, other, NEWS_LINKED, 0);
    post(other, one, NEWS_LINKED, 0);
}

static bool has_fallen_silent(const struct host *host)
{
    return host->hung_since_us != 0 && host->fleet->sim.now_us - host->hung_since_us >= SILENCE_US;
}

void network_review(struct fleet *fleet)
{
    FOR_EACH_HOST (one, fleet) {
        for (struct host *other = fleet->hosts; other < one; other++) {
            if (has_fallen_silent(one) || has_fallen_silent(other))
                break_link(one, other, false);
            else if (end_at(one, other)->session == 0 && one->port.is_open && other->port.is_open &&
                     network_reaches(one, other))
                make_link(one, other);
        }
    }
}

void network_break(struct host *one, struct host *other)
{
    sim_trace(&one->fleet->sim, "the link of %s and %s breaks", one->name, other->name);
    break_link(one, other, false);
}

void network_sever(struct host *one, struct host *other)
{
    drop_tail(&one->fleet->sim, end_at(one, other), UINT32_MAX);
    drop_tail(&one->fleet->sim, end_at(other, one), UINT32_MAX);
    network_break(one, other);
}

void network_stall(struct host *from, struct host *to, uint64_t duration_ms)
{
    ASSERT(duration_ms < PEERS_SILENCE_MS);
    sim_trace(&from->fleet->sim, "frames from %s to %s are held up", from->name, to->name);
    struct link_end *end = end_at(to, from);
    end->free_at_us = MAX(end->free_at_us, from->fleet->sim.now_us + duration_ms * 1000);
}

void network_cut(struct host *one, struct host *other)
{
    sim_trace(&one->fleet->sim, "%s is cut off from %s", one->name, other->name);
    end_at(one, other)->is_cut = end_at(other, one)->is_cut = true;
    break_link(one, other, true);
}

void network_split(struct fleet *fleet, uint32_t group)
{
    sim_count(&fleet->sim, TALLY_CLUSTER_SPLIT);
    FOR_EACH_HOST (one, fleet) {
        FOR_EACH_HOST (other, fleet) {
            if ((group >> one->index & 1) != 0 && (group >> other->index & 1) == 0)
                network_cut(one, other);
        }
    }
}

void network_heal(struct fleet *fleet)
{
    sim_trace(&fleet->sim, "the network is whole");
    FOR_EACH_HOST (one, fleet) {
        FOR_EACH_HOST (other, fleet)
            end_at(one, other)->is_cut = false;
    }
}

bool network_reaches(const struct host *one, const struct host *other)
{
    return host_is_awake(one) && host_is_awake(other) && !one->port.ends[other->index].is_cut;
}

/* The interface */

static void start(struct peers *peers, const struct peers_listener *listener)
{
    struct port *port = &host_of(peers)->port;
    port->listener = *listener;
    port->is_open = true;
}

static void send_frame(struct peers *peers, uint64_t node, struct slice head, struct slice body)
{
    struct host *from = host_of(peers);
    struct host *to = fleet_find_host(from->fleet, node);
    CHECK(to != NULL && to != from, "%s sent a frame to no other host", from->name);
    CHECK(head.size + body.size <= PEERS_MAX_FRAME_BYTES, "a frame is too large for a link");
    const struct link_end *end = end_at(from, to);
    if (from->disk.is_dead || end->session == 0 || end->believed != end->session)
        return;
    struct packet *packet = post(from, to, NEWS_FRAME, head.size + body.size);
    if (head.size > 0)
        memcpy(packet->bytes, head.data, head.size);
    if (body.size > 0)
        memcpy(packet->bytes + head.size, body.data, body.size);
}

static uint64_t backlog_bytes(struct peers *peers, uint64_t node)
{
    struct host *from = host_of(peers);
    struct host *to = fleet_find_host(from->fleet, node);
    return to != NULL && end_at(from, to)->session != 0 ? end_at(to, from)->bytes : 0;
}

void port_init(struct port *port)
{
    *port = (struct port){.peers = {start, send_frame, backlog_bytes}};
}

void port_stop(struct port *port, bool says_goodbye)
{
    struct host *host = host_of(&port->peers);
    port->is_open = false;
    FOR_EACH_HOST (other, host->fleet) {
        break_link(host, other, !says_goodbye);
        struct link_end *end = end_at(host, other);
        g_queue_clear_full(&end->inbound, g_free);
        *end = (struct link_end){.is_cut = end->is_cut};
    }
}
