/* certificate_fixture.h: keys and certificates made on the spot, in PEM files of their own. */
#pragma once

#include <glib.h>
#include <openssl/ssl.h>
#include <stdbool.h>

struct identity {
    EVP_PKEY *key;
    X509 *certificate;
    char *certificate_file;
    char *key_file;
};

struct identity_options {
    const char *name;              /* the common name */
    const char *second_name;       /* another common name, or NULL */
    const struct identity *issuer; /* NULL to sign it itself */
    bool is_authority;
    long age_days; /* it is valid for ten days from this long ago */
};

/* Good for 127.0.0.1. Freeing it removes its files. */
struct identity *identity_create(struct identity_options options);
void identity_free(struct identity *identity);

typedef struct identity identity_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(identity_handle, identity_free)

#define IDENTITY(variable, ...)                                                                    \
    g_autoptr(identity_handle) variable = identity_create((struct identity_options){__VA_ARGS__})

/* Adds the contents of one file to another, or replaces the other's. */
void file_append(const char *to, const char *from);
void file_copy(const char *to, const char *from);
