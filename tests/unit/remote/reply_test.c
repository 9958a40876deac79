#include "remote/reply.h"

#include "unit/test.h"

#include <glib.h>

static struct reply reply_of(int status, const char *body)
{
    return (struct reply){.status = status, .body = slice_of_string(body)};
}

TEST(only_202_stores_and_only_a_broker_can_reject_a_record)
{
    static const struct {
        int status;
        enum condition from_broker;
        enum condition from_proxy;
    } cases[] = {
        {202, CONDITION_RUNNING, CONDITION_RUNNING},
        {200, CONDITION_EDGE, CONDITION_EDGE},
        {308, CONDITION_REDIRECT_REFUSED, CONDITION_REDIRECT_REFUSED},
        {400, CONDITION_REJECTED_RECORD, CONDITION_EDGE},
        {403, CONDITION_FORBIDDEN, CONDITION_EDGE},
        {404, CONDITION_TARGET_MISSING, CONDITION_EDGE},
        {408, CONDITION_UNAVAILABLE, CONDITION_UNAVAILABLE},
        {409, CONDITION_REJECTED_RECORD, CONDITION_EDGE},
        {413, CONDITION_RECORD_TOO_LARGE, CONDITION_RECORD_TOO_LARGE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct reply broker = reply_of(cases[i].status, "{\"error\":\"no\"}");
        struct reply proxy = reply_of(cases[i].status, "<html>");
        EXPECT_EQUAL(reply_condition(&broker, 202), cases[i].from_broker);
        EXPECT_EQUAL(reply_condition(&proxy, 202), cases[i].from_proxy);
    }
}

TEST(a_culprit_is_named_only_by_the_exact_prefix)
{
    static const struct {
        const char *text;
        int culprit;
    } cases[] = {
        {"message 0: no", 0},      {"message 999: no", 999}, {"message required", -1},
        {"message : no", -1},      {"message 7", -1},        {"message 99999999999: no", -1},
        {"bad message 1: no", -1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *body = g_strdup_printf("{\"error\":\"%s\"}", cases[i].text);
        struct reply reply = reply_of(400, body);
        EXPECT_EQUAL(reply_culprit(&reply), cases[i].culprit);
    }
}
