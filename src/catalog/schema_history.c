#include "catalog/schema_history.h"

#include "base/assert.h"

#include <glib.h>

/* A history is its latest version, which holds on to those before. */
struct schema_history {
    gatomicrefcount references;
    struct schema_history *earlier;
    uint32_t version;
    uint64_t total_bytes;
    char *digest;
    char *text;
    size_t text_bytes;
};

struct schema_history *schema_history_extend(struct schema_history *history, struct slice text,
                                             const char *digest)
{
    struct schema_history *longer = g_new(struct schema_history, 1);
    *longer = (struct schema_history){
        .earlier = schema_history_ref(history),
        .version = schema_history_latest(history) + 1,
        .total_bytes = schema_history_bytes(history) + text.size,
        .digest = g_strdup(digest),
        .text = g_memdup2(text.data, text.size),
        .text_bytes = text.size,
    };
    g_atomic_ref_count_init(&longer->references);
    return longer;
}

uint32_t schema_history_latest(const struct schema_history *history)
{
    return history != NULL ? history->version : 0;
}

uint64_t schema_history_bytes(const struct schema_history *history)
{
    return history != NULL ? history->total_bytes : 0;
}

const struct schema_history *schema_history_earlier(const struct schema_history *history)
{
    return history->earlier;
}

static const struct schema_history *up_to(const struct schema_history *history, uint32_t version)
{
    ASSERT(history != NULL && version >= 1 && version <= history->version);
    while (history->version > version)
        history = history->earlier;
    return history;
}

struct slice schema_history_text(const struct schema_history *history, uint32_t version)
{
    history = up_to(history, version);
    return slice_of(history->text, history->text_bytes);
}

const char *schema_history_digest(const struct schema_history *history, uint32_t version)
{
    return up_to(history, version)->digest;
}

bool schema_history_equal(const struct schema_history *left, const struct schema_history *right)
{
    while (left != NULL && right != NULL && strcmp(left->digest, right->digest) == 0) {
        left = left->earlier;
        right = right->earlier;
    }
    return left == NULL && right == NULL;
}

struct schema_history *schema_history_ref(struct schema_history *history)
{
    if (history != NULL)
        g_atomic_ref_count_inc(&history->references);
    return history;
}

void schema_history_unref(struct schema_history *history)
{
    while (history != NULL && g_atomic_ref_count_dec(&history->references)) {
        struct schema_history *earlier = history->earlier;
        g_free(history->digest);
        g_free(history->text);
        g_free(history);
        history = earlier;
    }
}
