#include "remote/parts.h"

struct feed *remote_child_next_feed(const struct remote_child *child, uint32_t partition)
{
    for (; partition < TOPIC_MAX_PARTITIONS; partition++) {
        if (child->feeds[partition] != NULL)
            return child->feeds[partition];
    }
    return NULL;
}

bool remote_child_may_send(const struct remote_child *child)
{
    return !child->stub.link.remote.is_paused && !child->awaits_recheck &&
           child->stall == CONDITION_RUNNING;
}

enum condition remote_child_state(const struct remote_child *child)
{
    enum condition state = CONDITION_RUNNING;
    FOR_EACH_FEED (feed, child) {
        struct feed_report report;
        if (feed_report(feed, &report))
            state = condition_worse(state, report.state);
    }
    return state;
}

static void advance(struct remote_child *child)
{
    FOR_EACH_FEED (feed, child)
        feed_advance(feed);
}

void remote_child_tick(struct remote_child *child)
{
    advance(child);
    enum condition state = remote_child_state(child);
    if (state != child->logged_state && child->feed_count > 0)
        log_write(child->remotes->runtime->logger, state < CONDITION_PAUSED ? LOG_WARN : LOG_INFO,
                  "remote child %s is %s: %s", child->stub.name, condition_name(state),
                  condition_advice(state));
    child->logged_state = state;
}

/* Rechecks */

static void stop_rechecking(struct remote_child *child)
{
    check_cancel(&child->recheck);
    target_drop_turn(child->target, &child->turn);
    timer_stop(child->remotes->runtime, &child->recheck_timer);
}

static void recheck_now(struct remote_child *child)
{
    stop_rechecking(child);
    if (child->feed_count > 0)
        target_await_turn(child->target, &child->turn);
}

static void on_recheck_due(struct timer *timer)
{
    recheck_now(CONTAINER_OF(timer, struct remote_child, recheck_timer));
}

static void begin_recheck(struct turn *turn)
{
    struct remote_child *child = CONTAINER_OF(turn, struct remote_child, turn);
    struct check_subject subject = {.topic = child->stub.link.remote.topic, .is_recheck = true};
    check_start(&child->recheck, child->remotes->sender, child->remotes->runtime,
                child->target->destination, &subject);
}

static void plan_recheck(struct remote_child *child, bool is_well)
{
    const struct destination *destination = child->target->destination;
    uint64_t wait_ms = destination != NULL
                           ? destination->remote.limits.values[REMOTE_CHECK_INTERVAL_MS]
                           : TARGET_MAX_BACKOFF_MS;
    timer_start(child->remotes->runtime, &child->recheck_timer,
                is_well ? wait_ms : MIN(wait_ms, TARGET_MAX_BACKOFF_MS));
}

void remote_child_note_missing(struct remote_child *child)
{
    child->stall = condition_worse(child->stall, CONDITION_TARGET_MISSING);
    plan_recheck(child, false);
}

static enum condition verdict_of(const struct remote_child *child)
{
    const struct check_findings *found = &child->recheck.findings;
    const char *expected_id = child->stub.link.remote.target_id;
    bool is_replaced = expected_id[0] != '\0' && found->target_id[0] != '\0' &&
                       !g_str_equal(expected_id, found->target_id);
    if (is_replaced && found->condition != CONDITION_TARGET_HAS_REMOTE_CHILDREN)
        return CONDITION_TARGET_REPLACED;
    return found->condition == CONDITION_EDGE ? CONDITION_UNAVAILABLE : found->condition;
}

/* One that merely fails changes no verdict, and so stops nothing. */
static void on_rechecked(struct check *check)
{
    struct remote_child *child = CONTAINER_OF(check, struct remote_child, recheck);
    enum condition verdict = verdict_of(child);
    target_end_turn(child->target, &child->turn, verdict, check->findings.retry_after_ms);
    if (verdict == CONDITION_RUNNING)
        child->verified_at_ms = runtime_wall_ms(child->remotes->runtime);
    if (verdict == CONDITION_RUNNING || verdict == CONDITION_TARGET_REPLACED ||
        verdict == CONDITION_TARGET_HAS_REMOTE_CHILDREN || verdict == CONDITION_TARGET_MISSING)
        child->stall = verdict;
    child->awaits_recheck = false;
    plan_recheck(child, verdict == CONDITION_RUNNING);
    advance(child);
}

/* Following the catalog */

static void drop_feed(struct remote_child *child, uint32_t partition)
{
    feed_destroy(g_steal_pointer(&child->feeds[partition]));
    child->feed_count--;
}

static void drop_feeds(struct remote_child *child)
{
    for (uint32_t i = 0; i < TOPIC_MAX_PARTITIONS; i++) {
        if (child->feeds[i] != NULL)
            drop_feed(child, i);
    }
}

static void follow_partitions(struct remote_child *child)
{
    const struct broker *broker = child->remotes->broker;
    const struct catalog_link *link = &child->stub.link;
    uint32_t count =
        topic_partition_count(catalog_find_id(broker_catalog(broker), link->parent_id));
    for (uint32_t i = 0; i < count; i++) {
        struct partition_extent extent = {0};
        bool is_served = remote_links_extent(broker, link->parent_id, i, &extent);
        if (child->feeds[i] != NULL &&
            (!is_served || child->feeds[i]->id.partition_epoch != extent.epoch))
            drop_feed(child, i);
        if (child->feeds[i] == NULL && is_served) {
            child->feeds[i] =
                feed_create(child, (struct feed_id){link->parent_id, link->epoch, i, extent.epoch});
            child->feed_count++;
        }
    }
}

void remote_child_follow(struct remote_child *child, const struct catalog_topic *stub)
{
    struct target *target = child->target;
    bool was_idle = child->feed_count == 0;
    bool has_changed = stub->revision != child->stub.revision || target->id != child->remote_id ||
                       target->revision != child->remote_revision;
    if (stub->link.remote.target_is_dray != child->stub.link.remote.target_is_dray)
        drop_feeds(child); /* their records are in the other kind's form */
    if (has_changed) {
        catalog_topic_clear(&child->stub);
        child->stub = catalog_topic_copy(stub);
        child->remote_id = target->id;
        child->remote_revision = target->revision;
        if (!stub->link.remote.is_paused)
            target_retry_now(target);
        FOR_EACH_FEED (feed, child)
            feed_retry_now(feed);
    }
    follow_partitions(child);
    if (has_changed || was_idle != (child->feed_count == 0)) {
        child->awaits_recheck = true;
        recheck_now(child);
    }
    advance(child);
}

struct remote_child *remote_child_create(struct remotes *remotes, const struct catalog_topic *stub,
                                         struct target *target)
{
    struct remote_child *child = g_new(struct remote_child, 1);
    *child = (struct remote_child){
        .remotes = remotes,
        .stub = catalog_topic_copy(stub),
        .target = target,
        .remote_id = target->id,
        .remote_revision = target->revision,
        .stall = CONDITION_RUNNING,
        .turn.begin = begin_recheck,
        .recheck.done = on_rechecked,
        .recheck_timer.fire = on_recheck_due,
        .logged_state = CONDITION_RUNNING,
    };
    target_retry_now(target); /* an attach has just found it well */
    return child;
}

void remote_child_destroy(struct remote_child *child)
{
    drop_feeds(child);
    stop_rechecking(child);
    catalog_topic_clear(&child->stub);
    g_free(child);
}
