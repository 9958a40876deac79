/* compare_fixture.h: schemas for the tests of comparison, written with ' for ". */
#pragma once

#include "schema/compare.h"
#include "unit/test.h"

#include <glib.h>

static inline char *fixture_json(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

static inline struct schema *fixture_compile(const char *text)
{
    g_autofree char *json = fixture_json(text);
    struct error error = {0};
    struct schema *schema = schema_compile(slice_of_string(json), &error);
    if (schema == NULL)
        fail_msg("%.200s: %s", text, error.message);
    return schema;
}
