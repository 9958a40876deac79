/* signer.h: AWS Signature Version 4, for the POSTs of SQS's JSON encoding. It shares no code with
 * the server's check, and like an SDK it keeps the day's key and signs each request anew. */
#pragma once

#include "base/buffer.h"

struct signer;

/* `credentials` is "key id:secret". */
struct signer *signer_open(const char *credentials);
void signer_close(struct signer *signer);

/* Appends a whole request. */
void signer_append_request(struct signer *signer, struct slice action, struct slice body,
                           struct buffer *out);
