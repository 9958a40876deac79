#include "unit/schema/compare_fixture.h"

static char *digest_of(const char *text)
{
    struct schema *schema = fixture_compile(text);
    char *digest = schema_digest(schema);
    schema_unref(schema);
    return digest;
}

TEST(digests_are_equal_just_for_equal_json_values)
{
    static const char *const spellings[][2] = {
        {"{'a':10,'b':'x'}", "{'b':0,'b':'\\u0078', 'a':1.0e1}"},
        {"{'a':10,'b':'x','title':''}", "{'title':'','a':10,'b':'x'}"},
        {"{'a':['b','c']}", "{'a':[ 'b','c' ]}"},
        {"{'a':['c','b']}", "{'\\u0061':['c','b']}"},
        {"{'a':[[],0]}", "{'a':[[],-0.0]}"},
        {"{'a':[[0]]}", "{'a':[[0e5]]}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(spellings); j++) {
            g_autofree char *left = digest_of(spellings[i][0]);
            g_autofree char *right = digest_of(spellings[j][1]);
            EXPECT_EQUAL(g_str_equal(left, right), i == j);
        }
    }
}

TEST(the_form_behind_stored_digests_does_not_change)
{
    g_autofree char *digest = digest_of("{'b':[null,true,false,-1.50,0],'a':'é'}");
    g_autofree char *expected =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, "{s1:as2:és1:b[ntf-15e-1;+e0;]}", -1);
    assert_string_equal(digest, expected);
    EXPECT_EQUAL(strlen(digest), SCHEMA_DIGEST_CHARACTERS);
}
