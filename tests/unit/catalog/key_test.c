#include "unit/catalog/fixture.h"

#include <glib.h>

#define FIRST "DRAY0000000000000001"
#define SECOND "DRAY0000000000000002"

static struct catalog_change key_change(const struct catalog *catalog, enum catalog_action action,
                                        const char *user, const char *id)
{
    struct catalog_change change = user_change(catalog, action, user, "[]");
    change.user.key_id = slice_of_string(id);
    change.user.sealed_key = catalog_action_name(action);
    return change;
}

static struct catalog *with_two_keys(void)
{
    struct catalog *catalog = catalog_create();
    make(catalog, user_change(catalog, CATALOG_CREATE_USER, "ann", "[]"));
    make(catalog, user_change(catalog, CATALOG_CREATE_USER, "bob", "[]"));
    make(catalog, key_change(catalog, CATALOG_CREATE_ACCESS_KEY, "ann", FIRST));
    make(catalog, key_change(catalog, CATALOG_CREATE_ACCESS_KEY, "ann", SECOND));
    return catalog;
}

static struct caller signed_with(const struct catalog *catalog, struct slice id)
{
    const struct catalog_user *user = catalog_find_key_holder(catalog, id);
    return (struct caller){user->id, user_find_key(user, id)->revision};
}

static bool is_valid(const struct catalog *catalog, struct caller caller)
{
    return access_check(catalog, caller, ACCESS_USER, SLICE(""), SLICE(""), &(struct error){0});
}

TEST(a_keys_caller_outlasts_a_reseal_and_a_snapshot_but_not_the_key)
{
    struct catalog *catalog = with_two_keys();
    struct caller first = signed_with(catalog, SLICE(FIRST));
    struct caller second = signed_with(catalog, SLICE(SECOND));
    make(catalog, key_change(catalog, CATALOG_RESEAL_ACCESS_KEY, "ann", SECOND));
    struct catalog *copy = restored_copy(catalog);
    EXPECT(is_valid(copy, first) && is_valid(copy, second));

    make(copy, key_change(copy, CATALOG_DELETE_ACCESS_KEY, "ann", FIRST));
    EXPECT(!is_valid(copy, first) && is_valid(copy, second));
    EXPECT(catalog_find_key_holder(copy, SLICE(FIRST)) == NULL);
    assert_string_equal(catalog_find_key_holder(copy, SLICE(SECOND))->keys[0].sealed,
                        "reseal_access_key");

    make(copy, user_change(copy, CATALOG_DELETE_USER, "ann", "[]"));
    EXPECT(catalog_find_key_holder(copy, SLICE(SECOND)) == NULL);
    catalog_destroy(copy);
    catalog_destroy(catalog);
}

TEST(a_keys_id_is_unique_and_only_the_nodes_and_admins_reseal)
{
    struct catalog *catalog = with_two_keys();
    expect_refusal(catalog, key_change(catalog, CATALOG_CREATE_ACCESS_KEY, "bob", FIRST),
                   ERROR_INVALID, "taken");
    expect_refusal(catalog, key_change(catalog, CATALOG_CREATE_ACCESS_KEY, "bob", "SHORT"),
                   ERROR_INVALID, "malformed");
    expect_refusal(catalog,
                   by(catalog, "ann", key_change(catalog, CATALOG_RESEAL_ACCESS_KEY, "ann", FIRST)),
                   ERROR_FORBIDDEN, "admin grant");
    catalog_destroy(catalog);
}
