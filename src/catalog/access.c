/* Past access_check itself, the user is never an admin. */
#include "catalog/access.h"

#include "base/assert.h"
#include "catalog/catalog.h"

#include <glib.h>

static bool owns(const struct catalog_user *user, const struct catalog_topic *topic)
{
    return topic->owner_id == user->id;
}

static bool may_read(const struct catalog_user *user, const struct catalog_topic *topic)
{
    struct slice name = slice_of_string(topic->name);
    return owns(user, topic) || grants_allow(user->grants, GRANT_CONSUME, name) ||
           grants_allow(user->grants, GRANT_PRODUCE, name) ||
           grants_allow(user->grants, GRANT_CREATE, name);
}

static bool refuse_system_topic(const struct catalog_user *user, struct error *error)
{
    return error_set(error, ERROR_FORBIDDEN,
                     "forbidden: system topics are for admins, and \"%s\" lacks the admin grant",
                     user->name);
}

static bool check_grant(const struct catalog_user *user, enum grant_action action,
                        struct slice topic, struct error *error)
{
    if (topic_name_is_reserved(topic))
        return refuse_system_topic(user, error);
    if (grants_allow(user->grants, action, topic))
        return true;
    topic.size = MIN(topic.size, TOPIC_MAX_NAME_BYTES);
    return error_set(error, ERROR_FORBIDDEN,
                     "forbidden: \"%s\" has no %s grant on \"%.*s\": ask an admin for one",
                     user->name, grant_action_name(action), SLICE_FORMAT(topic));
}

static bool check_reads(const struct catalog_user *user, const struct catalog_topic *topic,
                        struct error *error)
{
    return may_read(user, topic) ||
           error_set(error, ERROR_FORBIDDEN,
                     "forbidden: \"%s\" has no grant on \"%s\": ask an admin for produce, consume "
                     "or create",
                     user->name, topic->name);
}

static bool check_manages(const struct catalog_user *user, const struct catalog_topic *topic,
                          struct error *error)
{
    return owns(user, topic) ||
           error_set(error, ERROR_FORBIDDEN,
                     "forbidden: \"%s\" does not own \"%s\": ask its owner or an admin to do this",
                     user->name, topic->name);
}

static bool check_manages_consumer(const struct catalog *catalog, const struct catalog_user *user,
                                   const struct catalog_topic *topic, struct slice name,
                                   struct error *error)
{
    if (owns(user, topic))
        return true;
    const struct catalog_consumer *consumer = catalog_find_consumer(catalog, topic->id, name);
    /* Whoever may list the consumers may be told that one is missing. */
    if (consumer == NULL && may_read(user, topic))
        return consumer_not_found(name, error);
    if (consumer != NULL && consumer->creator_id == user->id)
        return check_grant(user, GRANT_CONSUME, slice_of_string(topic->name), error);
    return error_set(error, ERROR_FORBIDDEN,
                     "forbidden: \"%s\" neither created that consumer nor owns \"%s\": ask its "
                     "creator, the topic's owner or an admin to do this",
                     user->name, topic->name);
}

static bool check_manages_either(const struct catalog_user *user, const struct catalog_topic *topic,
                                 const struct catalog_topic *other, struct error *error)
{
    if (owns(user, topic))
        return true;
    if (other == NULL)
        return topic_not_found(error);
    return owns(user, other) ||
           error_set(
               error, ERROR_FORBIDDEN,
               "forbidden: \"%s\" owns neither \"%s\" nor \"%s\": ask an owner or an admin to "
               "do this",
               user->name, topic->name, other->name);
}

static bool needs_topic(enum access access)
{
    return access >= ACCESS_READ;
}

static bool check_on_topic(const struct catalog *catalog, const struct catalog_user *user,
                           enum access access, const struct catalog_topic *topic, struct slice name,
                           struct error *error)
{
    if (topic->is_system)
        return refuse_system_topic(user, error);
    switch (access) {
    case ACCESS_READ:
        return check_reads(user, topic, error);
    case ACCESS_MANAGE:
        return check_manages(user, topic, error);
    case ACCESS_MANAGE_CONSUMER:
        return check_manages_consumer(catalog, user, topic, name, error);
    case ACCESS_MANAGE_EITHER:
        return check_manages_either(user, topic, catalog_find(catalog, name), error);
    default:
        UNREACHABLE();
    }
}

static bool check_by_name(const struct catalog_user *user, enum access access, struct slice topic,
                          struct slice name, struct error *error)
{
    switch (access) {
    case ACCESS_PRODUCE:
        return check_grant(user, GRANT_PRODUCE, topic, error);
    case ACCESS_CONSUME:
        return check_grant(user, GRANT_CONSUME, topic, error);
    case ACCESS_CREATE:
        return check_grant(user, GRANT_CREATE, topic, error);
    case ACCESS_USER:
        return true;
    default:
        return (access == ACCESS_SELF && slice_equal(name, slice_of_string(user->name))) ||
               error_set(error, ERROR_FORBIDDEN,
                         "forbidden: \"%s\" lacks the admin grant: ask an admin to do this",
                         user->name);
    }
}

bool access_check(const struct catalog *catalog, struct caller caller, enum access access,
                  struct slice topic, struct slice name, struct error *error)
{
    const struct catalog_user *user = NULL;
    if (caller.user_id != 0) {
        user = catalog_find_user_id(catalog, caller.user_id);
        if (user == NULL || !user_has_credential(user, caller.credential_revision))
            return error_set(error, ERROR_UNAUTHENTICATED,
                             "the user was deleted or has a new password, or the access key was "
                             "deleted: log in again");
    }
    bool may_do_all = user == NULL || grants_have_admin(user->grants);
    if (!needs_topic(access))
        return may_do_all || check_by_name(user, access, topic, name, error);

    const struct catalog_topic *found = catalog_find(catalog, topic);
    if (found == NULL)
        return topic_not_found(error);
    return may_do_all || check_on_topic(catalog, user, access, found, name, error);
}
