#include "cli/grants.h"

#include "cli/admin.h"
#include "cli/failure.h"

static bool add_grant(json_t *list, const char *text, struct error *error)
{
    g_auto(GStrv) halves = g_strsplit(text, ":", 2);
    bool is_known =
        halves[0] != NULL &&
        (halves[1] != NULL ? g_strv_contains(CHOICES("produce", "consume", "create"), halves[0]) &&
                                 halves[1][0] != '\0'
                           : g_str_equal(text, "admin"));
    if (!is_known || !g_utf8_validate(text, -1, NULL)) {
        error_set(error, ERROR_INVALID, "--grant: \"%s\" is not a grant", text);
        return failure_advise(error, "Write admin alone, or produce, consume or create with "
                                     "patterns: 'consume:orders,jobs-*'");
    }
    json_t *grant = json_pack("{s:s}", "action", halves[0]);
    json_array_append_new(list, grant);
    if (halves[1] == NULL)
        return true;
    json_t *patterns = json_array();
    json_object_set_new(grant, "patterns", patterns);
    g_auto(GStrv) parts = g_strsplit(halves[1], ",", -1);
    for (char **part = parts; *part != NULL; part++)
        json_array_append_new(patterns, json_string(g_strstrip(*part)));
    return true;
}

json_t *grants_from_texts(char *const *texts, struct error *error)
{
    json_auto_t *list = json_array();
    for (; texts != NULL && *texts != NULL; texts++) {
        if (!g_str_equal(*texts, "none") && !add_grant(list, *texts, error))
            return NULL;
    }
    return json_incref(list);
}

char *grants_to_text(const json_t *list)
{
    GString *text = g_string_new(json_array_size(list) == 0 ? "none" : "");
    size_t index = 0;
    const json_t *grant = NULL;
    json_array_foreach (list, index, grant) {
        g_string_append_printf(text, "%s%s", index > 0 ? " " : "", admin_text(grant, "action"));
        const json_t *patterns = json_object_get(grant, "patterns");
        for (size_t i = 0; json_is_string(json_array_get(patterns, i)); i++)
            g_string_append_printf(text, "%c%s", i == 0 ? ':' : ',',
                                   json_string_value(json_array_get(patterns, i)));
    }
    return g_string_free(text, false);
}
