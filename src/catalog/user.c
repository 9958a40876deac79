#include "catalog/user.h"

#include "catalog/topic.h"

#include <glib.h>

bool user_check_name(struct slice name, struct error *error)
{
    if (name.size == 0)
        return error_set(error, ERROR_INVALID, "username required: give the user a name");
    if (name.size > USER_MAX_NAME_BYTES)
        return error_set(error, ERROR_INVALID, "username is %zu bytes long: use at most %d",
                         name.size, USER_MAX_NAME_BYTES);
    return catalog_check_name(name, "username", error);
}

struct catalog_user catalog_user_copy(const struct catalog_user *user)
{
    struct catalog_user copy = *user;
    copy.name = g_strdup(user->name);
    copy.password_hash = g_strdup(user->password_hash);
    copy.grants = grants_ref(user->grants);
    return copy;
}

void catalog_user_clear(struct catalog_user *user)
{
    g_free(user->name);
    g_free(user->password_hash);
    grants_unref(user->grants);
    *user = (struct catalog_user){0};
}
