/* pem.h: certificates and keys from PEM files, with errors that say what is wrong with the file. */
#pragma once

#include "base/error.h"

#include <glib.h>
#include <openssl/types.h>

/* Every certificate in the file, as an array that owns them. NULL on failure, or with none. */
GPtrArray *pem_read_certificates(const char *path, struct error *error);

/* The caller frees the result with EVP_PKEY_free. It never asks for a pass phrase. */
EVP_PKEY *pem_read_key(const char *path, struct error *error);

/* The first reason in this thread's queue of OpenSSL errors, which it empties. */
const char *pem_take_reason(void);
