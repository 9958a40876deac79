#include "load/signer.h"

#include "load/fail.h"

#include <glib.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define REGION "us-east-1"
#define SERVICE "sqs"
#define TERMINATOR "aws4_request"
#define CONTENT_TYPE "application/x-amz-json-1.0"
#define SIGNED_HEADERS "content-type;host;x-amz-date;x-amz-target"

enum {
    DAY_BYTES = sizeof "20260101" - 1,
};

struct digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

struct signer {
    char **credentials; /* the key's id, and its secret */
    EVP_MD_CTX *hash;
    EVP_MAC_CTX *mac; /* keyed for the day of `date` */
    time_t second;
    char date[sizeof "20260101T000000Z"];
    struct buffer text;
};

static void require_success(int result)
{
    if (result != 1)
        fail("OpenSSL cannot sign a request");
}

struct signer *signer_open(const char *credentials)
{
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
    struct signer *signer = g_new(struct signer, 1);
    *signer = (struct signer){
        .credentials = g_strsplit(credentials, ":", 2),
        .hash = EVP_MD_CTX_new(),
        .mac = EVP_MAC_CTX_new(hmac),
    };
    EVP_MAC_free(hmac);

    EVP_MD *sha256 = EVP_MD_fetch(NULL, OSSL_DIGEST_NAME_SHA2_256, NULL);
    require_success(EVP_DigestInit_ex2(signer->hash, sha256, NULL));
    EVP_MD_free(sha256);
    char name[] = OSSL_DIGEST_NAME_SHA2_256;
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, name, 0),
        OSSL_PARAM_construct_end(),
    };
    require_success(EVP_MAC_CTX_set_params(signer->mac, parameters));
    return signer;
}

void signer_close(struct signer *signer)
{
    g_strfreev(signer->credentials);
    EVP_MD_CTX_free(signer->hash);
    EVP_MAC_CTX_free(signer->mac);
    buffer_free(&signer->text);
    g_free(signer);
}

static struct digest hash_of(struct signer *signer, struct slice text)
{
    struct digest digest;
    require_success(EVP_DigestInit_ex2(signer->hash, NULL, NULL));
    require_success(EVP_DigestUpdate(signer->hash, text.data, text.size));
    require_success(EVP_DigestFinal_ex(signer->hash, digest.bytes, NULL));
    return digest;
}

static void set_key(struct signer *signer, const void *key, size_t size)
{
    require_success(EVP_MAC_init(signer->mac, key, size, NULL));
}

static struct digest mac_of(struct signer *signer, struct slice text)
{
    struct digest digest;
    size_t size = 0;
    require_success(EVP_MAC_init(signer->mac, NULL, 0, NULL));
    require_success(EVP_MAC_update(signer->mac, (const unsigned char *)text.data, text.size));
    require_success(EVP_MAC_final(signer->mac, digest.bytes, &size, sizeof digest.bytes));
    return digest;
}

static void derive_key(struct signer *signer)
{
    const struct slice scope[] = {slice_of(signer->date, DAY_BYTES), SLICE(REGION), SLICE(SERVICE),
                                  SLICE(TERMINATOR)};
    g_autofree char *first = g_strconcat("AWS4", signer->credentials[1], NULL);
    set_key(signer, first, strlen(first));
    for (size_t i = 0; i < G_N_ELEMENTS(scope); i++) {
        struct digest key = mac_of(signer, scope[i]);
        set_key(signer, key.bytes, sizeof key.bytes);
    }
}

static void follow_clock(struct signer *signer)
{
    time_t second = time(NULL);
    if (second == signer->second)
        return;
    signer->second = second;
    struct tm parts;
    char date[sizeof signer->date];
    if (strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime_r(&second, &parts)) == 0)
        fail("the clock is past the year 9999");
    bool is_new_day = memcmp(date, signer->date, DAY_BYTES) != 0;
    memcpy(signer->date, date, sizeof date);
    if (is_new_day)
        derive_key(signer);
}

static void append_hex(struct buffer *out, struct digest digest)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = buffer_extend(out, 2 * sizeof digest.bytes);
    for (size_t i = 0; i < sizeof digest.bytes; i++) {
        hex[2 * i] = digits[digest.bytes[i] >> 4];
        hex[2 * i + 1] = digits[digest.bytes[i] & 0xf];
    }
}

static void append_scope(const struct signer *signer, struct buffer *out)
{
    buffer_append(out, slice_of(signer->date, DAY_BYTES));
    buffer_append(out, SLICE("/" REGION "/" SERVICE "/" TERMINATOR));
}

static struct digest hash_request(struct signer *signer, struct slice action, struct slice body)
{
    struct buffer *text = &signer->text;
    text->size = 0;
    buffer_append(text, SLICE("POST\n/\n\ncontent-type:" CONTENT_TYPE "\nhost:localhost\n"));
    buffer_append(text, SLICE("x-amz-date:"));
    buffer_append(text, slice_of_string(signer->date));
    buffer_append(text, SLICE("\nx-amz-target:AmazonSQS."));
    buffer_append(text, action);
    buffer_append(text, SLICE("\n\n" SIGNED_HEADERS "\n"));
    append_hex(text, hash_of(signer, body));
    return hash_of(signer, buffer_slice(text));
}

static struct digest sign(struct signer *signer, struct digest request_hash)
{
    struct buffer *text = &signer->text;
    text->size = 0;
    buffer_append(text, SLICE(ALGORITHM "\n"));
    buffer_append(text, slice_of_string(signer->date));
    buffer_append_byte(text, '\n');
    append_scope(signer, text);
    buffer_append_byte(text, '\n');
    append_hex(text, request_hash);
    return mac_of(signer, buffer_slice(text));
}

void signer_append_request(struct signer *signer, struct slice action, struct slice body,
                           struct buffer *out)
{
    follow_clock(signer);
    buffer_append(out, SLICE("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: " CONTENT_TYPE));
    buffer_append(out, SLICE("\r\nX-Amz-Target: AmazonSQS."));
    buffer_append(out, action);
    buffer_append(out, SLICE("\r\nX-Amz-Date: "));
    buffer_append(out, slice_of_string(signer->date));
    buffer_append(out, SLICE("\r\nAuthorization: " ALGORITHM " Credential="));
    buffer_append(out, slice_of_string(signer->credentials[0]));
    buffer_append_byte(out, '/');
    append_scope(signer, out);
    buffer_append(out, SLICE(", SignedHeaders=" SIGNED_HEADERS ", Signature="));
    append_hex(out, sign(signer, hash_request(signer, action, body)));
    buffer_append(out, SLICE("\r\nContent-Length: "));
    buffer_append_decimal(out, body.size);
    buffer_append(out, SLICE("\r\n\r\n"));
    buffer_append(out, body);
}
