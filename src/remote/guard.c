#include "remote/guard.h"

#include "base/assert.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <glib.h>

enum {
    ADDRESS_BYTES = 16,
    IPV4_START = 12,
};

/* An IPv4 address is kept in its IPv4-mapped form. */
struct range {
    uint8_t bytes[ADDRESS_BYTES];
    unsigned bits;
};

struct guard {
    GArray *ports; /* of guint64 */
    char **hosts;
    GArray *allowed; /* these three are of struct range */
    GArray *refused;
    GArray *translated;
};

/* This machine, link-local and multicast addresses, and the clouds' metadata services. */
#define REFUSED_RANGES                                                                             \
    "0.0.0.0/8, 127.0.0.0/8, 169.254.0.0/16, 224.0.0.0/4, 255.255.255.255, 168.63.129.16, "        \
    "100.100.100.200, ::/96, fe80::/10, ff00::/8, fd00:ec2::/32, fd20:ce::254, fd00:c1::a9fe:a9fe"

/* NAT64's prefixes, whose addresses stand for the IPv4 one in their last four bytes. */
#define TRANSLATED_RANGES "64:ff9b::/96, 64:ff9b:1::/48"

/* Addresses */

static struct range map_ipv4(const void *ipv4)
{
    struct range address = {.bytes = {[10] = 0xff, [11] = 0xff}, .bits = 8 * ADDRESS_BYTES};
    memcpy(address.bytes + IPV4_START, ipv4, ADDRESS_BYTES - IPV4_START);
    return address;
}

static bool parse_address(const char *text, struct range *address)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) == 1) {
        *address = map_ipv4(&ipv4);
        return true;
    }
    address->bits = 8 * ADDRESS_BYTES;
    return inet_pton(AF_INET6, text, address->bytes) == 1;
}

static bool parse_range(const char *text, struct range *range)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    unsigned implied_bits = strchr(text, ':') == NULL ? 8 * IPV4_START : 0;
    guint64 bits = 8 * ADDRESS_BYTES - implied_bits;
    if (!parse_address(parts[0], range) ||
        (parts[1] != NULL && !g_ascii_string_to_unsigned(parts[1], 10, 0, bits, &bits, NULL)))
        return false;
    range->bits = implied_bits + (unsigned)bits;
    return true;
}

static bool is_within(const struct range *address, const GArray *ranges)
{
    for (guint i = 0; i < ranges->len; i++) {
        const struct range *range = &g_array_index(ranges, struct range, i);
        unsigned whole = range->bits / 8;
        unsigned rest = range->bits % 8;
        if (memcmp(address->bytes, range->bytes, whole) == 0 &&
            (rest == 0 || (address->bytes[whole] ^ range->bytes[whole]) >> (8 - rest) == 0))
            return true;
    }
    return false;
}

static bool allows(const struct guard *guard, const struct range *address, bool has_zone)
{
    struct range meant =
        is_within(address, guard->translated) ? map_ipv4(address->bytes + IPV4_START) : *address;
    return is_within(address, guard->allowed) || is_within(&meant, guard->allowed) ||
           (!has_zone && !is_within(&meant, guard->refused));
}

static bool allows_port(const struct guard *guard, guint64 port)
{
    for (guint i = 0; i < guard->ports->len; i++) {
        if (g_array_index(guard->ports, guint64, i) == port)
            return true;
    }
    return false;
}

bool guard_allows_address(const struct guard *guard, const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *ipv4 = (const void *)address;
        struct range mapped = map_ipv4(&ipv4->sin_addr);
        return allows_port(guard, ntohs(ipv4->sin_port)) && allows(guard, &mapped, false);
    }
    if (address->sa_family != AF_INET6)
        return false;
    const struct sockaddr_in6 *ipv6 = (const void *)address;
    struct range own = {.bits = 8 * ADDRESS_BYTES};
    memcpy(own.bytes, &ipv6->sin6_addr, ADDRESS_BYTES);
    return allows_port(guard, ntohs(ipv6->sin6_port)) &&
           allows(guard, &own, ipv6->sin6_scope_id != 0);
}

/* URLs. The parser is the one that will connect, so the two cannot read different hosts. */

/* NULL if the URL has no such part. The caller frees the result. */
static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *copy = g_strdup(part);
    curl_free(part);
    return copy;
}

static bool has_part(CURLU *url, CURLUPart which)
{
    g_autofree char *part = part_of(url, which);
    return part != NULL;
}

static bool allows_host(const struct guard *guard, const char *host)
{
    for (char **pattern = guard->hosts; *pattern != NULL; pattern++) {
        if (**pattern == '*' ? g_str_has_suffix(host, *pattern + 1) : g_str_equal(host, *pattern))
            return true;
    }
    return !guard_has_allowlist(guard);
}

static bool check_place(const struct guard *guard, CURLU *url, struct error *error)
{
    g_autofree char *port = part_of(url, CURLUPART_PORT);
    g_autofree char *written = part_of(url, CURLUPART_HOST);
    g_autofree char *host = g_strstrip(g_strdelimit(g_ascii_strdown(written, -1), "[]", ' '));
    if (g_str_has_suffix(host, "."))
        host[strlen(host) - 1] = '\0';
    if (!allows_port(guard, g_ascii_strtoull(port, NULL, 10)))
        return error_set(error, ERROR_INVALID,
                         "url has the port %s, which the setting remotes.allowed_ports lacks: add "
                         "it on every node",
                         port);
    if (!g_str_is_ascii(host) || !allows_host(guard, host))
        return error_set(error, ERROR_INVALID,
                         "url has a host that the setting remotes.allowed_hosts lacks: add it on "
                         "every node");
    struct range address;
    return !parse_address(host, &address) ||
           allows(guard, &address, has_part(url, CURLUPART_ZONEID)) ||
           error_set(error, ERROR_INVALID,
                     "url has a loopback, link-local, multicast or metadata address: use another, "
                     "or add it to the setting remotes.allow_addresses on every node");
}

static bool is_plain(const char *url)
{
    for (const char *each = url; *each != '\0'; each++) {
        if (!g_ascii_isgraph(*each) || strchr("@?#\\", *each) != NULL)
            return false;
    }
    return g_str_has_prefix(url, "https://") && url[strlen("https://")] != '/' &&
           strlen(url) <= GUARD_MAX_URL_BYTES;
}

bool guard_check_url(const struct guard *guard, const char *url, struct error *error)
{
    CURLU *parsed = curl_url();
    bool is_valid =
        is_plain(url) && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK
            ? check_place(guard, parsed, error)
            : error_set(error, ERROR_INVALID,
                        "url must be https://host[:port][/path], in at most %d ASCII characters "
                        "and with no user, query or fragment",
                        GUARD_MAX_URL_BYTES);
    curl_url_cleanup(parsed);
    return is_valid;
}

/* Settings */

/* In lower case, with no empty ones. The caller frees the result. */
static char **split_list(const char *list)
{
    g_autofree char *lowercase = g_ascii_strdown(list != NULL ? list : "", -1);
    g_auto(GStrv) pieces = g_strsplit_set(lowercase, ", \t\r\n", -1);
    GPtrArray *items = g_ptr_array_new();
    for (char **piece = pieces; *piece != NULL; piece++) {
        if (**piece != '\0')
            g_ptr_array_add(items, g_strdup(*piece));
    }
    g_ptr_array_add(items, NULL);
    return (char **)g_ptr_array_free(items, FALSE);
}

static bool read_ranges(const char *list, GArray *ranges, struct error *error)
{
    g_auto(GStrv) items = split_list(list);
    for (char **item = items; *item != NULL; item++) {
        struct range range;
        if (!parse_range(*item, &range))
            return error_set(error, ERROR_INVALID,
                             "remotes.allow_addresses: \"%s\" is not a range such as 127.0.0.0/8",
                             *item);
        g_array_append_val(ranges, range);
    }
    return true;
}

static bool read_ports(const char *list, GArray *ports, struct error *error)
{
    g_auto(GStrv) items = split_list(list);
    for (char **item = items; *item != NULL; item++) {
        guint64 port;
        if (!g_ascii_string_to_unsigned(*item, 10, 1, UINT16_MAX, &port, NULL))
            return error_set(error, ERROR_INVALID,
                             "remotes.allowed_ports: \"%s\" is not a port from 1 to 65535", *item);
        g_array_append_val(ports, port);
    }
    return true;
}

static bool check_hosts(char **hosts, struct error *error)
{
    for (; *hosts != NULL; hosts++) {
        const char *name = *hosts + (g_str_has_prefix(*hosts, "*.") ? 2 : 0);
        if (*name == '\0' || strpbrk(name, "*/") != NULL)
            return error_set(error, ERROR_INVALID,
                             "remotes.allowed_hosts: \"%s\" is neither a name nor *.suffix",
                             *hosts);
    }
    return true;
}

struct guard *guard_create(const struct guard_settings *settings, struct error *error)
{
    struct guard *guard = g_new(struct guard, 1);
    *guard = (struct guard){
        .ports = g_array_new(FALSE, FALSE, sizeof(guint64)),
        .hosts = split_list(settings->allowed_hosts),
        .allowed = g_array_new(FALSE, FALSE, sizeof(struct range)),
        .refused = g_array_new(FALSE, FALSE, sizeof(struct range)),
        .translated = g_array_new(FALSE, FALSE, sizeof(struct range)),
    };
    bool are_own_valid = read_ranges(REFUSED_RANGES, guard->refused, error) &&
                         read_ranges(TRANSLATED_RANGES, guard->translated, error);
    ASSERT(are_own_valid);
    if (read_ports(settings->allowed_ports, guard->ports, error) &&
        check_hosts(guard->hosts, error) &&
        read_ranges(settings->allow_addresses, guard->allowed, error))
        return guard;
    guard_destroy(guard);
    return NULL;
}

void guard_destroy(struct guard *guard)
{
    if (guard == NULL)
        return;
    g_array_unref(guard->ports);
    g_strfreev(guard->hosts);
    g_array_unref(guard->allowed);
    g_array_unref(guard->refused);
    g_array_unref(guard->translated);
    g_free(guard);
}

bool guard_has_allowlist(const struct guard *guard)
{
    return guard->hosts[0] != NULL;
}
