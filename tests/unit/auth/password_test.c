#include "auth/password.h"

#include "unit/test.h"

#include <glib.h>

TEST(a_hash_is_salted_and_matches_only_its_password)
{
    struct error error;
    g_autofree char *first = password_hash(SLICE("tulip"), &error);
    g_autofree char *second = password_hash(SLICE("tulip"), &error);
    EXPECT(strcmp(first, second) != 0);
    EXPECT(password_matches(SLICE("tulip"), first));
    EXPECT(!password_matches(SLICE("Tulip"), first));
}

/* Made by Python's hashlib.scrypt. */
#define SALT_AND_KEY "MDEyMzQ1Njc4OWFiY2RlZg==$2WiF6qDSYYeb7be1Nhge9JybbSHP/epdDUqAYkP0bGs="

TEST(a_hash_is_checked_at_its_own_costs)
{
    EXPECT(password_matches(SLICE("tulip"), "$scrypt$ln=4,r=2,p=3$" SALT_AND_KEY));
}

TEST(a_damaged_or_ruinous_hash_matches_nothing)
{
    static const char *const hashes[] = {
        "",
        "$scrypt$ln=",
        "$scrypt$ln=4,r=2,p=3$$",
        ("$scrypt$ln=4,r=2,p=3$" SALT_AND_KEY "AAAA"),
        ("$scrypt$ln=30,r=8,p=1$" SALT_AND_KEY),
        ("$scrypt$ln=64,r=8,p=1$" SALT_AND_KEY),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(hashes); i++)
        EXPECT(!password_matches(SLICE("tulip"), hashes[i]));
}

TEST(a_password_has_1_to_72_bytes_and_no_nul)
{
    g_autofree char *text = g_strnfill(73, 'x');
    struct error error;
    EXPECT(password_check_form(slice_of(text, 1), "password", &error));
    EXPECT(password_check_form(slice_of(text, 72), "password", &error));
    EXPECT(!password_check_form(slice_of(text, 0), "password", &error));
    EXPECT(!password_check_form(slice_of(text, 73), "password", &error));
    EXPECT(!password_check_form(SLICE("x\0"), "password", &error));
}
