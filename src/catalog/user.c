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

bool access_key_is_id(struct slice text)
{
    bool is_id = text.size == ACCESS_KEY_ID_BYTES;
    for (size_t i = 0; is_id && i < text.size; i++)
        is_id = g_ascii_isupper(text.data[i]) || g_ascii_isdigit(text.data[i]);
    return is_id;
}

const struct access_key *user_find_key(const struct catalog_user *user, struct slice id)
{
    for (uint32_t i = 0; i < user->key_count; i++) {
        if (slice_equal(id, slice_of(user->keys[i].id, ACCESS_KEY_ID_BYTES)))
            return &user->keys[i];
    }
    return NULL;
}

bool user_has_credential(const struct catalog_user *user, uint64_t revision)
{
    bool has = revision == user->password_revision;
    for (uint32_t i = 0; !has && i < user->key_count; i++)
        has = revision == user->keys[i].revision;
    return has;
}

struct catalog_user catalog_user_copy(const struct catalog_user *user)
{
    struct catalog_user copy = *user;
    copy.name = g_strdup(user->name);
    copy.password_hash = g_strdup(user->password_hash);
    copy.grants = grants_ref(user->grants);
    copy.keys = g_memdup2(user->keys, user->key_count * sizeof *user->keys);
    return copy;
}

void catalog_user_clear(struct catalog_user *user)
{
    g_free(user->name);
    g_free(user->password_hash);
    grants_unref(user->grants);
    g_free(user->keys);
    *user = (struct catalog_user){0};
}
