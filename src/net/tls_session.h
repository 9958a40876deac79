/* tls_session.h: TLS for one connection, as bytes in and bytes out. It knows no socket,
 * and between calls it holds no data but the start of a record whose end has yet to come. */
#pragma once

#include "base/buffer.h"
#include "net/tls_context.h"

struct tls_session;

/* Both must outlive the result. `protocol` is as for tls_context_accept. */
struct tls_session *tls_session_create(const struct tls_context *context, const char *protocol);

/* Makes this the client's end, and appends its first words. Otherwise it is the server's. */
void tls_session_begin(struct tls_session *session, struct buffer *output);

enum tls_outcome {
    TLS_OPEN,
    TLS_ENDED,  /* the peer will send no more */
    TLS_FAILED, /* `error` says why, and nothing more can be sent or received */
    TLS_ABSENT, /* likewise: the peer does not speak TLS at all */
};

/* Takes all of `input`. Whatever the outcome, it appends what that held for the owner to `content`,
 * and what must go back to the peer to `output`. */
enum tls_outcome tls_session_receive(struct tls_session *session, struct slice input,
                                     struct buffer *content, struct buffer *output,
                                     struct error *error);

/* Appends the records for `head` and then `body`. False unless the session is established. */
bool tls_session_send(struct tls_session *session, struct slice head, struct slice body,
                      struct buffer *output);

/* Appends the notice that no more is coming, if one is owed. */
void tls_session_end(struct tls_session *session, struct buffer *output);

/* Whether the handshake has succeeded. It stays true. */
bool tls_session_is_established(const struct tls_session *session);

/* OpenSSL's reason for TLS_FAILED, or NULL. */
const char *tls_session_failure(const struct tls_session *session);

/* Bytes that only the two ends of this established session can know (RFC 8446, section 7.5). */
void tls_session_export_key(const struct tls_session *session, const char *label,
                            unsigned char *key, size_t size);

/* The common name in the peer's verified certificate. Empty unless there is exactly one. */
struct slice tls_session_certified_name(const struct tls_session *session);

/* Accepts NULL. */
void tls_session_destroy(struct tls_session *session);
