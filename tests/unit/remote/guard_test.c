/* The guard is pure: nothing here is resolved or connected to. */
#include "remote/guard.h"

#include "unit/test.h"

#include <arpa/inet.h>
#include <glib.h>

static struct guard *guard_of(const char *hosts, const char *addresses)
{
    struct error error;
    struct guard_settings settings = {(char *)"443, 8443", (char *)hosts, (char *)addresses};
    struct guard *guard = guard_create(&settings, &error);
    EXPECT(guard != NULL);
    return guard;
}

static bool allows_at(const struct guard *guard, const char *text, uint16_t port, uint32_t zone)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_scope_id = zone};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
        return guard_allows_address(guard, (struct sockaddr *)&ipv4);
    EXPECT_EQUAL(inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);
    return guard_allows_address(guard, (struct sockaddr *)&ipv6);
}

static bool allows_url(const struct guard *guard, const char *url)
{
    struct error error;
    return guard_check_url(guard, url, &error);
}

/* As a resolved address and in a URL, and for IPv4 in each of its IPv6 forms too. */
static void expect_verdicts(const struct guard *guard, const char *addresses, bool is_allowed)
{
    static const char *const forms[] = {"", "::ffff:", "64:ff9b::", "64:ff9b:1::"};
    g_auto(GStrv) all = g_strsplit(addresses, " ", -1);
    for (char **each = all; *each != NULL; each++) {
        for (size_t i = 0; i < (strchr(*each, ':') != NULL ? 1 : G_N_ELEMENTS(forms)); i++) {
            g_autofree char *address = g_strconcat(forms[i], *each, NULL);
            bool is_ipv6 = strchr(address, ':') != NULL;
            g_autofree char *url =
                g_strconcat("https://", is_ipv6 ? "[" : "", address, is_ipv6 ? "]" : "", NULL);
            if (allows_at(guard, address, 443, 0) != is_allowed ||
                allows_url(guard, url) != is_allowed)
                fail_msg("the wrong verdict on %s", address);
        }
    }
}

TEST(local_multicast_and_metadata_addresses_are_refused_in_every_form)
{
    struct guard *guard = guard_of(NULL, NULL);
    expect_verdicts(
        guard,
        "0.0.0.0 0.255.255.255 127.0.0.1 127.255.255.255 169.254.0.0 169.254.169.254 "
        "224.0.0.0 239.255.255.255 255.255.255.255 168.63.129.16 100.100.100.200 :: ::1 "
        "::10.0.0.1 fe80::1 febf::1 ff02::1 fd00:ec2::254 fd00:ec2:ffff::1 fd20:ce::254 "
        "fd00:c1::a9fe:a9fe",
        false);
    EXPECT(!allows_at(guard, "2001:db8::1", 443, 2));
    EXPECT(!allows_url(guard, "https://[2001:db8::1%25eth0]"));
    EXPECT(!guard_allows_address(guard, &(struct sockaddr){.sa_family = AF_UNIX}));
    guard_destroy(guard);
}

TEST(their_neighbours_and_other_private_addresses_pass)
{
    struct guard *guard = guard_of(NULL, NULL);
    expect_verdicts(guard,
                    "1.0.0.0 126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 223.255.255.255 "
                    "240.0.0.0 168.63.129.17 100.100.100.201 10.0.0.1 172.16.0.1 192.168.0.1 "
                    "fec0::1 fd00::1 fd00:ec3::254 fd20:ce::255 2001:db8::1",
                    true);
    guard_destroy(guard);
}

TEST(an_allowed_range_lifts_only_what_it_covers)
{
    struct guard *guard = guard_of(NULL, "127.0.0.0/25,::1");
    expect_verdicts(guard, "127.0.0.1 127.0.0.127 ::1", true);
    expect_verdicts(guard, "127.0.0.128 169.254.169.254 ::2", false);
    guard_destroy(guard);
}

TEST(no_spelling_of_an_address_hides_it)
{
    static const char *const urls[] = {"https://2130706433", "https://0x7f.1", "https://0177.0.0.1",
                                       "https://127.1", "https://127.0.0.1."};
    struct guard *guard = guard_of(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++)
        EXPECT(!allows_url(guard, urls[i]));
    guard_destroy(guard);
}

TEST(a_url_is_https_with_an_allowed_port_and_host_and_nothing_more)
{
    static const char *const allowed[] = {"https://west.example", "https://WEST.example.:8443/a/b",
                                          "https://a.b.dray.example/"};
    static const char *const refused[] = {
        "",
        "https://",
        "https:///west.example",
        "http://west.example:443",
        "https://west.example:444",
        "https://user@west.example",
        "https://west.example/?a",
        "https://west.example/#a",
        "https://west.example/a b",
        "https://west.example.other",
        "https://northwest.example",
        "https://dray.example",
        "https://xdray.example",
    };
    struct guard *guard = guard_of("west.example, *.Dray.example", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++)
        EXPECT(allows_url(guard, allowed[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        EXPECT(!allows_url(guard, refused[i]));
    g_autofree char *too_long = g_strdup_printf("https://west.example/%02028d", 0);
    EXPECT(!allows_url(guard, too_long));
    EXPECT(!allows_at(guard, "10.0.0.1", 444, 0));
    guard_destroy(guard);
}

TEST(a_bad_setting_is_named)
{
    static const struct {
        struct guard_settings settings;
        const char *name;
    } cases[] = {
        {{.allowed_ports = (char *)"443,0"}, "remotes.allowed_ports"},
        {{.allowed_hosts = (char *)"*"}, "remotes.allowed_hosts"},
        {{.allowed_hosts = (char *)"https://west.example"}, "remotes.allowed_hosts"},
        {{.allow_addresses = (char *)"10.0.0.0/33"}, "remotes.allow_addresses"},
        {{.allow_addresses = (char *)"/8"}, "remotes.allow_addresses"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error error;
        EXPECT(guard_create(&cases[i].settings, &error) == NULL);
        EXPECT_CONTAINS(error.message, cases[i].name);
    }
}
