#include "cli/nearest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    MAX_WORD_BYTES = 64,
};

/* The fewest insertions, deletions, replacements and swaps of neighbours between two words. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t rows = strlen(left);
    size_t columns = strlen(right);
    size_t cost[MAX_WORD_BYTES + 1][MAX_WORD_BYTES + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool same = g_ascii_tolower(left[i - 1]) == g_ascii_tolower(right[j - 1]);
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (same ? 0 : 1));
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void nearest_consider(struct nearest *nearest, const char *candidate)
{
    const char *typed = nearest->typed;
    size_t size = strlen(typed);
    if (size == 0 || size > MAX_WORD_BYTES || strlen(candidate) > MAX_WORD_BYTES)
        return;
    size_t distance = edit_distance(typed, candidate);
    bool is_close = distance <= MAX(1, size / 3) || g_str_has_prefix(candidate, typed) ||
                    g_str_has_prefix(typed, candidate);
    if (is_close && (nearest->best == NULL || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
