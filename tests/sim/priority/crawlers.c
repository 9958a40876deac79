#include "crawlers.h"

#include <inttypes.h>

#define WATCH_PAUSE_MS UINT64_C(150)

enum {
    BALLAST_SIZE = 1500,
};

struct visit {
    struct crawler *crawler;
    struct docket *docket;
    struct reply reply;
    void *door;
    void *handle; /* NULL once it has been answered, and only lingers */
    uint64_t since_us;
    bool is_cancelled;
    bool is_watch;
};

static struct stage *stage_of(const struct crawler *crawler)
{
    return crawler->crawlers->stage;
}

static bool is_poll(const struct visit *visit)
{
    return visit->handle != NULL && !visit->is_cancelled && visit->docket->call.wait_ms > 0;
}

/* NULL for none. */
static struct visit *oldest_poll(const struct crawler *crawler)
{
    FOR_EACH (struct visit, visit, crawler->visits) {
        if (is_poll(visit))
            return visit;
    }
    return NULL;
}

/* Answers */

static void check_error(const struct crawler *crawler, const struct error *error)
{
    struct stage *stage = stage_of(crawler);
    enum error_code code = error->code;
    if (code == ERROR_NONE || code == ERROR_CANCELLED || code == ERROR_DRAINING)
        return;
    bool is_passing = code >= ERROR_BUSY && code <= ERROR_IO && code != ERROR_TOPIC_FULL;
    CHECK(is_passing && !crawler->crawlers->is_inspecting && !stage->weather(stage).is_calm,
          "a call on %s failed with %s: %s", crawler->queue, error_code_name(code), error->message);
    if (code == ERROR_DISK_FULL)
        sim_count(stage->sim, TALLY_RANKED_REFUSED);
}

/* Nothing else is sent meanwhile, so what a peek finds in the pull's range is the pull's to take.
 */
static void take_watch(struct crawler *crawler, const struct command *peek)
{
    struct stage *stage = stage_of(crawler);
    uint64_t now_us = stage->sim->now_us;
    crawler->has_seen_nothing = peek->priority.delivery_count == 0;
    uint64_t pause_ms = crawler->has_seen_nothing ? crawler->patience_ms : WATCH_PAUSE_MS;
    crawler->next_watch_us = now_us + pause_ms * 1000;
    if (crawler->has_seen_nothing || peek->error.code != ERROR_NONE ||
        oldest_poll(crawler) == NULL || stage->weather(stage).has_trouble)
        crawler->suspect_since_us = 0;
    else if (crawler->suspect_since_us == 0)
        crawler->suspect_since_us = now_us;
    else
        CHECK(now_us < crawler->suspect_since_us + stage->wake_ms * 1000,
              "call %" PRIu64 " sleeps beside a message of %s",
              oldest_poll(crawler)->docket->opened_tick, crawler->queue);
}

static void count_answer(const struct visit *visit, const struct priority_request *answer)
{
    struct sim *sim = stage_of(visit->crawler)->sim;
    if (answer->action != PRIORITY_PULL || answer->delivery_count == 0)
        return;
    sim->tally->counts[TALLY_RANKED_PULLED] += answer->delivery_count;
    if (answer->wait_ms > 0 && visit->crawler->has_seen_nothing)
        sim_count(sim, TALLY_RANKED_WOKEN);
}

static void take_answer(struct reply *reply, const struct command *command)
{
    struct visit *visit = CONTAINER_OF(reply, struct visit, reply);
    struct crawler *crawler = visit->crawler;
    struct stage *stage = stage_of(crawler);
    check_error(crawler, &command->error);
    count_answer(visit, &command->priority);
    if (visit->docket->call.wait_ms > 0) {
        crawler->suspect_since_us = 0;
        crawler->has_seen_nothing = false;
    }
    visit->handle = NULL;
    visit->since_us = stage->sim->now_us;
    if (visit->is_watch)
        take_watch(crawler, command);

    call_take_answer(&visit->docket->call, command);
    memory_note(&crawler->memory, &visit->docket->call);
    if (referee_answer(&crawler->referee, visit->docket, stage->linger_ms > 0))
        g_ptr_array_remove(crawler->visits, visit);
}

/* A node that hangs finds what was sent to it when it wakes. */
static void close_lingering(struct crawler *crawler, bool has_hung_node)
{
    struct stage *stage = stage_of(crawler);
    for (guint i = crawler->visits->len; i-- > 0;) {
        struct visit *visit = crawler->visits->pdata[i];
        if (visit->handle != NULL)
            continue;
        if (has_hung_node)
            visit->since_us = stage->sim->now_us;
        if (stage->sim->now_us >= visit->since_us + stage->linger_ms * 1000) {
            referee_close(&crawler->referee, visit->docket);
            g_ptr_array_remove_index(crawler->visits, i);
        }
    }
}

/* Sending */

static struct visit *send_call(struct crawler *crawler, void *door, struct ranked_call call)
{
    call.queue = crawler->queue;
    struct visit *visit = g_new(struct visit, 1);
    *visit = (struct visit){.crawler = crawler,
                            .docket = referee_open(&crawler->referee, &call),
                            .reply.take = take_answer,
                            .door = door,
                            .since_us = stage_of(crawler)->sim->now_us};
    g_ptr_array_add(crawler->visits, visit);
    visit->handle = stage_of(crawler)->send(door, call_command(&call), &visit->reply);
    return visit;
}

void crawler_send(struct crawler *crawler, void *door, struct ranked_call call)
{
    send_call(crawler, door, call);
}

static void cancel(struct visit *visit)
{
    if (visit->handle == NULL || visit->is_cancelled)
        return;
    visit->is_cancelled = true;
    stage_of(visit->crawler)->cancel(visit->handle);
}

/* The peek takes the pull's own way, so that a link which holds up one holds up both. */
static void watch(struct crawler *crawler, struct visit *poll)
{
    struct stage *stage = stage_of(crawler);
    const struct ranked_call *pull = &poll->docket->call;
    if (stage->sim->now_us < crawler->next_watch_us || stage->weather(stage).has_hung_node)
        return;
    bool is_full = crawler->visits->len == REFEREE_MAX_OPEN;
    if (is_full || (crawler->has_seen_nothing && sim_chance(stage->sim, 15))) {
        cancel(poll);
    } else if (crawler->has_seen_nothing && !crawler->crawlers->is_resting &&
               sim_chance(stage->sim, 50)) {
        send_call(crawler, poll->door, plan_waking(&crawler->memory, stage->sim, pull));
    } else {
        struct ranked_call peek = {.action = PRIORITY_PEEK, .selection = pull->selection};
        send_call(crawler, poll->door, peek)->is_watch = true;
    }
}

static void act(struct crawler *crawler, void *door)
{
    struct crawlers *crawlers = crawler->crawlers;
    struct sim *sim = crawlers->stage->sim;
    uint32_t busy_count = 0;
    FOR_EACH (const struct visit, visit, crawler->visits)
        busy_count += visit->handle != NULL && !is_poll(visit);
    if (crawler->referee.unanswered_count == 0)
        crawler->calls_left = sim_between(sim, 2, 10);

    bool may_begin = crawler->calls_left > 0 && !crawlers->is_resting;
    if (!may_begin && busy_count == 0 && oldest_poll(crawler) != NULL) {
        watch(crawler, oldest_poll(crawler));
    } else if (may_begin && busy_count < crawler->max_at_once &&
               crawler->visits->len < REFEREE_MAX_OPEN - 1) {
        crawler->calls_left--;
        send_call(crawler, door, plan_any(&crawler->memory, sim, &crawlers->versions));
    }
}

/* Mostly pulls, which must then be given back. */
static void cancel_some(struct crawler *crawler)
{
    FOR_EACH (struct visit, visit, crawler->visits) {
        uint32_t percent = crawler->crawlers->cancel_percent;
        percent *= visit->docket->call.action == PRIORITY_PULL ? 5 : 1;
        if (!is_poll(visit) && sim_chance(stage_of(crawler)->sim, percent))
            cancel(visit);
    }
}

void crawlers_step(struct crawlers *crawlers)
{
    struct stage *stage = crawlers->stage;
    bool has_hung_node = stage->weather(stage).has_hung_node;
    FOR_EACH_CRAWLER (crawler, crawlers) {
        close_lingering(crawler, has_hung_node);
        if (!has_hung_node && !crawlers->is_resting)
            cancel_some(crawler);
    }
    void *door = stage->draw_door(stage);
    if (door == NULL)
        return;
    if (!crawlers->is_resting && sim_chance(stage->sim, 8))
        ballast_stir(&crawlers->ballast, door);
    act(&crawlers->all[sim_below(stage->sim, crawlers->count)], door);
}

bool crawlers_are_idle(const struct crawlers *crawlers)
{
    guint open_count = crawlers->ballast.is_busy;
    for (uint32_t i = 0; i < crawlers->count; i++)
        open_count += crawlers->all[i].visits->len;
    return open_count == 0;
}

bool crawlers_wait_on(const struct crawlers *crawlers, uint32_t partition)
{
    for (uint32_t i = 0; i < crawlers->count; i++) {
        const struct crawler *crawler = &crawlers->all[i];
        if (crawler->partition == partition && oldest_poll(crawler) != NULL &&
            crawler->has_seen_nothing)
            return true;
    }
    return false;
}

/* Their life */

/* No name begins with another. */
static void name_queue(char name[32], char letter, uint32_t partition)
{
    uint32_t number = 0;
    do
        g_snprintf(name, 32, "%c::%u", letter, number++);
    while (priority_partition_of(slice_of_string(name)) != partition);
}

void crawlers_init(struct crawlers *crawlers, struct stage *stage)
{
    struct sim *sim = stage->sim;
    *crawlers = (struct crawlers){.stage = stage, .count = sim_between(sim, 2, MAX_CRAWLERS)};
    crawlers->cancel_percent = sim_chance(sim, 50) ? 0 : sim_magnitude(sim, 1, 4);
    uint32_t partition = sim_below(sim, PRIORITY_PARTITIONS);
    crawlers->ballast.stage = stage;
    crawlers->ballast.size = sim_chance(sim, 25) ? BALLAST_SIZE : 0;
    name_queue(crawlers->ballast.queue, 'z', partition);

    FOR_EACH_CRAWLER (crawler, crawlers) {
        crawler->crawlers = crawlers;
        crawler->partition = partition;
        name_queue(crawler->queue, (char)('a' + (crawler - crawlers->all)), partition);
        referee_init(&crawler->referee, stage->clock, stage->skew_ms);
        memory_init(&crawler->memory, sim);
        crawler->max_at_once = sim_between(sim, 1, 3);
        crawler->patience_ms = sim_magnitude(sim, WATCH_PAUSE_MS, 2 * SECOND_MS);
        crawler->visits = g_ptr_array_new_with_free_func(g_free);
        if (sim_chance(sim, 40))
            partition = sim_below(sim, PRIORITY_PARTITIONS);
    }
}

void crawlers_free(struct crawlers *crawlers)
{
    EXPECT(crawlers_are_idle(crawlers));
    FOR_EACH_CRAWLER (crawler, crawlers) {
        referee_free(&crawler->referee);
        g_ptr_array_unref(crawler->visits);
    }
}
