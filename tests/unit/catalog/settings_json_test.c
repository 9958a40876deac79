#include "catalog/settings_json.h"
#include "unit/catalog/fixture.h"

#include <glib.h>

/* Takes both kinds of settings, and writes them back beside the fields that were left. */
static json_t *echo(const char *text, struct error *error)
{
    json_t *body = parse(text);
    struct retry_settings retry = {0};
    struct consumer_settings consumer = {0};
    uint32_t given = 0;
    if (retry_settings_take(body, &retry, &given, error) &&
        consumer_settings_take(body, &consumer, &given, error)) {
        retry_settings_write(&retry, body);
        consumer_settings_write(&consumer, body);
    }
    g_free(retry.dead_letter_topic);
    g_free(consumer.filter);
    return body;
}

static void expect_echo(const char *sent, const char *shown)
{
    struct error error = {0};
    json_auto_t *actual = echo(sent, &error);
    json_auto_t *expected = parse(shown);
    EXPECT_EQUAL(error.code, ERROR_NONE);
    EXPECT(json_equal(actual, expected));
}

TEST(every_setting_is_shown_as_it_was_sent)
{
    const char *all = "{'backoff_ms':[0,2592000000],'max_deliveries':4,'on_exhausted':'drop',"
                      "'dead_letter_topic':'bin','start':0,'filter':'a.*','paused':true,"
                      "'inactive_ms':5,'visibility_timeout_ms':6,'max_in_flight_per_partition':7}";
    expect_echo(all, all);
}

TEST(any_letter_case_matches_and_what_is_null_or_empty_is_not_shown)
{
    expect_echo("{'START':'latest','paused':null,'Filter':'a','filter':'','dead_letter_topic':'','"
                "name':'x'}",
                "{'name':'x','backoff_ms':[],'max_deliveries':0,'on_exhausted':'dead_letter',"
                "'start':'latest','paused':false,'visibility_timeout_ms':0,'max_in_flight_per_"
                "partition':0}");
}

TEST(a_bad_setting_is_refused_by_name_and_never_cut_down_to_a_good_one)
{
    const struct {
        const char *body;
        enum error_code code;
        const char *advice;
    } cases[] = {
        {"{'backoff_ms':5}", ERROR_INVALID_JSON, "backoff_ms must be a list"},
        {"{'backoff_ms':[1,'2']}", ERROR_INVALID_JSON, "backoff_ms must be a list"},
        {"{'backoff_ms':[-1]}", ERROR_INVALID, "backoff_ms must be from 0 to 2592000000"},
        {"{'backoff_ms':[2592000001]}", ERROR_INVALID, "backoff_ms must be from"},
        {"{'backoff_ms':[4294967297]}", ERROR_INVALID, "backoff_ms must be from"},
        {"{'backoff_ms':[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]}",
         ERROR_INVALID, "may list 32"},
        {"{'max_deliveries':-1}", ERROR_INVALID, "max_deliveries must be from"},
        {"{'max_deliveries':4294967297}", ERROR_INVALID, "max_deliveries must be from"},
        {"{'max_deliveries':1.5}", ERROR_INVALID_JSON, "max_deliveries must be a whole"},
        {"{'on_exhausted':'drop\\u0000'}", ERROR_INVALID, "\"dead_letter\" or \"drop\""},
        {"{'on_exhausted':1}", ERROR_INVALID_JSON, "on_exhausted"},
        {"{'dead_letter_topic':'a\\u0000b'}", ERROR_INVALID, "dead_letter_topic has a NUL"},
        {"{'dead_letter_topic':'a/b'}", ERROR_INVALID, "dead_letter_topic has a character"},
        {"{'dead_letter_topic':7}", ERROR_INVALID_JSON, "dead_letter_topic must be a string"},
        {"{'start':'soon'}", ERROR_INVALID, "start must be \"earliest\""},
        {"{'start':-1}", ERROR_INVALID, "start must be a Unix time"},
        {"{'start':true}", ERROR_INVALID_JSON, "start must be"},
        {"{'filter':'a\\u0000'}", ERROR_INVALID, "filter has a NUL"},
        {"{'filter':'a.>.b'}", ERROR_INVALID, "filter"},
        {"{'paused':1}", ERROR_INVALID_JSON, "paused must be true or false"},
        {"{'inactive_ms':-1}", ERROR_INVALID, "inactive_ms must be from"},
        {"{'visibility_timeout_ms':43200001}", ERROR_INVALID, "to 43200000, or 0"},
        {"{'max_in_flight_per_partition':-1}", ERROR_INVALID, "max_in_flight_per_partition"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error error = {0};
        json_decref(echo(cases[i].body, &error));
        EXPECT_CONTAINS(error.message, cases[i].advice);
        EXPECT_EQUAL(error.code, cases[i].code);
    }
}
