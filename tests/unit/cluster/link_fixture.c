#include "unit/cluster/link_fixture.h"

#include "base/list.h"

#include <signal.h>
#include <unistd.h>

enum {
    STEP_MS = 50,
    TURNS_PER_STEP = 16,
};

static uint64_t steady_us(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct rig_node, runtime)->rig->now_ms * 1000;
}

static uint64_t next_random(G_GNUC_UNUSED struct runtime *runtime)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}

static void note_callback(struct rig_node *node)
{
    EXPECT(node->links != NULL);
    if (++node->callbacks_total == node->close_at_callback)
        rig_close(node);
}

static void on_linked(void *context, uint64_t node)
{
    struct rig_ear *ear = context;
    EXPECT(!ear->is_linked[node]);
    ear->is_linked[node] = true;
    ear->links_total++;
    note_callback(ear->node);
}

static void on_unlinked(void *context, uint64_t node)
{
    struct rig_ear *ear = context;
    EXPECT(ear->is_linked[node]);
    ear->is_linked[node] = false;
    note_callback(ear->node);
}

static void on_received(void *context, uint64_t node, struct slice frame)
{
    struct rig_ear *ear = context;
    EXPECT(ear->is_linked[node]);
    g_ptr_array_add(ear->frames, g_bytes_new(frame.data, frame.size));
    note_callback(ear->node);
}

static void on_asked(void *context, struct join_request *request, struct slice question)
{
    struct rig_node *node = context;
    EXPECT(node->request == NULL);
    node->request = request;
    snprintf(node->question, sizeof node->question, "%.*s", SLICE_FORMAT(question));
    note_callback(node);
}

static void on_stream(void *context, int socket)
{
    struct rig_outcome *outcome = context;
    EXPECT(!outcome->is_done);
    outcome->is_done = true;
    outcome->socket = socket;
    note_callback(outcome->node);
}

static void on_raft_accepted(void *context, uint64_t from, int socket)
{
    struct rig_node *node = context;
    EXPECT(from != node->id && from > 0 && from <= RIG_MAX_NODES);
    on_stream(&node->accepted_stream, socket);
}

static void on_disowned(void *context, G_GNUC_UNUSED uint64_t by)
{
    struct rig_node *node = context;
    node->disownments_total++;
    note_callback(node);
}

static void on_answer(void *context, struct slice answer, const struct error *failure)
{
    struct rig_outcome *outcome = context;
    snprintf(outcome->answer, sizeof outcome->answer, "%.*s", SLICE_FORMAT(answer));
    if (failure != NULL)
        outcome->failure = *failure;
    on_stream(outcome, -1);
}

void rig_outcome_clear(struct rig_outcome *outcome)
{
    if (outcome->is_done && outcome->socket >= 0)
        close(outcome->socket);
    *outcome = (struct rig_outcome){.node = outcome->node};
}

void rig_close(struct rig_node *node)
{
    links_close(g_steal_pointer(&node->links));
}

static void free_node(struct rig_node *node)
{
    if (node == NULL)
        return;
    rig_close(node);
    uv_run(&node->loop, UV_RUN_DEFAULT);
    EXPECT_EQUAL(uv_loop_close(&node->loop), 0);
    EXPECT_EQUAL(heap_first_key(&node->runtime.timers), NEVER);
    if (node->request != NULL)
        join_request_answer(node->request, SLICE("too late"));
    rig_outcome_clear(&node->accepted_stream);
    for (size_t i = 0; i < CHANNEL_END; i++)
        g_ptr_array_unref(node->ears[i].frames);
    heap_free(&node->runtime.timers);
    fclose(node->logger.stream);
    free(node->log);
    g_free(node);
}

void rig_free(struct rig *rig)
{
    for (size_t id = 1; id <= RIG_MAX_NODES; id++)
        free_node(rig->nodes[id]);
}

static void free_bytes(void *bytes)
{
    g_bytes_unref(bytes);
}

static struct rig_node *create_node(struct rig *rig, uint64_t id)
{
    static const struct runtime_operations operations = {.steady_us = steady_us,
                                                         .random = next_random};
    signal(SIGPIPE, SIG_IGN);
    free_node(rig->nodes[id]);
    struct rig_node *node = rig->nodes[id] = g_new0(struct rig_node, 1);
    node->rig = rig;
    node->id = id;
    node->logger.stream = open_memstream(&node->log, &node->log_size);
    node->runtime = (struct runtime){.operations = &operations, .logger = &node->logger};
    node->accepted_stream.node = node;
    for (size_t i = 0; i < CHANNEL_END; i++) {
        node->ears[i].node = node;
        node->ears[i].frames = g_ptr_array_new_with_free_func(free_bytes);
    }
    uv_loop_init(&node->loop);
    return node;
}

struct rig_node *rig_start(struct rig *rig, struct rig_options options)
{
    struct rig_node *node = create_node(rig, options.id);
    struct links_options settings = {
        .loop = &node->loop,
        .runtime = &node->runtime,
        .host = options.host != NULL ? options.host : "127.0.0.1",
        .port = options.port,
        .secret = slice_of_string(options.secret != NULL ? options.secret : RIG_SECRET),
        .previous_secret = options.previous_secret,
        .certificate_file = options.certificate_file,
        .key_file = options.key_file,
        .ca_file = options.ca_file,
        .node_id = options.id,
        .context = node,
        .asked_to_join = on_asked,
        .raft_accepted = on_raft_accepted,
        .disowned = on_disowned,
    };
    node->links = links_open(&settings, &node->failure);
    if (node->links == NULL)
        return node;
    node->port = links_port(node->links);
    snprintf(node->address, sizeof node->address,
             strchr(settings.host, ':') != NULL ? "[%s]:%u" : "%s:%u", settings.host, node->port);
    if (!options.is_outside)
        links_enter(node->links, options.cluster != 0 ? options.cluster : RIG_CLUSTER);
    rig_listen(node, CHANNEL_CLUSTER);
    if (!options.is_broker_late)
        rig_listen(node, CHANNEL_BROKER);
    return node;
}

void rig_listen(struct rig_node *node, enum link_channel channel)
{
    struct peers *peers = links_channel(node->links, channel);
    peers->start(
        peers, &(struct peers_listener){&node->ears[channel], on_linked, on_unlinked, on_received});
}

void rig_aim(struct rig_node *from, const struct rig_node *to)
{
    links_set_members(from->links, &(struct link_target){to->id, to->address, NULL}, 1, NULL, 0);
}

bool rig_are_linked(const struct rig_node *one, const struct rig_node *other)
{
    return one->ears[CHANNEL_CLUSTER].is_linked[other->id] &&
           other->ears[CHANNEL_CLUSTER].is_linked[one->id];
}

void rig_link(struct rig_node *from, const struct rig_node *to)
{
    rig_aim(from, to);
    RIG_AWAIT(from->rig, rig_are_linked(from, to));
}

void rig_send(struct rig_node *from, enum link_channel channel, uint64_t to, struct slice body)
{
    struct peers *peers = links_channel(from->links, channel);
    peers->send(peers, to, slice_of(body.data, body.size / 3), slice_after(body, body.size / 3));
}

uint64_t rig_backlog_bytes(struct rig_node *from, uint64_t to)
{
    struct peers *peers = links_channel(from->links, CHANNEL_BROKER);
    return peers->backlog_bytes(peers, to);
}

void rig_dial_raft(struct rig_node *from, uint64_t to, struct rig_outcome *outcome)
{
    *outcome = (struct rig_outcome){.node = from};
    links_dial_raft(from->links, to, on_stream, outcome);
    EXPECT(!outcome->is_done);
}

void rig_ask(struct rig_node *from, const char *address, struct rig_outcome *outcome)
{
    *outcome = (struct rig_outcome){.node = from};
    links_ask_to_join(from->links, address, SLICE("may I?"), 10 * SECOND_MS, on_answer, outcome);
    EXPECT(!outcome->is_done);
}

const char *rig_log(struct rig_node *node)
{
    fflush(node->logger.stream);
    return node->log;
}

uint64_t rig_refusals(const struct rig_node *node)
{
    return links_statistics(node->links).refusals_total;
}

void rig_turn_node(struct rig_node *node)
{
    runtime_run_timers(&node->runtime);
    uv_run(&node->loop, UV_RUN_NOWAIT);
}

void rig_turn(struct rig *rig)
{
    for (size_t id = 1; id <= RIG_MAX_NODES; id++) {
        if (rig->nodes[id] != NULL && !rig->nodes[id]->is_paused)
            rig_turn_node(rig->nodes[id]);
    }
}

void rig_pass(struct rig *rig, uint64_t duration_ms)
{
    for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += STEP_MS) {
        rig->now_ms += STEP_MS;
        for (size_t i = 0; i < TURNS_PER_STEP; i++)
            rig_turn(rig);
    }
}
