#include "remote/keyring.h"

#include "unit/test.h"

#include <glib.h>

#define OLD_SECRET "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
#define NEW_SECRET "the secret that takes its place, 1234"

static const struct password password = {"a password of the least size"};

static struct keyring keyring_of(const char *secret, const char *previous)
{
    struct keyring keyring;
    keyring_init(&keyring, secret, previous);
    return keyring;
}

static struct catalog_remote west(void)
{
    return (struct catalog_remote){
        .id = 7, .name = "west", .url = "https://west.example", .username = "copier"};
}

static bool opens(struct keyring keyring, const struct catalog_remote *remote)
{
    struct password opened;
    bool is_open = keyring_open(&keyring, remote, &opened);
    EXPECT_TEXT(slice_of_string(opened.text), is_open ? password.text : "");
    return is_open;
}

TEST(a_password_opens_only_for_the_remote_that_it_was_sealed_for)
{
    struct keyring keyring = keyring_of(OLD_SECRET, NULL);
    struct catalog_remote remote = west();
    struct sealed_text room;
    keyring_seal(&keyring, &password, &remote, &room);
    EXPECT(opens(keyring, &remote));

    struct catalog_remote others[] = {remote, remote, remote, remote, remote, remote};
    others[0].id++;
    others[1].name = "east";
    others[2].url = "https://east.example";
    others[3].username = "other";
    others[4].ca_pem = "-----BEGIN CERTIFICATE-----";
    others[5].url = "https://west.examplec";
    others[5].username = "opier";
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        EXPECT(!opens(keyring, &others[i]));
}

TEST(a_sealed_password_that_is_damaged_or_cut_does_not_open)
{
    struct keyring keyring = keyring_of(OLD_SECRET, NULL);
    struct catalog_remote remote = west();
    struct sealed_text room;
    keyring_seal(&keyring, &password, &remote, &room);
    for (size_t i = strlen(room.text) - 4; i-- > 0;) {
        struct sealed_text damaged = room;
        remote.password.text = damaged.text;
        damaged.text[i] = damaged.text[i] == 'A' ? 'B' : 'A';
        EXPECT(!opens(keyring, &remote));
        damaged.text[i] = '\0';
        EXPECT(!opens(keyring, &remote));
    }
}

TEST(the_previous_secret_opens_what_it_sealed_and_no_other_does)
{
    struct keyring old = keyring_of(OLD_SECRET, NULL);
    struct keyring both = keyring_of(NEW_SECRET, OLD_SECRET);
    struct catalog_remote remote = west();
    struct sealed_text room;
    keyring_seal(&old, &password, &remote, &room);
    EXPECT(opens(both, &remote));
    EXPECT(!opens(keyring_of(NEW_SECRET, NULL), &remote));
    EXPECT(!opens(keyring_of(NULL, NULL), &remote));

    keyring_seal(&both, &password, &remote, &room);
    EXPECT(opens(keyring_of(NEW_SECRET, NULL), &remote));
    EXPECT(!opens(old, &remote));
}

TEST(each_sealing_differs_and_the_fingerprint_needs_the_key)
{
    struct keyring keyrings[] = {keyring_of(OLD_SECRET, NULL), keyring_of(NEW_SECRET, NULL)};
    struct catalog_remote remote = west();
    struct sealed_text rooms[3];
    for (size_t i = 0; i < G_N_ELEMENTS(rooms); i++)
        keyring_seal(&keyrings[i / 2], &password, &remote, &rooms[i]);
    assert_string_not_equal(rooms[0].text, rooms[1].text);
    assert_string_equal(rooms[0].fingerprint, rooms[1].fingerprint);
    assert_string_not_equal(rooms[0].fingerprint, rooms[2].fingerprint);
}

TEST(the_longest_password_comes_back_whole)
{
    struct keyring keyring = keyring_of(OLD_SECRET, NULL);
    struct catalog_remote remote = west();
    struct password longest = {""};
    struct password opened;
    struct sealed_text room;
    memset(longest.text, 'x', PASSWORD_MAX_BYTES);
    keyring_seal(&keyring, &longest, &remote, &room);
    EXPECT(keyring_open(&keyring, &remote, &opened));
    EXPECT_TEXT(slice_of_string(opened.text), longest.text);
}

TEST(a_short_or_monotonous_secret_is_too_weak_to_seal_with)
{
    EXPECT(keyring_of(OLD_SECRET, NULL).is_strong);
    EXPECT(!keyring_of(&OLD_SECRET[1], NULL).is_strong);
    EXPECT(!keyring_of("abababababababababababababababababab", NULL).is_strong);
    EXPECT(!keyring_of(NULL, OLD_SECRET).is_strong);
}
