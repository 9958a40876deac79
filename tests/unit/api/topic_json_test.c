#include "api/native/topic_json.h"

#include "unit/test.h"

static bool read_body(const char *text, enum topic_request request, struct catalog_change *change,
                      struct error *error)
{
    struct topic_settings defaults = topic_default_settings();
    struct buffer name = {0};
    bool is_valid =
        topic_json_read(slice_of_string(text), request, &defaults, change, &name, error);
    if (is_valid && request == TOPIC_REQUEST_CREATE)
        EXPECT_TEXT(buffer_slice(&name), "jobs");
    buffer_free(&name);
    return is_valid;
}

TEST(a_create_takes_a_saved_file_and_the_unset_fields_of_a_client)
{
    struct catalog_change change = {0};
    struct error error;
    EXPECT(read_body("\xef\xbb\xbf{\"Name\":\"jobs\",\r\n\"partitions\":5,\"owner\":\"x\","
                     "\"parent\":\"\",\"fanout_delay_ms\":0}\r\n",
                     TOPIC_REQUEST_CREATE, &change, &error));
    EXPECT_EQUAL(change.settings.values[TOPIC_PARTITIONS], 5);
}

TEST(a_patch_alters_only_what_it_names_and_cannot_rename)
{
    struct catalog_change change = {0};
    struct error error;
    EXPECT(read_body("{\"retention_ms\":0,\"partitions\":null}", TOPIC_REQUEST_PATCH, &change,
                     &error));
    EXPECT_EQUAL(change.altered, TOPIC_BIT(TOPIC_RETENTION_MS));
    EXPECT(!read_body("{\"name\":\"jobs\"}", TOPIC_REQUEST_PATCH, &change, &error));
    EXPECT_CONTAINS(error.message, "invalid json: unknown field \"name\"");
}

TEST(a_field_that_cannot_be_honoured_is_refused_rather_than_ignored)
{
    static const char *const bodies[][2] = {
        {"{\"name\":\"jobs\",\"schema\":true}", "schema is not supported"},
        {"{\"name\":\"jobs\",\"parent\":\"p\"}", "parent is not supported"},
        {"{\"name\":\"jobs\",\"ordered\":true}", "invalid json: unknown field \"ordered\""},
        {"{\"name\":7}", "invalid json: name must be a string"},
        {"{\"name\":[{},{}]}", "invalid json: name must be a string"},
        {"{\"name\":\"jobs\",\"schema\":{\"type\":[1]}}", "schema is not supported"},
        {"{\"name\":\"jobs\",\"parent\":{}}", "parent is not supported"},
        {"{\"name\":\"jobs\",\"partitions\":[1]}", "partitions"},
        {"{\"name\":\"jobs\",\"tags\":[1]}", "invalid json: unknown field \"tags\""},
        {"[]", "invalid json: expected an object"},
        {"{} {}", "invalid json: "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
        struct catalog_change change = {0};
        struct error error;
        EXPECT(!read_body(bodies[i][0], TOPIC_REQUEST_CREATE, &change, &error));
        EXPECT_CONTAINS(error.message, bodies[i][1]);
    }
}
