#include "catalog/changes.h"

#include <inttypes.h>

#define SYSTEM_RETENTION_MS (30 * DAY_MS)

struct catalog *catalog_create(void)
{
    struct topic_settings settings = topic_default_settings();
    settings.values[TOPIC_PARTITIONS] = 1;
    settings.values[TOPIC_RETENTION_MS] = SYSTEM_RETENTION_MS;

    struct catalog *catalog = state_create_empty();
    const struct catalog_change by_nobody = {0};
    topic_establish(catalog, EVENTS_TOPIC_ID, SLICE(EVENTS_TOPIC_NAME), &settings, &by_nobody);
    topic_establish(catalog, AUDIT_TOPIC_ID, SLICE(AUDIT_TOPIC_NAME), &settings, &by_nobody);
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
    change_check *check;
    change_maker *make;
    bool has_no_topic;
} action_rules[] = {
    [CATALOG_CREATE_TOPIC] = {topic_check_create, topic_make_create, .has_no_topic = true},
    [CATALOG_ALTER_TOPIC] = {topic_check_alter, .make = topic_make_alter},
    [CATALOG_PURGE_TOPIC] = {topic_check_purge, .make = topic_make_purge},
    [CATALOG_DELETE_TOPIC] = {topic_check_delete, .make = topic_make_delete},
    [CATALOG_FORGET_TOMBSTONE] = {check_forget, make_forget, .has_no_topic = true},
    [CATALOG_CREATE_CONSUMER] = {consumer_check_create, .make = consumer_make_create},
    [CATALOG_ALTER_CONSUMER] = {consumer_check_alter, .make = consumer_make_alter},
    [CATALOG_SEEK_CONSUMER] = {consumer_check_seek, .make = consumer_make_seek},
    [CATALOG_DELETE_CONSUMER] = {consumer_check_delete, .make = consumer_make_delete},
    [CATALOG_ATTACH_CHILD] = {link_check_attach, .make = link_make_attach},
    [CATALOG_DETACH_CHILD] = {link_check_detach, .make = link_make_detach},
    [CATALOG_CREATE_USER] = {user_check_create, user_make_create, .has_no_topic = true},
    [CATALOG_DELETE_USER] = {user_check_delete, user_make_delete, .has_no_topic = true},
    [CATALOG_SET_GRANTS] = {user_check_grants, user_make_grants, .has_no_topic = true},
    [CATALOG_SET_PASSWORD] = {user_check_password, user_make_password, .has_no_topic = true},
};

static struct held_topic *topic_of(const struct catalog *catalog,
                                   const struct catalog_change *change)
{
    return action_rules[change->action].has_no_topic ? NULL
                                                     : state_topic(catalog, change->topic_id);
}

bool catalog_check(const struct catalog *catalog, const struct catalog_change *change,
                   struct error *error)
{
    const struct action_rule *rule = &action_rules[change->action];
    const struct held_topic *held = topic_of(catalog, change);
    if (!change_check_rights(catalog, held, change, error))
        return false;
    if (held == NULL && !rule->has_no_topic)
        return topic_not_found(error);
    return rule->check(catalog, held, change, error);
}

struct caller_name catalog_name_caller(const struct catalog *catalog, struct caller caller)
{
    struct caller_name name = {""};
    const struct catalog_user *user = catalog_find_user_id(catalog, caller.user_id);
    if (user != NULL)
        g_strlcpy(name.text, user->name, sizeof name.text);
    else if (caller.user_id != 0)
        g_snprintf(name.text, sizeof name.text, "#%" PRIu64, caller.user_id);
    return name;
}

/* By the names in the change, since what they stood for may be gone. */
struct target_name catalog_name_target(const struct catalog *catalog,
                                       const struct catalog_change *change)
{
    const struct held_topic *held = topic_of(catalog, change);
    struct slice whole = held != NULL ? held->key : change->name;
    if (change_is_about_user(change))
        whole = change->user.name;
    bool is_about_link =
        change->action == CATALOG_ATTACH_CHILD || change->action == CATALOG_DETACH_CHILD;
    struct slice part = is_about_link ? change->link.other_name : change->consumer.name;
    struct target_name name;
    g_snprintf(name.text, sizeof name.text, "%.*s%s%.*s", SLICE_FORMAT(whole),
               part.size > 0 ? "/" : "", SLICE_FORMAT(part));
    return name;
}

struct catalog_verdict catalog_decide(struct catalog *catalog, const struct catalog_change *change)
{
    struct catalog_verdict verdict = {
        .token = change->token,
        .topic_id = change_is_about_user(change) ? 0 : change->topic_id,
        .action = change->action,
        .time_ms = change->time_ms,
        .caller = catalog_name_caller(catalog, change->caller),
        .target = catalog_name_target(catalog, change),
    };
    catalog->revision++;
    if (!catalog_check(catalog, change, &verdict.rejection))
        return verdict;

    struct held_topic *held = topic_of(catalog, change);
    if (held != NULL)
        held->topic.revision = catalog->revision;
    action_rules[change->action].make(catalog, held, change, &verdict);
    return verdict;
}
