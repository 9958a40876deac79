#include "net/pem.h"
#include "net/tls_context.h"
#include "unit/net/certificate_fixture.h"
#include "unit/test.h"

#include <unistd.h>

static void expect_refusal(const char *certificate_file, const char *key_file, const char *ca_file,
                           const char *culprit, const char *cause)
{
    struct tls_options options = {certificate_file, key_file, ca_file,
                                  ca_file != NULL ? TLS_CLIENT_AUTH_REQUIRED : TLS_CLIENT_AUTH_OFF,
                                  false};
    struct error error = {0};
    EXPECT(tls_context_open(&options, &error) == NULL);
    EXPECT_CONTAINS(error.message, culprit);
    EXPECT_CONTAINS(error.message, cause);
}

TEST(a_file_that_is_missing_or_of_the_wrong_kind_is_named_with_the_cause)
{
    IDENTITY(node, .name = "node");
    IDENTITY(other, .name = "other");
    const char *certificate = node->certificate_file;
    const char *key = node->key_file;
    expect_refusal("absent.pem", key, NULL, "certificate absent.pem", "No such file");
    expect_refusal(certificate, "absent.pem", NULL, "key absent.pem", "No such file");
    expect_refusal(certificate, key, "absent.pem", "CA absent.pem", "No such file");
    expect_refusal(".", key, NULL, "certificate .", "Is a directory");
    expect_refusal(key, key, NULL, key, "holds no certificate");
    expect_refusal(certificate, certificate, NULL, certificate, "no usable private key");
    expect_refusal(certificate, other->key_file, NULL, other->key_file, "does not match");

    EXPECT_EQUAL(truncate(certificate, 200), 0);
    expect_refusal(certificate, key, NULL, certificate, "certificate 1 in it is damaged");
    EXPECT_EQUAL(truncate(certificate, 0), 0);
    expect_refusal(certificate, key, NULL, certificate, "holds no certificate");
    EXPECT_EQUAL(truncate(certificate, 2000000), 0);
    expect_refusal(certificate, key, NULL, certificate, "over 1 MiB");
}

TEST(a_certificate_that_is_out_of_date_is_refused_with_its_date)
{
    IDENTITY(node, .name = "node");
    IDENTITY(old, .name = "old", .age_days = 11);
    IDENTITY(early, .name = "early", .age_days = -1);
    expect_refusal(old->certificate_file, old->key_file, NULL, "TLS certificate", "expired at 2");
    expect_refusal(early->certificate_file, early->key_file, NULL, "TLS certificate",
                   "not valid until 2");
    expect_refusal(node->certificate_file, node->key_file, old->certificate_file, "TLS client CA",
                   "expired at 2");
}

TEST(an_encrypted_key_is_refused_without_a_prompt)
{
    IDENTITY(node, .name = "node");
    FILE *file = fopen(node->key_file, "w");
    EXPECT(PEM_write_PrivateKey(file, node->key, EVP_aes_128_cbc(), NULL, 0, NULL, "phrase"));
    fclose(file);
    expect_refusal(node->certificate_file, node->key_file, NULL, node->key_file, "is encrypted");
}

static void save_as_on_windows(const char *path)
{
    g_autofree char *text = NULL;
    EXPECT(g_file_get_contents(path, &text, NULL, NULL));
    g_autoptr(GString) saved = g_string_new(text);
    g_string_prepend(saved, "\xef\xbb\xbf");
    g_string_append(saved, "\n");
    g_string_replace(saved, "\n", "\r\n", 0);
    EXPECT(g_file_set_contents_full(path, saved->str, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

TEST(files_with_byte_order_marks_and_crlf_work_even_when_joined)
{
    IDENTITY(authority, .name = "authority", .is_authority = true);
    IDENTITY(node, .name = "node", .issuer = authority);
    save_as_on_windows(authority->certificate_file);
    save_as_on_windows(node->certificate_file);
    save_as_on_windows(node->key_file);
    const char *joined = node->certificate_file;
    file_append(joined, node->key_file);
    file_append(joined, authority->certificate_file);

    struct error error = {0};
    g_autoptr(GPtrArray) certificates = pem_read_certificates(joined, &error);
    EXPECT_EQUAL(certificates->len, 2);
    struct tls_context *context = tls_context_open(
        &(struct tls_options){.certificate_file = joined, .key_file = joined}, &error);
    EXPECT(context != NULL);
    tls_context_close(context);
}
