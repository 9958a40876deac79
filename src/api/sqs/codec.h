/* codec.h: what differs between SQS's two encodings. Private to this folder. */
#pragma once

#include "api/sqs/input.h"
#include "api/sqs/output.h"
#include "net/http_request.h"

/* Present in the JSON encoding alone. */
#define SQS_TARGET_HEADER SLICE("X-Amz-Target")

/* What an answer says besides its result. */
struct sqs_envelope {
    const char *action;
    bool has_output;
    const char *request_id;
};

/* Where a value stands. `label` is a member's name or an entry's key, and is unused in a list. */
struct sqs_place {
    const struct sqs_level *level;
    struct slice label;
};

struct sqs_codec {
    const char *content_type;

    /* Decodes in place, so the request's body no longer holds what was sent. */
    bool (*decode)(struct http_request *request, struct slice *action, struct sqs_input *input,
                   struct sqs_fault *fault);

    void (*begin_answer)(struct buffer *out, const struct sqs_envelope *envelope);
    void (*end_answer)(struct buffer *out, const struct sqs_envelope *envelope);

    /* A literal is a number or a boolean. */
    void (*write)(struct buffer *out, struct sqs_place place, struct slice text, bool is_literal);
    void (*open)(struct buffer *out, struct sqs_place place, enum sqs_level_kind kind);
    void (*close)(struct buffer *out, const struct sqs_level *outer, enum sqs_level_kind kind);

    /* The whole answer, with any header that it needs. */
    void (*write_fault)(struct http_request *request, const struct sqs_fault *fault,
                        const char *request_id);
};

extern const struct sqs_codec sqs_json_codec;
extern const struct sqs_codec sqs_query_codec;

/* The query codec's `decode`. */
bool sqs_form_decode(struct http_request *request, struct slice *action, struct sqs_input *input,
                     struct sqs_fault *fault);

static inline const char *sqs_fault_side(const struct sqs_fault *fault)
{
    return sqs_fault_is_senders(fault->type) ? "Sender" : "Receiver";
}
