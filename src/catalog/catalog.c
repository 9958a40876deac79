#include "catalog/changes.h"

#define EVENTS_RETENTION_MS (30 * DAY_MS)

struct catalog *catalog_create(void)
{
    struct topic_settings settings = topic_default_settings();
    settings.values[TOPIC_PARTITIONS] = 1;
    settings.values[TOPIC_RETENTION_MS] = EVENTS_RETENTION_MS;

    struct catalog *catalog = state_create_empty();
    topic_establish(catalog, EVENTS_TOPIC_ID, SLICE(EVENTS_TOPIC_NAME), &settings, 0);
    return catalog;
}

static bool check_forget(const struct catalog *catalog, G_GNUC_UNUSED const struct held_topic *held,
                         const struct catalog_change *change, struct error *error)
{
    return catalog_has_tombstone(catalog, change->topic_id) ||
           error_set(error, ERROR_NOT_FOUND, "no deleted topic has that id");
}

static void make_forget(struct catalog *catalog, G_GNUC_UNUSED struct held_topic *held,
                        const struct catalog_change *change,
                        G_GNUC_UNUSED struct catalog_verdict *verdict)
{
    g_tree_remove(catalog->tombstones, &change->topic_id);
}

static const struct action_rule {
    change_check *check; /* NULL if the topic need only exist */
    change_maker *make;
    bool has_no_topic;
} action_rules[] = {
    [CATALOG_CREATE_TOPIC] = {topic_check_create, topic_make_create, .has_no_topic = true},
    [CATALOG_ALTER_TOPIC] = {topic_check_alter, .make = topic_make_alter},
    [CATALOG_PURGE_TOPIC] = {NULL, .make = topic_make_purge},
    [CATALOG_DELETE_TOPIC] = {topic_check_delete, .make = topic_make_delete},
    [CATALOG_FORGET_TOMBSTONE] = {check_forget, make_forget, .has_no_topic = true},
    [CATALOG_CREATE_CONSUMER] = {consumer_check_create, .make = consumer_make_create},
    [CATALOG_ALTER_CONSUMER] = {consumer_check_alter, .make = consumer_make_alter},
    [CATALOG_SEEK_CONSUMER] = {consumer_check_seek, .make = consumer_make_seek},
    [CATALOG_DELETE_CONSUMER] = {consumer_check_delete, .make = consumer_make_delete},
    [CATALOG_ATTACH_CHILD] = {link_check_attach, .make = link_make_attach},
    [CATALOG_DETACH_CHILD] = {link_check_detach, .make = link_make_detach},
};

bool catalog_check(const struct catalog *catalog, const struct catalog_change *change,
                   struct error *error)
{
    const struct action_rule *rule = &action_rules[change->action];
    if (rule->has_no_topic)
        return rule->check(catalog, NULL, change, error);

    const struct held_topic *held = state_topic(catalog, change->topic_id);
    if (held == NULL)
        return topic_not_found(error);
    return rule->check == NULL || rule->check(catalog, held, change, error);
}

struct catalog_verdict catalog_decide(struct catalog *catalog, const struct catalog_change *change)
{
    struct catalog_verdict verdict = {.token = change->token, .topic_id = change->topic_id};
    catalog->revision++;
    if (!catalog_check(catalog, change, &verdict.rejection))
        return verdict;

    struct held_topic *held = state_topic(catalog, change->topic_id);
    if (held != NULL)
        held->topic.revision = catalog->revision;
    action_rules[change->action].make(catalog, held, change, &verdict);
    return verdict;
}
