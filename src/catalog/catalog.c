/* Replaying an entry must give the verdict that it got the first time. So whoever changes a rule or
 * a limit here must raise the version in format.c, and keep the old rule for older entries. */
#include "catalog/state.h"

#include "base/assert.h"

#include <inttypes.h>

struct held_topic {
    struct catalog_topic topic;
    struct slice key; /* its name */
};

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_ids(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    return compare_numbers(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_names(const void *left_key, const void *right_key)
{
    const struct slice *left = left_key;
    const struct slice *right = right_key;
    size_t common = MIN(left->size, right->size);
    int order = common > 0 ? memcmp(left->data, right->data, common) : 0;
    return order != 0 ? order : compare_numbers(left->size, right->size);
}

/* Only for valid names, which hold no NUL. */
static int compare_folded_names(const void *left_key, const void *right_key)
{
    const struct slice *left = left_key;
    const struct slice *right = right_key;
    int order = g_ascii_strncasecmp(left->data, right->data, MIN(left->size, right->size));
    return order != 0 ? order : compare_numbers(left->size, right->size);
}

static void free_topic(void *value)
{
    struct held_topic *held = value;
    g_free(held->topic.name);
    g_free(held);
}

struct catalog *catalog_create(void)
{
    struct catalog *catalog = g_new(struct catalog, 1);
    *catalog = (struct catalog){
        .by_id = g_tree_new_full(compare_ids, NULL, NULL, free_topic),
        .by_name = g_tree_new(compare_names),
        .by_folded_name = g_tree_new(compare_folded_names),
        .tombstones = g_tree_new_full(compare_ids, NULL, g_free, NULL),
    };
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    if (catalog == NULL)
        return;
    g_tree_destroy(catalog->tombstones);
    g_tree_destroy(catalog->by_folded_name);
    g_tree_destroy(catalog->by_name);
    g_tree_destroy(catalog->by_id);
    g_free(catalog);
}

uint64_t catalog_revision(const struct catalog *catalog)
{
    return catalog->revision;
}

static const struct catalog_topic *topic_of(const struct held_topic *held)
{
    return held != NULL ? &held->topic : NULL;
}

const struct catalog_topic *catalog_find(const struct catalog *catalog, struct slice name)
{
    return topic_of(g_tree_lookup(catalog->by_name, &name));
}

const struct catalog_topic *catalog_find_id(const struct catalog *catalog, uint64_t id)
{
    return topic_of(g_tree_lookup(catalog->by_id, &id));
}

const struct catalog_topic *catalog_next(const struct catalog *catalog, struct slice name)
{
    GTreeNode *node = g_tree_upper_bound(catalog->by_name, &name);
    return node != NULL ? topic_of(g_tree_node_value(node)) : NULL;
}

bool catalog_has_tombstone(const struct catalog *catalog, uint64_t id)
{
    return g_tree_lookup_node(catalog->tombstones, &id) != NULL;
}

uint64_t catalog_next_tombstone(const struct catalog *catalog, uint64_t id)
{
    GTreeNode *node = g_tree_upper_bound(catalog->tombstones, &id);
    return node != NULL ? *(const uint64_t *)g_tree_node_key(node) : 0;
}

static bool check_room_for_partitions(const struct catalog *catalog, uint64_t added,
                                      struct error *error)
{
    if (catalog->partitions + added <= CATALOG_MAX_PARTITIONS)
        return true;
    return error_set(error, ERROR_INVALID,
                     "all topics together may have %d partitions, and they have %" PRIu64
                     ": ask for fewer, or delete a topic",
                     CATALOG_MAX_PARTITIONS, catalog->partitions);
}

static bool check_name_is_free(const struct catalog *catalog, struct slice name,
                               struct error *error)
{
    const struct held_topic *rival = g_tree_lookup(catalog->by_folded_name, &name);
    if (rival == NULL)
        return true;
    if (slice_equal(rival->key, name))
        return error_set(error, ERROR_TOPIC_EXISTS,
                         "topic already exists: use \"%s\" as it is, or choose another name",
                         rival->topic.name);
    return error_set(error, ERROR_TOPIC_NAME_COLLISION,
                     "the name \"%.*s\" differs only in letter case from the topic \"%s\": "
                     "use that topic, or choose another name",
                     SLICE_FORMAT(name), rival->topic.name);
}

static bool check_create(const struct catalog *catalog, const struct catalog_change *change,
                         struct error *error)
{
    if (!topic_check_name(change->name, error) ||
        !topic_check_settings(&change->settings, TOPIC_ALL_SETTINGS, error) ||
        !check_name_is_free(catalog, change->name, error))
        return false;

    uint64_t id = change->topic_id;
    if (id == 0 || catalog_find_id(catalog, id) != NULL || catalog_has_tombstone(catalog, id))
        return error_set(error, ERROR_BUSY, "the topic id %016" PRIx64 " is taken: try again", id);
    if (g_tree_nnodes(catalog->by_id) >= CATALOG_MAX_TOPICS)
        return error_set(error, ERROR_INVALID, "there may be %d topics: delete one first",
                         CATALOG_MAX_TOPICS);
    if (g_tree_nnodes(catalog->tombstones) >= CATALOG_MAX_TOMBSTONES)
        return error_set(error, ERROR_BUSY, "deleted topics are still being removed: try again");
    return check_room_for_partitions(catalog, change->settings.values[TOPIC_PARTITIONS], error);
}

static bool check_alter(const struct catalog *catalog, const struct catalog_topic *topic,
                        const struct catalog_change *change, struct error *error)
{
    if ((change->altered & TOPIC_ALL_SETTINGS) == 0)
        return error_set(error, ERROR_INVALID, "nothing to change: give at least one setting");
    if (!topic_check_settings(&change->settings, change->altered, error))
        return false;

    const uint64_t *before = topic->settings.values;
    const uint64_t *after = change->settings.values;
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if ((change->altered & TOPIC_BIT(i)) != 0 && topic_rules[i].only_grows &&
            after[i] <= before[i])
            return error_set(error, ERROR_INVALID, "%s can only grow: ask for more than %" PRIu64,
                             topic_rules[i].name, before[i]);
    }
    return (change->altered & TOPIC_BIT(TOPIC_PARTITIONS)) == 0 ||
           check_room_for_partitions(catalog, after[TOPIC_PARTITIONS] - before[TOPIC_PARTITIONS],
                                     error);
}

bool catalog_check(const struct catalog *catalog, const struct catalog_change *change,
                   struct error *error)
{
    if (change->action == CATALOG_CREATE_TOPIC)
        return check_create(catalog, change, error);
    if (change->action == CATALOG_FORGET_TOMBSTONE)
        return catalog_has_tombstone(catalog, change->topic_id) ||
               error_set(error, ERROR_NOT_FOUND, "no deleted topic has that id");

    const struct catalog_topic *topic = catalog_find_id(catalog, change->topic_id);
    if (topic == NULL)
        return error_set(error, ERROR_TOPIC_NOT_FOUND, "topic not found");
    return change->action != CATALOG_ALTER_TOPIC || check_alter(catalog, topic, change, error);
}

void catalog_add_topic(struct catalog *catalog, const struct catalog_topic *topic)
{
    struct held_topic *held = g_new(struct held_topic, 1);
    held->topic = *topic;
    held->topic.name = g_strdup(topic->name);
    held->key = slice_of_string(held->topic.name);

    g_tree_insert(catalog->by_id, &held->topic.id, held);
    g_tree_insert(catalog->by_name, &held->key, held);
    g_tree_insert(catalog->by_folded_name, &held->key, held);
    catalog->partitions += topic->settings.values[TOPIC_PARTITIONS];
}

void catalog_add_tombstone(struct catalog *catalog, uint64_t id)
{
    g_tree_insert(catalog->tombstones, g_memdup2(&id, sizeof id), NULL);
}

static void create_topic(struct catalog *catalog, const struct catalog_change *change)
{
    g_autofree char *name = g_strndup(change->name.data, change->name.size);
    struct catalog_topic topic = {
        .id = change->topic_id,
        .name = name,
        .created_at_ms = change->time_ms,
        .settings = change->settings,
        .revision = catalog->revision,
    };
    catalog_add_topic(catalog, &topic);
}

static void alter_topic(struct catalog *catalog, struct catalog_topic *topic,
                        const struct catalog_change *change)
{
    catalog->partitions -= topic->settings.values[TOPIC_PARTITIONS];
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++) {
        if ((change->altered & TOPIC_BIT(i)) != 0)
            topic->settings.values[i] = change->settings.values[i];
    }
    catalog->partitions += topic->settings.values[TOPIC_PARTITIONS];
    topic->revision = catalog->revision;
}

static void delete_topic(struct catalog *catalog, const struct held_topic *held)
{
    uint64_t id = held->topic.id;
    catalog->partitions -= held->topic.settings.values[TOPIC_PARTITIONS];
    g_tree_remove(catalog->by_folded_name, &held->key);
    g_tree_remove(catalog->by_name, &held->key);
    g_tree_remove(catalog->by_id, &id);
    catalog_add_tombstone(catalog, id);
}

void catalog_decide(struct catalog *catalog, const struct catalog_change *change,
                    struct error *rejection)
{
    catalog->revision++;
    if (!catalog_check(catalog, change, rejection))
        return;

    struct held_topic *held = g_tree_lookup(catalog->by_id, &change->topic_id);
    switch (change->action) {
    case CATALOG_CREATE_TOPIC:
        create_topic(catalog, change);
        return;
    case CATALOG_ALTER_TOPIC:
        alter_topic(catalog, &held->topic, change);
        return;
    case CATALOG_PURGE_TOPIC:
        held->topic.revision = catalog->revision;
        held->topic.purged_revision = catalog->revision;
        return;
    case CATALOG_DELETE_TOPIC:
        delete_topic(catalog, held);
        return;
    case CATALOG_FORGET_TOMBSTONE:
        g_tree_remove(catalog->tombstones, &change->topic_id);
        return;
    }
    UNREACHABLE();
}
