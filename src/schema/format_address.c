/* The addresses of hosts and of mailboxes. */
#include "base/ascii.h"
#include "base/split.h"
#include "schema/format_grammar.h"

#include <arpa/inet.h>

enum {
    HOSTNAME_MAX_BYTES = 253,
    LABEL_MAX_BYTES = 63,
    LOCAL_PART_MAX_BYTES = 64,
    MAILBOX_MAX_BYTES = 254,
};

static bool is_address(int family, struct slice text)
{
    char string[INET6_ADDRSTRLEN] = {0};
    if (text.size == 0 || text.size >= sizeof string || slice_contains(text, '\0'))
        return false;
    memcpy(string, text.data, text.size);
    struct in6_addr address;
    return inet_pton(family, string, &address) == 1;
}

bool format_is_ipv4(struct slice text)
{
    return is_address(AF_INET, text);
}

bool format_is_ipv6(struct slice text)
{
    return is_address(AF_INET6, text);
}

/* RFC 1123. A label in Punycode is judged as it is written. */
bool format_is_hostname(struct slice text)
{
    if (text.size > HOSTNAME_MAX_BYTES)
        return false;
    do {
        struct slice label = grammar_take_run(&text, G_ASCII_ALNUM, "-");
        if (label.size == 0 || label.size > LABEL_MAX_BYTES || label.data[0] == '-' ||
            label.data[label.size - 1] == '-')
            return false;
    } while (grammar_take(&text, '.'));
    return text.size == 0;
}

static bool take_local_part(struct slice *text)
{
    if (!grammar_take(text, '"')) {
        do {
            if (grammar_take_run(text, G_ASCII_ALNUM, "!#$%&'*+-/=?^_`{|}~").size == 0)
                return false;
        } while (grammar_take(text, '.'));
        return true;
    }
    while (!grammar_take(text, '"')) {
        grammar_take(text, '\\');
        if (text->size == 0 || !g_ascii_isprint(text->data[0]))
            return false;
        *text = slice_after(*text, 1);
    }
    return true;
}

/* A mailbox by RFC 5321. */
bool format_is_email(struct slice text)
{
    size_t size = text.size;
    if (size > MAILBOX_MAX_BYTES || !take_local_part(&text) ||
        size - text.size > LOCAL_PART_MAX_BYTES || !grammar_take(&text, '@'))
        return false;
    if (!grammar_take(&text, '['))
        return format_is_hostname(text);

    if (text.size == 0 || text.data[--text.size] != ']')
        return false;
    if (format_is_ipv4(text))
        return true;
    struct slice tag = slice_take_until(&text, ':');
    return ascii_equal_ignoring_case(tag, SLICE("IPv6")) && format_is_ipv6(text);
}
