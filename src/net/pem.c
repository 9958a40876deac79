#include "net/pem.h"

#include "base/units.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#define MAX_FILE_BYTES MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define FORM_ADVICE "as ASCII or UTF-8 text; convert DER, PKCS#12 or UTF-16 first"

const char *pem_take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason != NULL ? reason : "no reason is known";
}

/* Joining files leaves marks in the middle, where OpenSSL would pass over the block that follows.
 */
static void blank_byte_order_marks(char *text)
{
    while ((text = strstr(text, BYTE_ORDER_MARK)) != NULL)
        memset(text, '\n', strlen(BYTE_ORDER_MARK));
}

/* The caller frees the result, which wipes it. */
static BIO *read_file(const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        error_set_errno(error, errno, "cannot open it");
        return NULL;
    }
    g_autofree char *text = g_malloc0(MAX_FILE_BYTES + 2);
    size_t size = fread(text, 1, MAX_FILE_BYTES + 1, file);
    BIO *contents = NULL;
    if (ferror(file)) {
        error_set_errno(error, errno, "cannot read it");
    } else if (size > MAX_FILE_BYTES) {
        error_set(error, ERROR_TOO_LARGE, "it is over 1 MiB: is it the right file?");
    } else {
        blank_byte_order_marks(text);
        contents = BIO_new(BIO_s_secmem());
        BIO_write(contents, text, (int)size);
        BIO_set_mem_eof_return(contents, 0);
    }
    fclose(file);
    OPENSSL_cleanse(text, size);
    ERR_clear_error();
    return contents;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's. */
static int refuse_pass_phrase(G_GNUC_UNUSED char *room, G_GNUC_UNUSED int size,
                              G_GNUC_UNUSED int is_writing, void *was_asked)
{
    *(bool *)was_asked = true;
    return -1;
}

static void free_certificate(void *certificate)
{
    X509_free(certificate);
}

GPtrArray *pem_read_certificates(const char *path, struct error *error)
{
    BIO *contents = read_file(path, error);
    if (contents == NULL)
        return NULL;
    g_autoptr(GPtrArray) certificates = g_ptr_array_new_with_free_func(free_certificate);
    bool is_encrypted = false;
    for (X509 *next; (next = PEM_read_bio_X509(contents, NULL, refuse_pass_phrase, &is_encrypted));)
        g_ptr_array_add(certificates, next);
    BIO_free(contents);

    bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    const char *reason = pem_take_reason();
    if (!reached_end)
        error_set(error, ERROR_INVALID, "certificate %u in it is damaged (%s): copy it again",
                  certificates->len + 1, reason);
    else if (certificates->len == 0)
        error_set(error, ERROR_INVALID,
                  "it holds no certificate: it needs a BEGIN CERTIFICATE block, " FORM_ADVICE);
    else
        return g_steal_pointer(&certificates);
    return NULL;
}

EVP_PKEY *pem_read_key(const char *path, struct error *error)
{
    BIO *contents = read_file(path, error);
    if (contents == NULL)
        return NULL;
    bool is_encrypted = false;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(contents, NULL, refuse_pass_phrase, &is_encrypted);
    BIO_free(contents);
    ERR_clear_error();
    if (key == NULL && is_encrypted)
        error_set(error, ERROR_INVALID,
                  "it is encrypted: make a copy with no pass phrase, with `openssl pkey`");
    else if (key == NULL)
        error_set(
            error, ERROR_INVALID,
            "it holds no usable private key: it needs a BEGIN PRIVATE KEY block, " FORM_ADVICE);
    return key;
}
