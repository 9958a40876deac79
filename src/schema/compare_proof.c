#include "schema/compare_proof.h"

#include "schema/pattern.h"

enum {
    /* A step takes some tens of nanoseconds. */
    PROOF_MAX_STEPS = 20 * 1000 * 1000,
    /* References can lead far deeper than a document nests. */
    PROOF_MAX_DEPTH = 512,
    /* This also bounds the memory for claims. */
    CLAIM_STEPS = 64,
};

struct claim {
    proof_relation *relation;
    const struct tree_node *old;
    const struct tree_node *new;
};

static guint hash_claim(const void *key)
{
    const struct claim *claim = key;
    return g_direct_hash(claim->old) * 1000003 + g_direct_hash(claim->new);
}

static gboolean claims_equal(const void *left_key, const void *right_key)
{
    const struct claim *left = left_key;
    const struct claim *right = right_key;
    return left->relation == right->relation && left->old == right->old && left->new == right->new;
}

static void free_pattern(void *pattern)
{
    pattern_free(pattern);
}

struct proof proof_begin(const struct schema *current, const struct schema *next)
{
    return (struct proof){
        .current = current,
        .next = next,
        .steps = PROOF_MAX_STEPS,
        .claims = g_hash_table_new(hash_claim, claims_equal),
        .trail = g_ptr_array_new_with_free_func(g_free),
        .patterns = g_hash_table_new_full(NULL, NULL, NULL, free_pattern),
    };
}

void proof_end(struct proof *proof)
{
    g_hash_table_unref(proof->claims);
    g_ptr_array_unref(proof->trail);
    g_hash_table_unref(proof->patterns);
    pattern_scratch_free(proof->scratch);
}

bool proof_spend(struct proof *proof, uint64_t steps)
{
    proof->steps -= MIN(steps, proof->steps);
    return proof->steps > 0;
}

bool proof_claim(struct proof *proof, proof_relation *relation, const struct tree_node *old,
                 const struct tree_node *new)
{
    if (proof->depth == PROOF_MAX_DEPTH)
        proof->steps = 0;
    if (!proof_spend(proof, CLAIM_STEPS))
        return false;
    struct claim claim = {relation, old, new};
    if (g_hash_table_contains(proof->claims, &claim))
        return true;

    guint earlier_count = proof->trail->len;
    struct claim *kept = g_memdup2(&claim, sizeof claim);
    g_ptr_array_add(proof->trail, kept);
    g_hash_table_add(proof->claims, kept);
    proof->depth++;
    bool holds = relation(proof, old, new);
    proof->depth--;

    if (!holds) {
        /* What was proved meanwhile may have rested on this claim. */
        for (guint i = earlier_count; i < proof->trail->len; i++)
            g_hash_table_remove(proof->claims, proof->trail->pdata[i]);
        g_ptr_array_set_size(proof->trail, (gint)earlier_count);
    }
    return holds;
}

bool proof_refuse(struct proof *proof, const struct keyword_pair *pair, const char *problem)
{
    proof->where = pair->new_schema;
    proof->subject = pair->name;
    proof->named = NULL;
    proof->problem = problem;
    return false;
}
