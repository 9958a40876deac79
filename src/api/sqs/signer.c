#include "api/sqs/signer.h"

#include "base/ascii.h"
#include "base/assert.h"
#include "base/split.h"

#include <openssl/evp.h>

enum {
    BLOCK_BYTES = 64,
};

/* Its name and value, encoded. */
struct parameter {
    struct slice name;
    struct slice value;
};

struct sqs_signer {
    EVP_MD *sha256;
    EVP_MD_CTX *context;
    struct buffer text; /* the canonical request, and then the text to sign */
    struct buffer encoded_query;
    GArray *parameters;
};

struct sqs_signer *sqs_signer_create(void)
{
    struct sqs_signer *signer = g_new0(struct sqs_signer, 1);
    signer->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    signer->context = EVP_MD_CTX_new();
    ASSERT(signer->sha256 != NULL && signer->context != NULL);
    signer->parameters = g_array_new(FALSE, FALSE, sizeof(struct parameter));
    return signer;
}

void sqs_signer_destroy(struct sqs_signer *signer)
{
    EVP_MD_CTX_free(signer->context);
    EVP_MD_free(signer->sha256);
    buffer_free(&signer->text);
    buffer_free(&signer->encoded_query);
    g_array_unref(signer->parameters);
    g_free(signer);
}

/* Hashing */

static struct sqs_hash hash(struct sqs_signer *signer, struct slice first, struct slice second)
{
    struct sqs_hash result;
    bool is_done = EVP_DigestInit_ex2(signer->context, signer->sha256, NULL) == 1 &&
                   EVP_DigestUpdate(signer->context, first.data, first.size) == 1 &&
                   EVP_DigestUpdate(signer->context, second.data, second.size) == 1 &&
                   EVP_DigestFinal_ex(signer->context, result.bytes, NULL) == 1;
    ASSERT(is_done);
    return result;
}

static struct sqs_hash hash_keyed(struct sqs_signer *signer, struct slice key, uint8_t pad,
                                  struct slice text)
{
    uint8_t block[BLOCK_BYTES] = {0};
    memcpy(block, key.data, key.size);
    for (size_t i = 0; i < sizeof block; i++)
        block[i] ^= pad;
    struct sqs_hash result = hash(signer, slice_of(block, sizeof block), text);
    OPENSSL_cleanse(block, sizeof block);
    return result;
}

/* RFC 2104. OpenSSL's own sets up three digests for each new key, and every request has one. */
static struct sqs_hash hmac(struct sqs_signer *signer, struct slice key, struct slice text)
{
    ASSERT(key.size <= BLOCK_BYTES);
    struct sqs_hash inner = hash_keyed(signer, key, 0x36, text);
    return hash_keyed(signer, key, 0x5c, slice_of(&inner, sizeof inner));
}

static void append_hex(struct buffer *out, uint8_t byte, const char *digits)
{
    char *room = buffer_extend(out, 2);
    room[0] = digits[byte >> 4];
    room[1] = digits[byte & 15];
}

static void append_hash(struct buffer *out, struct sqs_hash value)
{
    for (size_t i = 0; i < sizeof value.bytes; i++)
        append_hex(out, value.bytes[i], "0123456789abcdef");
}

/* The canonical request */

static void append_line(struct buffer *out, struct slice text)
{
    buffer_append(out, text);
    buffer_append_byte(out, '\n');
}

static void append_encoded(struct buffer *out, char byte)
{
    if (g_ascii_isalnum(byte) || slice_contains(SLICE("-_.~"), byte)) {
        buffer_append_byte(out, byte);
        return;
    }
    buffer_append_byte(out, '%');
    append_hex(out, (uint8_t)byte, "0123456789ABCDEF");
}

/* Without empty and dot segments, and encoded once more than it was sent. */
static void append_path(struct buffer *out, struct slice path)
{
    size_t start = out->size;
    for (struct slice rest = path; rest.size > 0;) {
        struct slice segment = slice_take_until(&rest, '/');
        if (slice_equal(segment, SLICE(".."))) {
            while (out->size > start && out->data[--out->size] != '/')
                continue;
        } else if (segment.size > 0 && !slice_equal(segment, SLICE("."))) {
            buffer_append_byte(out, '/');
            for (size_t i = 0; i < segment.size; i++)
                append_encoded(out, segment.data[i]);
        }
    }
    if (out->size == start || path.data[path.size - 1] == '/')
        buffer_append_byte(out, '/');
    buffer_append_byte(out, '\n');
}

char sqs_take_query_byte(struct slice *text)
{
    const char *next = text->data;
    bool is_escape =
        next[0] == '%' && text->size >= 3 && g_ascii_isxdigit(next[1]) && g_ascii_isxdigit(next[2]);
    *text = slice_after(*text, is_escape ? 3 : 1);
    if (is_escape)
        return (char)(g_ascii_xdigit_value(next[1]) * 16 + g_ascii_xdigit_value(next[2]));
    return (char)(next[0] == '+' ? ' ' : next[0]);
}

/* `room` must have the capacity, so that earlier results stay where they are. */
static struct slice reencode(struct buffer *room, struct slice text)
{
    size_t start = room->size;
    while (text.size > 0)
        append_encoded(room, sqs_take_query_byte(&text));
    return slice_after(buffer_slice(room), start);
}

static int compare_parameters(const void *left_item, const void *right_item)
{
    const struct parameter *left = left_item;
    const struct parameter *right = right_item;
    int order = slice_compare(left->name, right->name);
    return order != 0 ? order : slice_compare(left->value, right->value);
}

static void append_query(struct sqs_signer *signer, struct slice query, bool is_presigned)
{
    GArray *parameters = g_array_set_size(signer->parameters, 0);
    signer->encoded_query.size = 0;
    buffer_reserve(&signer->encoded_query, query.size * strlen("%00"));
    while (query.size > 0) {
        struct slice pair = slice_take_until(&query, '&');
        if (pair.size == 0)
            continue;
        struct parameter parameter;
        parameter.name = reencode(&signer->encoded_query, slice_take_until(&pair, '='));
        parameter.value = reencode(&signer->encoded_query, pair);
        if (!is_presigned || !slice_equal(parameter.name, SLICE("X-Amz-Signature")))
            g_array_append_val(parameters, parameter);
    }
    g_array_sort(parameters, compare_parameters);
    for (guint i = 0; i < parameters->len; i++) {
        const struct parameter *parameter = &g_array_index(parameters, struct parameter, i);
        buffer_append(&signer->text, i > 0 ? SLICE("&") : SLICE(""));
        buffer_append(&signer->text, parameter->name);
        buffer_append_byte(&signer->text, '=');
        buffer_append(&signer->text, parameter->value);
    }
    buffer_append_byte(&signer->text, '\n');
}

/* With one space between its words, and none around them. */
static void append_header_value(struct buffer *out, struct slice value)
{
    char *room = buffer_reserve(out, value.size);
    size_t size = 0;
    for (size_t i = 0; i < value.size; i++) {
        if (g_ascii_isspace(value.data[i]))
            continue;
        if (size > 0 && g_ascii_isspace(value.data[i - 1]))
            room[size++] = ' ';
        room[size++] = value.data[i];
    }
    out->size += size;
}

static void append_header(struct buffer *out, const struct sqs_signed_request *request,
                          struct slice name)
{
    buffer_append(out, name);
    buffer_append_byte(out, ':');
    struct slice separator = {0};
    for (size_t i = 0; i < request->header_count; i++) {
        if (!ascii_equal_ignoring_case(request->headers[i].name, name))
            continue;
        buffer_append(out, separator);
        append_header_value(out, request->headers[i].value);
        separator = SLICE(",");
    }
    buffer_append_byte(out, '\n');
}

static struct sqs_hash hash_request(struct sqs_signer *signer,
                                    const struct sqs_signed_request *request,
                                    const struct sqs_signing *signing)
{
    struct buffer *out = &signer->text;
    out->size = 0;
    append_line(out, request->method);
    append_path(out, request->path);
    append_query(signer, request->query, signing->is_presigned);
    for (struct slice names = signing->signed_headers; names.size > 0;)
        append_header(out, request, slice_take_until(&names, ';'));
    append_line(out, SLICE(""));
    append_line(out, signing->signed_headers);
    append_hash(out, hash(signer, request->body, SLICE("")));
    return hash(signer, buffer_slice(out), SLICE(""));
}

/* Signing */

struct sqs_hash sqs_signer_derive(struct sqs_signer *signer, struct slice secret,
                                  struct slice scope)
{
    ASSERT(secret.size <= SQS_MAX_SECRET_BYTES);
    char first[BLOCK_BYTES + 1];
    g_snprintf(first, sizeof first, "AWS4%.*s", SLICE_FORMAT(secret));
    struct sqs_hash key = hmac(signer, slice_of_string(first), slice_take_until(&scope, '/'));
    OPENSSL_cleanse(first, sizeof first);
    while (scope.size > 0)
        key = hmac(signer, slice_of(&key, sizeof key), slice_take_until(&scope, '/'));
    return key;
}

struct sqs_hash sqs_signer_sign(struct sqs_signer *signer, const struct sqs_hash *key,
                                const struct sqs_signed_request *request,
                                const struct sqs_signing *signing)
{
    struct sqs_hash of_request = hash_request(signer, request, signing);
    struct buffer *out = &signer->text;
    out->size = 0;
    append_line(out, SLICE(SQS_SIGNING_ALGORITHM));
    append_line(out, signing->time);
    append_line(out, signing->scope);
    append_hash(out, of_request);
    return hmac(signer, slice_of(key, sizeof *key), buffer_slice(out));
}
