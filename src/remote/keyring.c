#include "remote/keyring.h"

#include "base/assert.h"
#include "base/base64.h"
#include "base/wire.h"

#include <glib.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

enum {
    NONCE_BYTES = 12,
    TAG_BYTES = 16,
    /* Randomness cannot be proved, but 32 random hex digits all but surely have this many. */
    MIN_DISTINCT_BYTES = 8,
};

/* Keys */

static void derive(const char *secret, const char *purpose, uint8_t *key)
{
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string("digest", (char *)"SHA256", 0),
        OSSL_PARAM_construct_octet_string("key", (char *)secret, strlen(secret)),
        OSSL_PARAM_construct_octet_string("info", (char *)purpose, strlen(purpose)),
        OSSL_PARAM_construct_end(),
    };
    EVP_KDF *method = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(method);
    int status = EVP_KDF_derive(context, key, KEYRING_KEY_BYTES, parameters);
    ASSERT(status == 1);
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(method);
}

static void write_label(const uint8_t *digest, char *label)
{
    g_snprintf(label, KEYRING_LABEL_DIGITS + 1, "%016" PRIx64, wire_load_u64((const char *)digest));
}

static void derive_key(const char *secret, struct sealing_key *key)
{
    if (secret == NULL || secret[0] == '\0')
        return;
    uint8_t version[KEYRING_KEY_BYTES];
    derive(secret, "dray remote password 1", key->cipher);
    derive(secret, "dray remote fingerprint 1", key->fingerprint);
    derive(secret, "dray remote key version 1", version);
    write_label(version, key->version);
}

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
    derive_key(secret, &keyring->present);
    derive_key(previous_secret, &keyring->previous);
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

/* Ready for the text. The caller frees the result. */
static EVP_CIPHER_CTX *begin(const struct sealing_key *key, const struct catalog_remote *remote,
                             const uint8_t *nonce, bool is_sealing)
{
    struct buffer binding = {0};
    wire_put_u64(&binding, remote->id);
    const char *fields[] = {remote->name, remote->url, remote->username, remote->ca_pem};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        wire_put_bytes(&binding, slice_of_string(fields[i] != NULL ? fields[i] : ""));

    int size = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool has_begun =
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->cipher, nonce, is_sealing) == 1 &&
        EVP_CipherUpdate(cipher, NULL, &size, (uint8_t *)binding.data, (int)binding.size) == 1;
    ASSERT(has_begun);
    buffer_free(&binding);
    return cipher;
}

void keyring_seal(const struct keyring *keyring, const struct password *password,
                  struct catalog_remote *remote, struct sealed_text *room)
{
    const struct sealing_key *key = &keyring->present;
    const uint8_t *text = (const uint8_t *)password->text;
    size_t text_bytes = strlen(password->text);
    uint8_t box[NONCE_BYTES + PASSWORD_MAX_BYTES + TAG_BYTES];
    uint8_t *tag = box + NONCE_BYTES + text_bytes;
    bool can_seal = key->version[0] != '\0' && RAND_bytes(box, NONCE_BYTES) == 1;
    ASSERT(can_seal);

    int size = 0;
    uint8_t digest[EVP_MAX_MD_SIZE];
    EVP_CIPHER_CTX *cipher = begin(key, remote, box, true);
    bool is_sealed =
        EVP_CipherUpdate(cipher, box + NONCE_BYTES, &size, text, (int)text_bytes) == 1 &&
        EVP_CipherFinal_ex(cipher, tag, &size) == 1 &&
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag) == 1 &&
        HMAC(EVP_sha256(), key->fingerprint, KEYRING_KEY_BYTES, text, text_bytes, digest, NULL);
    ASSERT(is_sealed);
    EVP_CIPHER_CTX_free(cipher);

    g_autofree char *encoded = g_base64_encode(box, NONCE_BYTES + text_bytes + TAG_BYTES);
    g_strlcpy(room->text, encoded, sizeof room->text);
    write_label(digest, room->fingerprint);
    remote->password = (struct sealed_password){
        .text = room->text, .fingerprint = room->fingerprint, .key_version = key->version};
}

static bool open_box(const struct sealing_key *key, const struct catalog_remote *remote,
                     uint8_t *box, int text_bytes, struct password *password)
{
    int size = 0;
    uint8_t *text = (uint8_t *)password->text;
    EVP_CIPHER_CTX *cipher = begin(key, remote, box, false);
    bool is_open = EVP_CipherUpdate(cipher, text, &size, box + NONCE_BYTES, text_bytes) == 1 &&
                   EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES,
                                       box + NONCE_BYTES + text_bytes) == 1 &&
                   EVP_CipherFinal_ex(cipher, text + text_bytes, &size) == 1;
    EVP_CIPHER_CTX_free(cipher);
    if (!is_open)
        password_wipe(password);
    return is_open;
}

bool keyring_open(const struct keyring *keyring, const struct catalog_remote *remote,
                  struct password *password)
{
    password_wipe(password);
    const char *version = remote->password.key_version;
    const struct sealing_key *key =
        g_str_equal(version, keyring->present.version) ? &keyring->present : &keyring->previous;
    g_autofree char *room = g_strdup(remote->password.text);
    struct slice box;
    if (version[0] == '\0' || !g_str_equal(version, key->version) ||
        !base64_decode(slice_of_string(room), room, &box) || box.size <= NONCE_BYTES + TAG_BYTES ||
        box.size > NONCE_BYTES + PASSWORD_MAX_BYTES + TAG_BYTES)
        return false;
    return open_box(key, remote, (uint8_t *)room, (int)box.size - NONCE_BYTES - TAG_BYTES,
                    password);
}
