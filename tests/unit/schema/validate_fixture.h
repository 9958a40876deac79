/* validate_fixture.h: JSON in these tests is written with ' for ", to spare the escapes. */
#pragma once

#include "schema/schema.h"
#include "unit/test.h"

#include <glib.h>

#define DRAFT_4 "'$schema':'http://json-schema.org/draft-04/schema#',"
#define DRAFT_6 "'$schema':'http://json-schema.org/draft-06/schema#',"
#define DRAFT_7 "'$schema':'http://json-schema.org/draft-07/schema#',"
#define DRAFT_2019 "'$schema':'https://json-schema.org/draft/2019-09/schema',"

static inline struct schema *compile_quoted(const char *document, struct error *error)
{
    g_autofree char *json = g_strdelimit(g_strdup(document), "'", '"');
    return schema_compile(slice_of_string(json), error);
}

static inline enum schema_outcome validate_quoted(const char *document, const char *payload,
                                                  uint64_t *allowance, struct error *error)
{
    struct schema *schema = compile_quoted(document, error);
    if (schema == NULL)
        fail_msg("%s", error->message);
    g_autofree char *json = g_strdelimit(g_strdup(payload), "'", '"');
    struct schema_workspace *workspace = schema_workspace_create();
    enum schema_outcome outcome =
        schema_validate(schema, "jobs", slice_of_string(json), workspace, allowance, error);
    schema_workspace_free(workspace);
    schema_unref(schema);
    return outcome;
}

static inline void expect_admitted(const char *document, const char *payload)
{
    struct error error = {0};
    if (validate_quoted(document, payload, NULL, &error) != SCHEMA_VALID)
        fail_msg("%.200s: %s", payload, error.message);
}

static inline void expect_refused(const char *document, const char *payload, const char *part)
{
    struct error error = {0};
    if (validate_quoted(document, payload, NULL, &error) != SCHEMA_INVALID)
        fail_msg("%.200s admits %.200s", document, payload);
    EXPECT_EQUAL(error.code, ERROR_INVALID);
    EXPECT_CONTAINS(error.message, part);
}

/* `count` copies of `item` between `before` and `after`. In each, @ is its number and ^ the next.
 */
static inline char *repeated(const char *before, const char *item, int count, const char *after)
{
    GString *text = g_string_new(before);
    for (int i = 0; i < count; i++) {
        for (const char *at = item; *at != '\0'; at++) {
            if (*at == '@' || *at == '^')
                g_string_append_printf(text, "%d", i + (*at == '^'));
            else
                g_string_append_c(text, *at);
        }
    }
    return g_string_free(g_string_append(text, after), false);
}

static inline char *nested(const char *opener, const char *core, const char *closer, int depth)
{
    g_autofree char *front = repeated("", opener, depth, core);
    return repeated(front, closer, depth, "");
}
