/* seal.h: keeping a secret in the catalog, under a key that HKDF-SHA-256 derives from another.
 *
 * A seal is the base64 of a random 12-byte nonce, the AES-256-GCM ciphertext, and its 16-byte tag.
 * Its binding is the associated data, so it opens only for what it was made for. */
#pragma once

#include "base/buffer.h"

enum {
    SEAL_KEY_BYTES = 32,
    SEAL_LABEL_DIGITS = 16,
    SEAL_MAX_TEXT_BYTES = 72,
};

/* Whoever holds one wipes it. */
struct sealing_key {
    uint8_t cipher[SEAL_KEY_BYTES];
    uint8_t fingerprint[SEAL_KEY_BYTES];
    char version[SEAL_LABEL_DIGITS + 1]; /* names it in public; empty if there is no such key */
};

/* Each purpose has keys of its own. A secret that is NULL or empty gives no key. */
void sealing_key_derive(struct sealing_key *key, const char *secret, const char *purpose);

static inline bool sealing_key_exists(const struct sealing_key *key)
{
    return key->version[0] != '\0';
}

/* `text` has 1 to SEAL_MAX_TEXT_BYTES. */
void seal_append(struct buffer *out, const struct sealing_key *key, struct slice binding,
                 struct slice text);

/* Writes the text and a terminator. False, leaving zeros, unless the seal was made with this key
 * and binding, and its text fits. */
bool seal_open(struct slice seal, const struct sealing_key *key, struct slice binding, char *text,
               size_t capacity);

/* Equal for equal texts under one key, and of no use for guessing without it. */
void seal_fingerprint(const struct sealing_key *key, struct slice text,
                      char label[static SEAL_LABEL_DIGITS + 1]);
