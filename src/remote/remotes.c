#include "remote/parts.h"

/* For what nothing announces: a confirmation that found no room, memory that another feed has
 * freed, and records that retention has taken. */
#define TICK_MS SECOND_MS

static struct remotes *remotes_of(struct exporter *exporter)
{
    return CONTAINER_OF(exporter, struct remotes, exporter);
}

struct remote_child *remotes_find_child(const struct remotes *remotes, uint64_t link_epoch)
{
    return g_hash_table_lookup(remotes->links, &link_epoch);
}

/* Following the catalog */

static struct target *find_or_add_target(struct remotes *remotes, const char *name)
{
    struct target *target = g_hash_table_lookup(remotes->targets, name);
    if (target == NULL) {
        target = target_create(remotes->runtime, name);
        g_hash_table_insert(remotes->targets, target->name, target);
    }
    return target;
}

static gboolean is_link_gone(G_GNUC_UNUSED void *epoch, void *value, void *catalog)
{
    const struct remote_child *child = value;
    return catalog_find_id(catalog, child->stub.id) == NULL;
}

static gboolean follow_or_drop_target(G_GNUC_UNUSED void *name, void *value, void *context)
{
    const struct remotes *remotes = context;
    const struct catalog *catalog = broker_catalog(remotes->broker);
    struct target *target = value;
    const struct catalog_remote *remote =
        catalog_find_remote(catalog, slice_of_string(target->name));
    target_follow(target, remote, &remotes->keyring, remotes->is_secured);
    if (remote != NULL)
        return false;
    FOR_EACH_STUB (stub, catalog) {
        if (g_str_equal(stub->link.remote.remote, target->name))
            return false;
    }
    return true;
}

static void follow_stub(struct remotes *remotes, const struct catalog_topic *stub)
{
    struct remote_child *child = remotes_find_child(remotes, stub->link.epoch);
    if (child == NULL) {
        child = remote_child_create(remotes, stub,
                                    find_or_add_target(remotes, stub->link.remote.remote));
        g_hash_table_insert(remotes->links, &child->stub.link.epoch, child);
    }
    remote_child_follow(child, stub);
    timer_start(remotes->runtime, &remotes->tick, TICK_MS);
}

static void review(struct timer *timer)
{
    struct remotes *remotes = CONTAINER_OF(timer, struct remotes, review);
    const struct catalog *catalog = broker_catalog(remotes->broker);
    g_hash_table_foreach_remove(remotes->links, is_link_gone, (void *)catalog);
    FOR_EACH_REMOTE (remote, catalog)
        find_or_add_target(remotes, remote->name);
    g_hash_table_foreach_remove(remotes->targets, follow_or_drop_target, remotes);
    FOR_EACH_STUB (stub, catalog)
        follow_stub(remotes, stub);
}

void remotes_catch_up(struct remotes *remotes)
{
    if (!timer_is_running(&remotes->review))
        return;
    timer_stop(remotes->runtime, &remotes->review);
    review(&remotes->review);
}

static void tick(struct timer *timer)
{
    struct remotes *remotes = CONTAINER_OF(timer, struct remotes, tick);
    g_autoptr(GList) children = g_hash_table_get_values(remotes->links);
    for (GList *item = children; item != NULL; item = item->next)
        remote_child_tick(item->data);
    if (children != NULL)
        timer_start(remotes->runtime, timer, TICK_MS);
}

/* The exporter */

static struct feed *find_feed(struct exporter *exporter, struct feed_id id)
{
    const struct remote_child *child = remotes_find_child(remotes_of(exporter), id.link_epoch);
    struct feed *feed = child != NULL ? child->feeds[id.partition] : NULL;
    return feed != NULL && feed->id.partition_epoch == id.partition_epoch ? feed : NULL;
}

/* A feed that is yet to be made begins with a rewind. */
static bool take(struct exporter *exporter, struct feed_id id, const struct message *message)
{
    struct feed *feed = find_feed(exporter, id);
    return feed != NULL && feed_take(feed, message);
}

static void flush(struct exporter *exporter, struct feed_id id, uint64_t offset)
{
    struct feed *feed = find_feed(exporter, id);
    if (feed != NULL)
        feed_flush(feed, offset);
}

static void plan_review(struct exporter *exporter)
{
    struct remotes *remotes = remotes_of(exporter);
    timer_start_this_turn(remotes->runtime, &remotes->review, TURN_DECIDE);
}

/* Its life */

static void destroy_target(void *target)
{
    target_destroy(target);
}

static void destroy_child(void *child)
{
    remote_child_destroy(child);
}

bool remotes_check_settings(const struct remotes_settings *settings, struct error *error)
{
    struct guard *guard = guard_create(&settings->guard, error);
    bool is_valid = guard != NULL;
    guard_destroy(guard);
    return is_valid;
}

struct remotes *remotes_create(const struct remotes_options *options)
{
    struct error ignored;
    struct guard *guard = guard_create(&options->settings.guard, &ignored);
    ASSERT(guard != NULL);
    struct remotes *remotes = g_new(struct remotes, 1);
    *remotes = (struct remotes){
        .exporter = {take, flush, plan_review},
        .runtime = options->runtime,
        .broker = options->broker,
        .node_name = options->node_name,
        .is_secured = options->is_secured,
        .is_api_hop_encrypted = options->settings.is_api_hop_encrypted,
        .guard = guard,
        .sender = sender_create(options->loop, options->runtime, guard),
        .targets = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy_target),
        .links = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, destroy_child),
        .review.fire = review,
        .tick.fire = tick,
        .max_held_bytes = options->settings.max_held_bytes,
    };
    list_init(&remotes->trials);
    keyring_init(&remotes->keyring, options->secret, options->previous_secret);
    remote_links_set_exporter(remotes->broker, &remotes->exporter);
    calls_serve(remotes->broker, CALL_REMOTE, answers_serve, remotes);
    return remotes;
}

void remotes_destroy(struct remotes *remotes)
{
    if (remotes == NULL)
        return;
    answers_clear(remotes);
    calls_serve(remotes->broker, CALL_REMOTE, NULL, NULL);
    remote_links_set_exporter(remotes->broker, NULL);
    g_hash_table_unref(remotes->links);
    g_hash_table_unref(remotes->targets);
    timer_stop(remotes->runtime, &remotes->review);
    timer_stop(remotes->runtime, &remotes->tick);
    sender_destroy(remotes->sender);
    guard_destroy(remotes->guard);
    keyring_wipe(&remotes->keyring);
    pace_clear(&remotes->pace);
    buffer_free(&remotes->scratch);
    g_free(remotes);
}

bool remotes_check_start(const struct remotes *remotes, struct error *error)
{
    return remotes->keyring.present.version[0] != '\0' ||
           catalog_next_remote(broker_catalog(remotes->broker), "") == NULL ||
           error_set(error, ERROR_INVALID,
                     "this node has remotes, whose passwords are sealed with the cluster's secret: "
                     "set DRAY_CLUSTER_SECRET");
}

const struct guard *remotes_guard(const struct remotes *remotes)
{
    return remotes->guard;
}

const struct keyring *remotes_keyring(const struct remotes *remotes)
{
    return &remotes->keyring;
}

bool remotes_check_may_seal(const struct remotes *remotes, struct error *error)
{
    if (!remotes->is_api_hop_encrypted)
        return error_set(error, ERROR_PRECONDITION,
                         "a remote's password may be sent only over TLS: once clients reach this "
                         "node that way, say so with the setting remotes.api_hop_encrypted");
    return keyring_check_strong(&remotes->keyring, error);
}

uint64_t remotes_admit(struct remotes *remotes, enum paced kind, uint64_t subject)
{
    return pace_admit(&remotes->pace, kind, subject, runtime_steady_ms(remotes->runtime));
}

uint64_t remotes_headroom_ms(const struct catalog_topic *parent, uint64_t lag_ms)
{
    uint64_t retention_ms = topic_age_limit_ms(parent);
    return retention_ms > 0 ? retention_ms - MIN(lag_ms, retention_ms) : NEVER;
}
