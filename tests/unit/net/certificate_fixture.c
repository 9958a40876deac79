#include "unit/net/certificate_fixture.h"

#include "unit/test.h"

#include <openssl/x509v3.h>
#include <unistd.h>

#define DAY_SECONDS (24L * 60 * 60)

static void add_name(X509 *certificate, const char *name)
{
    EXPECT(X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                      MBSTRING_UTF8, (const unsigned char *)name, -1, -1, 0));
}

static void add_extension(X509 *certificate, int kind, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    EXPECT(X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static void write_files(struct identity *identity)
{
    FILE *file = fdopen(g_file_open_tmp(NULL, &identity->certificate_file, NULL), "w");
    EXPECT(PEM_write_X509(file, identity->certificate));
    fclose(file);
    file = fdopen(g_file_open_tmp(NULL, &identity->key_file, NULL), "w");
    EXPECT(PEM_write_PrivateKey(file, identity->key, NULL, NULL, 0, NULL, NULL));
    fclose(file);
}

struct identity *identity_create(struct identity_options options)
{
    struct identity *identity = g_new0(struct identity, 1);
    const struct identity *issuer = options.issuer != NULL ? options.issuer : identity;
    X509 *certificate = identity->certificate = X509_new();
    identity->key = EVP_EC_gen("P-256");
    X509_set_version(certificate, X509_VERSION_3);
    X509_set_pubkey(certificate, identity->key);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -options.age_days * DAY_SECONDS - 60);
    X509_gmtime_adj(X509_getm_notAfter(certificate), (10 - options.age_days) * DAY_SECONDS);
    add_name(certificate, options.name);
    if (options.second_name != NULL)
        add_name(certificate, options.second_name);
    X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate));
    add_extension(certificate, NID_basic_constraints,
                  options.is_authority ? "CA:TRUE" : "CA:FALSE");
    add_extension(certificate, NID_subject_alt_name, "IP:127.0.0.1");
    EXPECT(X509_sign(certificate, issuer->key, EVP_sha256()) > 0);
    write_files(identity);
    return identity;
}

void identity_free(struct identity *identity)
{
    unlink(identity->certificate_file);
    unlink(identity->key_file);
    g_free(identity->certificate_file);
    g_free(identity->key_file);
    X509_free(identity->certificate);
    EVP_PKEY_free(identity->key);
    g_free(identity);
}

static void write_from(const char *to, const char *mode, const char *from)
{
    g_autofree char *text = NULL;
    EXPECT(g_file_get_contents(from, &text, NULL, NULL));
    FILE *file = fopen(to, mode);
    fputs(text, file);
    fclose(file);
}

void file_append(const char *to, const char *from)
{
    write_from(to, "a", from);
}

void file_copy(const char *to, const char *from)
{
    write_from(to, "w", from);
}
