/* The rules for keywords that hold subschemas. */
#include "base/assert.h"
#include "schema/compare_proof.h"
#include "schema/pattern.h"

bool rule_kept(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->new == NULL)
        return true;
    if (pair->old == NULL)
        return proof_refuse(proof, pair, "was added, and may refuse what was allowed");
    return proof_keyword_is_alike(proof, slice_of_string(pair->name), pair->old, pair->new) ||
           proof_refuse(proof, pair, "changed; keep it as it is, or omit it");
}

bool rule_unchanged(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->old == NULL || !proof_spend(proof, pair->old_schema->text.size / 256) ||
        !slice_equal(pair->old_schema->text, pair->new_schema->text))
        return proof_refuse(proof, pair, "can only be in a subschema that is unchanged");
    return proof_is_alike(proof, pair->old_schema, pair->new_schema) ||
           proof_refuse(proof, pair, "depends on a reference whose target may have changed");
}

/* Uses up the proof's steps if it cannot tell. */
static bool entry_matches(struct proof *proof, const struct tree_node *entry, struct slice name)
{
    struct pattern *pattern = g_hash_table_lookup(proof->patterns, entry);
    if (pattern == NULL) {
        struct error error;
        pattern = pattern_compile(entry->name, &error);
        ASSERT(pattern != NULL); /* its schema has been compiled */
        g_hash_table_insert(proof->patterns, (void *)entry, pattern);
    }
    if (proof->scratch == NULL)
        proof->scratch = pattern_scratch_create();
    enum pattern_outcome outcome = pattern_match(pattern, name, proof->scratch, &proof->steps);
    if (outcome == PATTERN_TOO_COSTLY)
        proof->steps = 0;
    return outcome == PATTERN_MATCH;
}

bool proof_may_gain(struct proof *proof, const struct tree_node *old_schema,
                    const struct tree_node *property, bool is_excused)
{
    const struct tree_node *entries = proof_member(old_schema, "patternProperties");
    bool is_matched = false;
    if (entries != NULL) {
        TREE_EACH (entry, entries) {
            bool matches = entry_matches(proof, entry, property->name);
            if (proof->steps == 0 || (matches && !proof_widens(proof, entry, property)))
                return false;
            is_matched |= matches;
        }
    }
    const struct tree_node *others = proof_member(old_schema, "additionalProperties");
    return is_matched || (is_excused && proof_is_open(proof, others)) ||
           proof_widens(proof, others, property);
}

static const struct tree_node *namesake(const struct tree_node *object,
                                        const struct tree_node *member)
{
    return object == NULL ? NULL : tree_member(object, member->name);
}

static bool keeps_properties(struct proof *proof, const struct keyword_pair *pair)
{
    TREE_EACH (old, pair->old) {
        const struct tree_node *new = namesake(pair->new, old);
        if (new == NULL) {
            proof_refuse(proof, pair, "was removed; keep it, if only as {}");
            proof->subject = "property";
            proof->named = old;
            return false;
        }
        if (!proof_spend(proof, old->name.size / 16) || !proof_widens(proof, old, new))
            return false;
    }
    return true;
}

bool rule_properties(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->old != NULL && !keeps_properties(proof, pair))
        return false;
    if (pair->new == NULL)
        return true;
    TREE_EACH (new, pair->new) {
        if (!proof_spend(proof, 4 + new->name.size / 16) ||
            (namesake(pair->old, new) == NULL &&
             !proof_may_gain(proof, pair->old_schema, new, true)))
            return false;
    }
    return true;
}

bool rule_pattern_properties(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->new == NULL &&
        !proof_is_open(proof, proof_member(pair->new_schema, "additionalProperties")))
        return proof_refuse(proof, pair, "can be omitted only if additionalProperties is open");
    return rule_kept(proof, pair);
}

bool rule_additional_properties(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->new != NULL && pair->new->kind == JSON_KIND_FALSE)
        return proof_widens(proof, pair->old, pair->new) ||
               proof_refuse(proof, pair, "was closed; it can only open up");
    if (pair->old == NULL)
        return proof_is_open(proof, pair->new) || rule_kept(proof, pair);
    return proof_widens(proof, pair->old, pair->new);
}

static bool is_array(const struct tree_node *value)
{
    return value != NULL && value->kind == JSON_KIND_ARRAY;
}

bool rule_items(struct proof *proof, const struct keyword_pair *pair)
{
    if (is_array(pair->old) || is_array(pair->new))
        return proof_refuse(proof, pair, "in its tuple form is not supported");
    if (pair->old == NULL)
        return proof_is_open(proof, pair->new) || rule_kept(proof, pair);
    return proof_widens(proof, pair->old, pair->new);
}

bool rule_prefix_items(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->new == NULL && proof_member(pair->new_schema, "items") != NULL)
        return proof_refuse(proof, pair, "can be omitted only along with items");
    return rule_kept(proof, pair);
}

/* Whether each of `branches` stands in `relation` to one of `candidates`. A search starts after the
 * last one found, so lists that keep their order take linear time. */
static bool each_has_partner(struct proof *proof, const struct tree_node *branches,
                             const struct tree_node *candidates, proof_relation *relation)
{
    const struct tree_node *candidate = NULL;
    TREE_EACH (branch, branches) {
        bool is_found = false;
        for (uint32_t i = 0; i < candidates->count && !is_found; i++) {
            candidate = candidate == NULL || tree_next(candidate) == NULL ? tree_first(candidates)
                                                                          : tree_next(candidate);
            is_found = relation(proof, branch, candidate);
        }
        if (!is_found)
            return false;
    }
    return true;
}

bool rule_any_of(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->old == NULL || pair->new == NULL)
        return rule_kept(proof, pair);
    return each_has_partner(proof, pair->old, pair->new, proof_widens) ||
           proof_refuse(proof, pair, "had a branch that no new branch covers");
}

static bool is_implied(struct proof *proof, const struct tree_node *branch,
                       const struct tree_node *candidate)
{
    return proof_widens(proof, candidate, branch);
}

bool rule_all_of(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->old == NULL || pair->new == NULL)
        return rule_kept(proof, pair);
    return each_has_partner(proof, pair->new, pair->old, is_implied) ||
           proof_refuse(proof, pair, "has a branch that no old branch implies");
}
