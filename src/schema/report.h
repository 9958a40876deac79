/* report.h: the text that tells a client why a payload was refused. It never outgrows an error. */
#pragma once

#include "schema/tree.h"

/* A zeroed report is ready for report_begin. Its memory is reused. */
struct report {
    struct buffer text;
    struct buffer pointer;
    size_t indent; /* above 0 for lines that explain an earlier one */
};

void report_begin(struct report *report, const char *schema_name);

/* The JSON Pointer of `node`, cut short if it is long. Lent until the next call. */
struct slice report_pointer(struct report *report, const struct tree_node *root,
                            const struct tree_node *node);

/* Returns false, and adds nothing, if the line does not fit. */
bool report_add(struct report *report, struct slice pointer, const char *detail);

/* Ends the report by saying that it is not whole. There is always room for that. */
void report_cut(struct report *report);

void report_free(struct report *report);

/* The start of `text`, in whole characters. */
struct slice report_excerpt(struct slice text);

/* The three arguments of a "%.*s%s" conversion that quotes little of `text`. */
#define EXCERPT(text)                                                                              \
    SLICE_FORMAT(report_excerpt(text)), report_excerpt(text).size < (text).size ? "..." : ""
