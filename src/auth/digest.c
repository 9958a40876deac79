#include "auth/digest.h"

#include "base/assert.h"

#include <glib.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

enum {
    SIPHASH_KEY_BYTES = 16,
};

struct digester {
    EVP_MAC_CTX *context;
    unsigned char key[SIPHASH_KEY_BYTES];
};

struct digester *digester_create(void)
{
    struct digester *digester = g_new(struct digester, 1);
    EVP_MAC *siphash = EVP_MAC_fetch(NULL, "SIPHASH", NULL);
    ASSERT(siphash != NULL);
    digester->context = EVP_MAC_CTX_new(siphash);
    EVP_MAC_free(siphash);
    int has_key = RAND_priv_bytes(digester->key, sizeof digester->key);
    ASSERT(digester->context != NULL && has_key == 1);
    return digester;
}

void digester_destroy(struct digester *digester)
{
    EVP_MAC_CTX_free(digester->context);
    OPENSSL_cleanse(digester->key, sizeof digester->key);
    g_free(digester);
}

static bool add(EVP_MAC_CTX *context, const void *data, size_t size)
{
    return EVP_MAC_update(context, data, size) == 1;
}

struct digest digest_of_pair(struct digester *digester, struct slice first, struct slice second)
{
    EVP_MAC_CTX *context = digester->context;
    struct digest digest;
    size_t size = 0;

    bool is_done = EVP_MAC_init(context, digester->key, sizeof digester->key, NULL) == 1 &&
                   add(context, first.data, first.size) && add(context, second.data, second.size) &&
                   add(context, &first.size, sizeof first.size) &&
                   EVP_MAC_final(context, (unsigned char *)&digest, &size, sizeof digest) == 1;
    ASSERT(is_done && size == sizeof digest);
    return digest;
}

bool digest_equal(const struct digest *left, const struct digest *right)
{
    return CRYPTO_memcmp(left, right, sizeof *left) == 0;
}
