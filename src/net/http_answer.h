/* http_answer.h: the head of an HTTP/1.1 answer. */
#pragma once

#include "base/buffer.h"

#include <llhttp.h>
#include <time.h>

struct http_date {
    char text[sizeof "Sun, 06 Nov 1994 08:49:37 GMT"];
};

struct http_date http_date_of(time_t seconds);

struct http_answer_head {
    llhttp_status_t status;
    const struct http_date *date;
    const char *content_type; /* or NULL */
    uint64_t body_bytes;
    bool is_length_unknown;
    struct slice other_headers; /* whole lines */
};

void http_answer_head_append(struct buffer *out, const struct http_answer_head *head);
