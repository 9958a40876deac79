/* main.c: dray_validate, which times Dray's schema validator alone and reports it as JSON. */
#include "load/fail.h"
#include "load/payloads.h"
#include "schema/schema.h"

#include <jansson.h>

enum {
    MAX_SECONDS = 3600,
    WARM_UP_SHARE = 4, /* an untimed run comes first, for a quarter as long */
};

struct validator {
    struct schema *schema;
    struct schema_workspace *workspace;
};

struct timing {
    uint64_t messages;
    uint64_t bytes;
    double seconds;
};

static struct schema *read_schema(const char *path)
{
    g_autofree char *text = NULL;
    gsize size = 0;
    g_autoptr(GError) read_error = NULL;
    if (!g_file_get_contents(path, &text, &size, &read_error))
        fail("%s", read_error->message);
    struct error error;
    struct schema *schema = schema_compile(slice_of(text, size), &error);
    if (schema == NULL)
        fail_quoting("the schema cannot be used", slice_of_string(error.message));
    return schema;
}

static bool admits(const struct validator *validator, const GString *payload)
{
    struct error error;
    return schema_validate(validator->schema, "schema", slice_of(payload->str, payload->len),
                           validator->workspace, NULL, &error) == SCHEMA_VALID;
}

/* Makes whole passes, so that every payload counts equally. */
static struct timing time_passes(const struct validator *validator, const GPtrArray *payloads,
                                 double least_seconds)
{
    struct timing timing = {0};
    int64_t start_us = g_get_monotonic_time();
    while (timing.seconds < least_seconds) {
        for (guint i = 0; i < payloads->len; i++) {
            const GString *payload = g_ptr_array_index(payloads, i);
            if (!admits(validator, payload))
                fail("a payload was admitted, and later refused");
            timing.bytes += payload->len;
        }
        timing.messages += payloads->len;
        timing.seconds = (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC;
    }
    return timing;
}

static void print_report(const struct timing *timing, json_t *refused)
{
    json_auto_t *report =
        json_pack("{sI sI sf sO}", "messages", (json_int_t)timing->messages, "bytes",
                  (json_int_t)timing->bytes, "seconds", timing->seconds, "refused", refused);
    json_dumpf(report, stdout, JSON_COMPACT);
    putchar('\n');
}

int main(int argc, char **argv)
{
    double seconds = argc == 4 ? g_ascii_strtod(argv[3], NULL) : 0;
    if (!(seconds > 0 && seconds <= MAX_SECONDS))
        fail("give a schema's file, a file with a JSON object on each line, and up to %d seconds",
             MAX_SECONDS);
    struct validator validator = {read_schema(argv[1]), schema_workspace_create()};
    g_autoptr(GPtrArray) payloads = payloads_read(argv[2]);

    g_autoptr(GPtrArray) admitted = g_ptr_array_new();
    json_auto_t *refused = json_array();
    for (guint i = 0; i < payloads->len; i++) {
        GString *payload = g_ptr_array_index(payloads, i);
        if (admits(&validator, payload))
            g_ptr_array_add(admitted, payload);
        else
            json_array_append_new(refused, json_integer(i));
    }
    if (admitted->len == 0)
        fail("the schema admits none of the payloads, so there is nothing to time");

    time_passes(&validator, admitted, seconds / WARM_UP_SHARE);
    struct timing timing = time_passes(&validator, admitted, seconds);
    print_report(&timing, refused);
    schema_workspace_free(validator.workspace);
    schema_unref(validator.schema);
    return 0;
}
