#include "auth/seal.h"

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
};

/* Keys */

static void derive(const char *secret, const char *purpose, const char *use, uint8_t *key)
{
    g_autofree char *info = g_strdup_printf("dray %s %s 1", purpose, use);
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string("digest", (char *)"SHA256", 0),
        OSSL_PARAM_construct_octet_string("key", (char *)secret, strlen(secret)),
        OSSL_PARAM_construct_octet_string("info", info, strlen(info)),
        OSSL_PARAM_construct_end(),
    };
    EVP_KDF *method = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(method);
    int status = EVP_KDF_derive(context, key, SEAL_KEY_BYTES, parameters);
    ASSERT(status == 1);
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(method);
}

static void write_label(const uint8_t *digest, char *label)
{
    g_snprintf(label, SEAL_LABEL_DIGITS + 1, "%016" PRIx64, wire_load_u64((const char *)digest));
}

void sealing_key_derive(struct sealing_key *key, const char *secret, const char *purpose)
{
    *key = (struct sealing_key){0};
    if (secret == NULL || secret[0] == '\0')
        return;
    uint8_t version[SEAL_KEY_BYTES];
    derive(secret, purpose, "password", key->cipher);
    derive(secret, purpose, "fingerprint", key->fingerprint);
    derive(secret, purpose, "key version", version);
    write_label(version, key->version);
}

void seal_fingerprint(const struct sealing_key *key, struct slice text,
                      char label[static SEAL_LABEL_DIGITS + 1])
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    bool is_done = HMAC(EVP_sha256(), key->fingerprint, SEAL_KEY_BYTES, (const uint8_t *)text.data,
                        text.size, digest, NULL) != NULL;
    ASSERT(is_done);
    write_label(digest, label);
}

/* Sealing */

/* Ready for the text. The caller frees the result. */
static EVP_CIPHER_CTX *begin(const struct sealing_key *key, struct slice binding,
                             const uint8_t *nonce, bool is_sealing)
{
    int size = 0;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool has_begun =
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->cipher, nonce, is_sealing) == 1 &&
        EVP_CipherUpdate(cipher, NULL, &size, (const uint8_t *)binding.data, (int)binding.size) ==
            1;
    ASSERT(has_begun);
    return cipher;
}

void seal_append(struct buffer *out, const struct sealing_key *key, struct slice binding,
                 struct slice text)
{
    ASSERT(sealing_key_exists(key) && text.size > 0 && text.size <= SEAL_MAX_TEXT_BYTES);
    uint8_t box[NONCE_BYTES + SEAL_MAX_TEXT_BYTES + TAG_BYTES];
    uint8_t *tag = box + NONCE_BYTES + text.size;
    int has_nonce = RAND_bytes(box, NONCE_BYTES);
    ASSERT(has_nonce == 1);

    int size = 0;
    EVP_CIPHER_CTX *cipher = begin(key, binding, box, true);
    bool is_sealed = EVP_CipherUpdate(cipher, box + NONCE_BYTES, &size, (const uint8_t *)text.data,
                                      (int)text.size) == 1 &&
                     EVP_CipherFinal_ex(cipher, tag, &size) == 1 &&
                     EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag) == 1;
    ASSERT(is_sealed);
    EVP_CIPHER_CTX_free(cipher);
    base64_append(out, slice_of(box, NONCE_BYTES + text.size + TAG_BYTES));
}

static bool open_box(const struct sealing_key *key, struct slice binding, uint8_t *box,
                     int text_bytes, uint8_t *text)
{
    int size = 0;
    EVP_CIPHER_CTX *cipher = begin(key, binding, box, false);
    bool is_open = EVP_CipherUpdate(cipher, text, &size, box + NONCE_BYTES, text_bytes) == 1 &&
                   EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES,
                                       box + NONCE_BYTES + text_bytes) == 1 &&
                   EVP_CipherFinal_ex(cipher, text + text_bytes, &size) == 1;
    EVP_CIPHER_CTX_free(cipher);
    if (!is_open)
        OPENSSL_cleanse(text, (size_t)text_bytes);
    return is_open;
}

bool seal_open(struct slice seal, const struct sealing_key *key, struct slice binding, char *text,
               size_t capacity)
{
    memset(text, 0, capacity);
    char room[2 * (NONCE_BYTES + SEAL_MAX_TEXT_BYTES + TAG_BYTES)];
    struct slice box;
    if (!sealing_key_exists(key) || seal.size > sizeof room || !base64_decode(seal, room, &box) ||
        box.size <= NONCE_BYTES + TAG_BYTES || box.size >= NONCE_BYTES + capacity + TAG_BYTES)
        return false;
    return open_box(key, binding, (uint8_t *)room, (int)box.size - NONCE_BYTES - TAG_BYTES,
                    (uint8_t *)text);
}
