#include "load/payloads.h"

#include "load/fail.h"

#include <jansson.h>

enum {
    /* Two megabytes, so that no batch or disk block holds the same order twice. */
    INVENTED_COUNT = 8192,
    SEED = 7942,
};

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

static void append_hex_member(GString *order, GRand *random, const char *name, int digits)
{
    g_string_append_printf(order, "\"%s\":\"", name);
    for (int i = 0; i < digits; i++)
        g_string_append_printf(order, "%x", g_rand_int(random) % 16);
    g_string_append(order, "\",");
}

static void append_number_member(GString *order, GRand *random, const char *name, int32_t limit)
{
    g_string_append_printf(order, "\"%s\":%d,", name, g_rand_int_range(random, 1, limit));
}

static GString *invent_order(GRand *random)
{
    static const char *const states[] = {"placed", "paid", "packed", "shipped", "returned"};
    static const char *const cities[] = {"Lisbon", "Osaka", "Nairobi", "Quito", "Tallinn", "Perth"};

    GString *order = g_string_new("{");
    append_hex_member(order, random, "order", 24);
    append_hex_member(order, random, "trace", 32);
    append_number_member(order, random, "customer", 10000000);
    append_number_member(order, random, "placed_at", 1900000000);
    append_number_member(order, random, "total_cents", 500000);
    g_string_append(order, "\"item\":{");
    append_hex_member(order, random, "sku", 8);
    append_number_member(order, random, "quantity", 20);
    g_string_append_printf(order, "\"gift\":%s},", g_rand_boolean(random) ? "true" : "false");
    const char *state = states[g_rand_int(random) % G_N_ELEMENTS(states)];
    const char *city = cities[g_rand_int(random) % G_N_ELEMENTS(cities)];
    g_string_append_printf(order, "\"state\":\"%s\",\"city\":\"%s\"}", state, city);
    return order;
}

GPtrArray *payloads_invent(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    GPtrArray *payloads = g_ptr_array_new_with_free_func(free_string);
    for (int i = 0; i < INVENTED_COUNT; i++)
        g_ptr_array_add(payloads, invent_order(random));
    return payloads;
}

static bool is_json_object(const char *text)
{
    json_auto_t *value = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    return json_is_object(value);
}

GPtrArray *payloads_read(const char *path)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";

    g_autofree char *text = NULL;
    gsize size = 0;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, &size, &error))
        fail("%s", error->message);
    if (!g_utf8_validate_len(text, size, NULL))
        fail("%s is not UTF-8 text", path);

    size_t start = g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    g_auto(GStrv) lines = g_strsplit(text + start, "\n", -1);
    GPtrArray *payloads = g_ptr_array_new_with_free_func(free_string);
    for (size_t i = 0; lines[i] != NULL; i++) {
        const char *line = g_strstrip(lines[i]);
        if (line[0] == '\0')
            continue;
        if (!is_json_object(line))
            fail("line %zu of %s is not one JSON object", i + 1, path);
        g_ptr_array_add(payloads, g_string_new(line));
    }
    if (payloads->len == 0)
        fail("%s is empty: give it a JSON object on each line", path);
    return payloads;
}
