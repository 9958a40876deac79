#include "auth/key_vault.h"
#include "unit/test.h"

#include <glib.h>

#define OLD "the old secret of the cluster"
#define NEW "the new secret of the cluster"

enum {
    USER_ID = 7,
};

static struct key_vault *vault_of(const char *secret, const char *previous)
{
    return key_vault_open("/nonexistent", secret, previous, &(struct error){0});
}

static bool opens(const struct key_vault *vault, uint64_t user_id, const struct access_key *key,
                  const struct access_secret *expected)
{
    struct access_secret opened;
    bool is_open = key_vault_open_key(vault, user_id, key, &opened);
    assert_string_equal(opened.text, is_open ? expected->text : "");
    return is_open;
}

TEST(a_sealed_secret_opens_only_for_its_own_key_user_and_cluster)
{
    struct key_vault *vault = vault_of(OLD, NULL);
    struct key_vault *foreign = vault_of(NEW, NULL);
    struct access_key key;
    struct access_secret secret;
    key_vault_make_key(vault, USER_ID, &key, &secret);
    EXPECT(access_key_is_id(slice_of_string(key.id)));
    EXPECT(opens(vault, USER_ID, &key, &secret));
    EXPECT(!opens(vault, USER_ID + 1, &key, &secret));
    EXPECT(!opens(foreign, USER_ID, &key, &secret));
    EXPECT_EQUAL(key_vault_reseal(foreign, USER_ID, &key), KEY_UNREADABLE);
    key.id[0] = 'X';
    EXPECT(!opens(vault, USER_ID, &key, &secret));
    key_vault_close(foreign);
    key_vault_close(vault);
}

/* Whichever made the key, each reseals it at most once, and both can open it all along. */
static void expect_agreement(struct key_vault *maker, struct key_vault *other)
{
    struct access_key key;
    struct access_secret secret;
    key_vault_make_key(maker, USER_ID, &key, &secret);
    for (int round = 0; round < 4; round++) {
        EXPECT(opens(maker, USER_ID, &key, &secret) && opens(other, USER_ID, &key, &secret));
        enum key_standing standing =
            key_vault_reseal(round % 2 == 0 ? other : maker, USER_ID, &key);
        EXPECT(standing == KEY_CURRENT || (standing == KEY_RESEALED && round == 0));
    }
}

TEST(nodes_a_step_apart_in_a_rotation_share_their_keys_and_do_not_undo_each_other)
{
    struct key_vault *steps[] = {vault_of(OLD, NULL), vault_of(NEW, OLD), vault_of(NEW, NULL)};
    for (size_t i = 1; i < G_N_ELEMENTS(steps); i++) {
        expect_agreement(steps[i - 1], steps[i]);
        expect_agreement(steps[i], steps[i - 1]);
    }

    struct access_key key;
    struct access_secret secret;
    key_vault_make_key(steps[0], USER_ID, &key, &secret);
    EXPECT_EQUAL(key_vault_reseal(steps[1], USER_ID, &key), KEY_RESEALED);
    EXPECT_EQUAL(key_vault_reseal(steps[2], USER_ID, &key), KEY_RESEALED);
    EXPECT(opens(steps[2], USER_ID, &key, &secret) && !opens(steps[0], USER_ID, &key, &secret));
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        key_vault_close(steps[i]);
}
