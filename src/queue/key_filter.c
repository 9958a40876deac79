#include "queue/key_filter.h"

#include "base/split.h"
#include "base/utf8.h"

#define ANY_TOKEN SLICE("*")
#define ANY_TAIL SLICE(">")

/* What is left of a text. One that ends in a dot still has an empty token to give. */
struct tokens {
    struct slice rest;
    bool ended;
};

static struct tokens tokens_of(struct slice text)
{
    return (struct tokens){.rest = text, .ended = text.size == 0};
}

static struct slice take_token(struct tokens *tokens)
{
    size_t size_before = tokens->rest.size;
    struct slice token = slice_take_until(&tokens->rest, '.');
    tokens->ended = token.size == size_before;
    return token;
}

/* What is wrong with a token, or NULL. */
static const char *fault_of(struct slice token, bool is_last)
{
    if (token.size == 0)
        return "has an empty token; remove the stray dot, or write * for any one token";
    if (token.size > 1 && (slice_contains(token, '*') || slice_contains(token, '>')))
        return "has a wildcard inside a token; * and > stand alone between dots, as in "
               "orders.*.paid and orders.>";
    if (!is_last && slice_equal(token, ANY_TAIL))
        return "has > before its end; > may only be the last token, so write * for one token";
    return NULL;
}

bool key_filter_check(struct slice filter, struct error *error)
{
    if (filter.size > KEY_FILTER_MAX_BYTES)
        return error_set(error, ERROR_INVALID, "filter has %zu bytes; shorten it to %d or fewer",
                         filter.size, KEY_FILTER_MAX_BYTES);
    if (slice_contains(filter, '\0') || !utf8_is_valid(filter))
        return error_set(error, ERROR_INVALID,
                         "filter must be UTF-8 text with no NUL; write * for a token that is not");
    for (struct tokens tokens = tokens_of(filter); !tokens.ended;) {
        struct slice token = take_token(&tokens);
        const char *fault = fault_of(token, tokens.ended);
        if (fault != NULL)
            return error_set(error, ERROR_INVALID, "filter \"%.*s\" %s", SLICE_FORMAT(filter),
                             fault);
    }
    return true;
}

bool key_filter_matches(struct slice filter, struct slice key)
{
    if (filter.size == 0)
        return true;
    struct tokens patterns = tokens_of(filter);
    struct tokens tokens = tokens_of(key);
    while (!patterns.ended && !tokens.ended) {
        struct slice pattern = take_token(&patterns);
        if (slice_equal(pattern, ANY_TAIL))
            return true;
        struct slice token = take_token(&tokens);
        if (!slice_equal(pattern, ANY_TOKEN) && !slice_equal(pattern, token))
            return false;
    }
    return patterns.ended && tokens.ended;
}
