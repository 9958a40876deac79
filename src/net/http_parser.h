/* http_parser.h: llhttp, turned from callbacks into steps. It does no I/O.
 *
 * A head is kept as a run of fields: the target, then each header's name and its value. A field is
 * a four-byte size and then that many bytes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <llhttp.h>

enum http_parse_step {
    HTTP_PARSE_MORE, /* all the input was taken */
    HTTP_PARSE_DONE, /* the input stops just after the head, or the body */
    HTTP_PARSE_FAILED,
};

struct http_parser {
    llhttp_t machine;
    struct buffer fields;
    size_t open_field;   /* where the field being read begins */
    bool in_head;        /* headers that come after a body are dropped */
    struct buffer *body; /* NULL drops it */
};

/* What a whole head says about the message that it begins. */
struct http_framing {
    bool is_version_1_0;
    bool keep_alive;
    bool is_chunked;
    uint64_t body_bytes; /* 0 if chunked */
};

/* Gets a zeroed or cleared parser ready for a request. */
void http_parser_begin(struct http_parser *parser);

/* Wipes the head, and keeps room for a usual one. The body may still be read. */
void http_parser_clear(struct http_parser *parser);

/* For a parser that is zeroed or cleared. */
void http_parser_free(struct http_parser *parser);

/* These two take what they use from the front of `input`, and fail with ERROR_INVALID. */
enum http_parse_step http_parser_read_head(struct http_parser *parser, struct slice *input,
                                           struct error *error);
enum http_parse_step http_parser_read_body(struct http_parser *parser, struct slice *input,
                                           struct buffer *body, struct error *error);

/* The rest are for a head that is done. */
struct http_framing http_parser_framing(const struct http_parser *parser);
void http_parser_target(const struct http_parser *parser, struct slice *path, struct slice *query);

/* `cursor` starts at 0. */
bool http_parser_next_header(const struct http_parser *parser, size_t *cursor, struct slice *name,
                             struct slice *value);
