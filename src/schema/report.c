#include "schema/report.h"

#include "base/text.h"

#include <glib.h>

#define CUT_NOTICE "\n- the full report would be too large"

enum {
    PREFIX_BYTES = 32, /* left for the caller to say which message of a batch this is */
    MAX_LINES_BYTES = sizeof((struct error *)NULL)->message - PREFIX_BYTES - sizeof CUT_NOTICE,
    MAX_POINTER_BYTES = 600,
    MAX_EXCERPT_BYTES = 120,
    MAX_INDENT = 4,
};

static struct slice start_of(struct slice text, size_t max_size)
{
    if (text.size <= max_size)
        return text;
    while (max_size > 0 && ((uint8_t)text.data[max_size] & 0xc0) == 0x80)
        max_size--;
    return slice_of(text.data, max_size);
}

struct slice report_excerpt(struct slice text)
{
    return start_of(text, MAX_EXCERPT_BYTES);
}

void report_begin(struct report *report, const char *schema_name)
{
    report->text.size = report->indent = 0;
    buffer_append(&report->text,
                  SLICE("invalid argument: schema: jsonschema validation failed with '"));
    buffer_append(&report->text, start_of(slice_of_string(schema_name), MAX_POINTER_BYTES));
    buffer_append_byte(&report->text, '\'');
}

struct slice report_pointer(struct report *report, const struct tree_node *root,
                            const struct tree_node *node)
{
    report->pointer.size = 0;
    tree_append_pointer(&report->pointer, root, node);
    if (report->pointer.size <= MAX_POINTER_BYTES)
        return buffer_slice(&report->pointer);
    size_t size = start_of(buffer_slice(&report->pointer), MAX_POINTER_BYTES - 3).size;
    memset(report->pointer.data + size, '.', 3);
    return slice_of(report->pointer.data, size + 3);
}

bool report_add(struct report *report, struct slice pointer, const char *detail)
{
    struct buffer *text = &report->text;
    size_t size_before = text->size;
    buffer_append_byte(text, '\n');
    for (size_t i = 0; i < MIN(report->indent, MAX_INDENT); i++)
        buffer_append(text, SLICE("  "));
    buffer_append(text, SLICE("- at '"));
    text_append_printable(text, pointer);
    buffer_append(text, SLICE("': "));
    text_append_printable(text, slice_of_string(detail));
    if (text->size > MAX_LINES_BYTES) {
        text->size = size_before;
        return false;
    }
    return true;
}

void report_cut(struct report *report)
{
    buffer_append(&report->text, SLICE(CUT_NOTICE));
}

void report_free(struct report *report)
{
    buffer_free(&report->text);
    buffer_free(&report->pointer);
}
