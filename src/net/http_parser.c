#include "net/http_parser.h"

#include "base/list.h"
#include "base/wire.h"

#include <glib.h>

#define FIELD_PREFIX_BYTES sizeof(uint32_t)

enum {
    USUAL_HEAD_BYTES = 512,
};

static struct http_parser *parser_of(llhttp_t *machine)
{
    return CONTAINER_OF(machine, struct http_parser, machine);
}

static void open_field(struct http_parser *parser)
{
    parser->open_field = parser->fields.size;
    buffer_extend(&parser->fields, FIELD_PREFIX_BYTES);
}

static int on_field_bytes(llhttp_t *machine, const char *bytes, size_t size)
{
    struct http_parser *parser = parser_of(machine);
    if (parser->in_head)
        buffer_append(&parser->fields, slice_of(bytes, size));
    return HPE_OK;
}

static int on_field_complete(llhttp_t *machine)
{
    struct http_parser *parser = parser_of(machine);
    if (!parser->in_head)
        return HPE_OK;

    /* llhttp leaves on a value the blanks that follow it. */
    struct buffer *fields = &parser->fields;
    size_t start = parser->open_field + FIELD_PREFIX_BYTES;
    while (fields->size > start && g_ascii_isspace(fields->data[fields->size - 1]))
        fields->size--;
    wire_store_u32(fields->data + parser->open_field, (uint32_t)(fields->size - start));
    open_field(parser);
    return HPE_OK;
}

static int on_head_complete(llhttp_t *machine)
{
    struct http_parser *parser = parser_of(machine);
    parser->fields.size = parser->open_field;
    parser->in_head = false;
    return HPE_PAUSED;
}

static int on_body_bytes(llhttp_t *machine, const char *bytes, size_t size)
{
    struct http_parser *parser = parser_of(machine);
    if (parser->body != NULL)
        buffer_append(parser->body, slice_of(bytes, size));
    return HPE_OK;
}

/* Stopping here, and starting afresh for each request, also ignores any offer to upgrade. */
static int on_message_complete(llhttp_t *machine)
{
    (void)machine;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_field_bytes,
    .on_url_complete = on_field_complete,
    .on_header_field = on_field_bytes,
    .on_header_field_complete = on_field_complete,
    .on_header_value = on_field_bytes,
    .on_header_value_complete = on_field_complete,
    .on_headers_complete = on_head_complete,
    .on_body = on_body_bytes,
    .on_message_complete = on_message_complete,
};

void http_parser_begin(struct http_parser *parser)
{
    llhttp_init(&parser->machine, HTTP_REQUEST, &callbacks);
    parser->in_head = true;
    buffer_reserve(&parser->fields, USUAL_HEAD_BYTES);
    open_field(parser);
}

void http_parser_clear(struct http_parser *parser)
{
    if (parser->fields.size > 0) /* they may hold a password */
        explicit_bzero(parser->fields.data, parser->fields.size);
    buffer_recycle(&parser->fields, USUAL_HEAD_BYTES);
}

void http_parser_free(struct http_parser *parser)
{
    buffer_free(&parser->fields);
}

static enum http_parse_step execute(struct http_parser *parser, struct slice *input,
                                    struct error *error)
{
    llhttp_t *machine = &parser->machine;
    llhttp_errno_t result = llhttp_execute(machine, input->data, input->size);
    if (result == HPE_OK) {
        *input = slice_after(*input, input->size);
        return HTTP_PARSE_MORE;
    }
    if (result == HPE_PAUSED) {
        *input = slice_after(*input, (size_t)(llhttp_get_error_pos(machine) - input->data));
        llhttp_resume(machine);
        return HTTP_PARSE_DONE;
    }
    error_set(error, ERROR_INVALID, "the request is not valid HTTP/1.1: %s%s",
              llhttp_get_error_reason(machine),
              result == HPE_INVALID_URL ? " (percent-encode whatever is not plain ASCII)" : "");
    return HTTP_PARSE_FAILED;
}

enum http_parse_step http_parser_read_head(struct http_parser *parser, struct slice *input,
                                           struct error *error)
{
    enum http_parse_step step = execute(parser, input, error);
    if (step != HTTP_PARSE_DONE || llhttp_get_http_major(&parser->machine) == 1)
        return step;
    error_set(error, ERROR_INVALID, "this port speaks only HTTP/1.1 and HTTP/1.0");
    return HTTP_PARSE_FAILED;
}

enum http_parse_step http_parser_read_body(struct http_parser *parser, struct slice *input,
                                           struct buffer *body, struct error *error)
{
    parser->body = body;
    return execute(parser, input, error);
}

struct http_framing http_parser_framing(const struct http_parser *parser)
{
    const llhttp_t *machine = &parser->machine;
    return (struct http_framing){
        .is_version_1_0 = machine->http_minor == 0,
        /* llhttp does not look for the end of a CONNECT's body. */
        .keep_alive = llhttp_should_keep_alive(machine) && machine->method != HTTP_CONNECT,
        .is_chunked = (machine->flags & F_TRANSFER_ENCODING) != 0,
        .body_bytes = machine->content_length,
    };
}

static struct slice take_field(const struct http_parser *parser, size_t *cursor)
{
    const char *prefix = parser->fields.data + *cursor;
    struct slice field = slice_of(prefix + FIELD_PREFIX_BYTES, wire_load_u32(prefix));
    *cursor += FIELD_PREFIX_BYTES + field.size;
    return field;
}

/* A target may be a whole URL, as clients send to proxies. */
static struct slice without_origin(struct slice path)
{
    if (path.size == 0 || path.data[0] == '/')
        return path;
    size_t slashes = 0;
    for (size_t i = 0; i < path.size; i++) {
        if (path.data[i] == '/' && ++slashes == 3)
            return slice_after(path, i);
    }
    return SLICE("/");
}

void http_parser_target(const struct http_parser *parser, struct slice *path, struct slice *query)
{
    size_t cursor = 0;
    struct slice target = take_field(parser, &cursor);
    const char *mark = memchr(target.data, '?', target.size);
    size_t path_size = mark == NULL ? target.size : (size_t)(mark - target.data);
    *path = without_origin(slice_of(target.data, path_size));
    *query = slice_after(target, path_size + (mark != NULL));
}

bool http_parser_next_header(const struct http_parser *parser, size_t *cursor, struct slice *name,
                             struct slice *value)
{
    if (parser->in_head || *cursor == parser->fields.size)
        return false;
    if (*cursor == 0)
        take_field(parser, cursor);
    if (*cursor == parser->fields.size)
        return false;
    *name = take_field(parser, cursor);
    *value = take_field(parser, cursor);
    return true;
}
