/* A hash is "$scrypt$ln=14,r=8,p=1$SALT$KEY": the base-2 logarithm of scrypt's N, its r and its p
 * (RFC 7914), then the salt and the derived key in base64. An old hash keeps its own costs. */
#include "auth/password.h"

#include "base/base64.h"
#include "base/split.h"
#include "base/units.h"
#include "catalog/user.h"

#include <glib.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#define PREFIX "$scrypt$"

/* A stored hash that asks for more than this matches nothing. */
#define MAX_MEMORY_BYTES (256 * MIB)

enum {
    SALT_BYTES = 16,
    KEY_BYTES = 32,
    MAX_COST = 32, /* of each of the three */
};

struct recipe {
    unsigned log_n;
    unsigned r;
    unsigned p;
    unsigned char salt[SALT_BYTES];
};

bool password_check_form(struct slice password, const char *field, struct error *error)
{
    if (password.size == 0 || password.size > USER_MAX_PASSWORD_BYTES)
        return error_set(error, ERROR_INVALID, "%s must be 1 to %d bytes long", field,
                         USER_MAX_PASSWORD_BYTES);

    /* scrypt pads a password with these, so it could not tell "a" from "a\0". */
    return !slice_contains(password, '\0') ||
           error_set(error, ERROR_INVALID, "%s cannot hold a NUL byte: leave that out", field);
}

static bool derive(struct slice password, const struct recipe *recipe,
                   unsigned char key[static KEY_BYTES])
{
    return EVP_PBE_scrypt(password.data, password.size, recipe->salt, SALT_BYTES,
                          UINT64_C(1) << recipe->log_n, recipe->r, recipe->p, MAX_MEMORY_BYTES, key,
                          KEY_BYTES) == 1;
}

char *password_hash(struct slice password, struct error *error)
{
    struct recipe recipe = {.log_n = 14, .r = 8, .p = 1}; /* 16 MiB */
    unsigned char key[KEY_BYTES];
    if (RAND_bytes(recipe.salt, SALT_BYTES) != 1 || !derive(password, &recipe, key)) {
        error_set(error, ERROR_UNAVAILABLE,
                  "OpenSSL could not hash the password: see that the machine has free memory, and "
                  "try again");
        return NULL;
    }
    g_autofree char *salt_text = g_base64_encode(recipe.salt, SALT_BYTES);
    g_autofree char *key_text = g_base64_encode(key, KEY_BYTES);
    return g_strdup_printf(PREFIX "ln=%u,r=%u,p=%u$%s$%s", recipe.log_n, recipe.r, recipe.p,
                           salt_text, key_text);
}

static bool take_cost(struct slice *text, const char *label, char end, unsigned *cost)
{
    if (!slice_take_prefix(text, slice_of_string(label)))
        return false;
    struct slice field = slice_take_until(text, end);
    g_autofree char *digits = g_strndup(field.data, field.size);
    guint64 number = 0;
    bool is_valid =
        field.size > 0 && g_ascii_string_to_unsigned(digits, 10, 1, MAX_COST, &number, NULL);
    *cost = (unsigned)number;
    return is_valid;
}

static bool decode_exactly(struct slice text, unsigned char *out, size_t size)
{
    char room[2 * KEY_BYTES];
    struct slice bytes;
    if (text.size > sizeof room || !base64_decode(text, room, &bytes) || bytes.size != size)
        return false;
    memcpy(out, bytes.data, size);
    return true;
}

static bool parse(struct slice text, struct recipe *recipe, unsigned char key[static KEY_BYTES])
{
    return take_cost(&text, PREFIX "ln=", ',', &recipe->log_n) &&
           take_cost(&text, "r=", ',', &recipe->r) && take_cost(&text, "p=", '$', &recipe->p) &&
           decode_exactly(slice_take_until(&text, '$'), recipe->salt, SALT_BYTES) &&
           decode_exactly(text, key, KEY_BYTES);
}

bool password_matches(struct slice password, const char *hash)
{
    struct recipe recipe;
    unsigned char expected[KEY_BYTES];
    unsigned char actual[KEY_BYTES];
    return parse(slice_of_string(hash), &recipe, expected) && derive(password, &recipe, actual) &&
           CRYPTO_memcmp(actual, expected, KEY_BYTES) == 0;
}
