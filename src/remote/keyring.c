#include "remote/keyring.h"

#include "base/wire.h"

#include <glib.h>
#include <openssl/crypto.h>

#define PURPOSE "remote"

enum {
    /* Randomness cannot be proved, but 32 random hex digits all but surely have this many. */
    MIN_DISTINCT_BYTES = 8,
};

/* Keys */

static bool is_strong(const char *secret)
{
    size_t distinct = 0;
    for (const char *each = secret; *each != '\0'; each++)
        distinct += strchr(secret, *each) == each;
    return strlen(secret) >= KEYRING_MIN_SECRET_BYTES && distinct >= MIN_DISTINCT_BYTES;
}

void keyring_init(struct keyring *keyring, const char *secret, const char *previous_secret)
{
    *keyring = (struct keyring){.is_strong = secret != NULL && is_strong(secret)};
    sealing_key_derive(&keyring->present, secret, PURPOSE);
    sealing_key_derive(&keyring->previous, previous_secret, PURPOSE);
}

bool keyring_check_strong(const struct keyring *keyring, struct error *error)
{
    return keyring->is_strong ||
           error_set(error, ERROR_PRECONDITION,
                     "a remote's password is sealed with the cluster's secret: set "
                     "DRAY_CLUSTER_SECRET to %d or more random bytes, as from `openssl rand "
                     "-base64 32`",
                     KEYRING_MIN_SECRET_BYTES);
}

void keyring_wipe(struct keyring *keyring)
{
    OPENSSL_cleanse(keyring, sizeof *keyring);
}

void password_wipe(struct password *password)
{
    OPENSSL_cleanse(password, sizeof *password);
}

/* Sealing */

static struct buffer binding_of(const struct catalog_remote *remote)
{
    struct buffer binding = {0};
    wire_put_u64(&binding, remote->id);
    const char *fields[] = {remote->name, remote->url, remote->username, remote->ca_pem};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        wire_put_bytes(&binding, slice_of_string(fields[i] != NULL ? fields[i] : ""));
    return binding;
}

void keyring_seal(const struct keyring *keyring, const struct password *password,
                  struct catalog_remote *remote, struct sealed_text *room)
{
    const struct sealing_key *key = &keyring->present;
    struct slice text = slice_of_string(password->text);
    struct buffer binding = binding_of(remote);
    struct buffer seal = {0};
    seal_append(&seal, key, buffer_slice(&binding), text);
    g_snprintf(room->text, sizeof room->text, "%.*s", SLICE_FORMAT(buffer_slice(&seal)));
    buffer_free(&seal);
    buffer_free(&binding);

    seal_fingerprint(key, text, room->fingerprint);
    remote->password = (struct sealed_password){
        .text = room->text, .fingerprint = room->fingerprint, .key_version = key->version};
}

bool keyring_open(const struct keyring *keyring, const struct catalog_remote *remote,
                  struct password *password)
{
    password_wipe(password);
    const char *version = remote->password.key_version;
    const struct sealing_key *key =
        g_str_equal(version, keyring->present.version) ? &keyring->present : &keyring->previous;
    struct buffer binding = binding_of(remote);
    bool is_open = g_str_equal(version, key->version) &&
                   seal_open(slice_of_string(remote->password.text), key, buffer_slice(&binding),
                             password->text, sizeof password->text);
    buffer_free(&binding);
    return is_open;
}
