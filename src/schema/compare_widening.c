/* Whether one subschema admits all that another does: references are followed here, and the rest is
 * left to each keyword's rule. */
#include "base/split.h"
#include "schema/compare_proof.h"

static bool is_false(const struct tree_node *schema)
{
    return schema != NULL && schema->kind == JSON_KIND_FALSE;
}

bool proof_is_open(struct proof *proof, const struct tree_node *schema)
{
    return !is_false(schema) && proof_count_assertions(proof, schema) == 0;
}

/* Moves `subschema` to the end of its references, which has been seen to exist when it was
 * compiled. Returns what forbids that, or NULL. */
static const char *follow(struct proof *proof, const struct schema *schema,
                          const struct tree_node **subschema)
{
    for (;;) {
        const struct tree_node *reference = proof_member(*subschema, "$ref");
        if (reference == NULL)
            return NULL;
        const struct tree_node *target = schema_reference_target(schema, *subschema);
        struct slice text = reference->text;
        if (target == NULL ||
            !(slice_equal(text, SLICE("#")) || slice_take_prefix(&text, SLICE("#/"))))
            return "can be compared only if it is a #/... pointer";
        if (proof_count_assertions(proof, *subschema) > 1 ||
            (*subschema != schema_root(schema) && proof_member(*subschema, "$id") != NULL))
            return "can be compared only if it has no siblings but annotations";
        *subschema = target;
    }
}

/* The dynamic reference that is all there is to `schema`, or NULL. */
static const struct tree_node *lone_dynamic_reference(struct proof *proof,
                                                      const struct tree_node *schema)
{
    bool is_2019 = schema_draft(proof->current) == SCHEMA_DRAFT_2019;
    const struct tree_node *reference =
        proof_member(schema, is_2019 ? "$recursiveRef" : "$dynamicRef");
    return reference != NULL && proof_keyword_find(proof, reference->name) != NULL &&
                   proof_count_assertions(proof, schema) == 1
               ? reference
               : NULL;
}

static bool targets_widen(struct proof *proof, const struct tree_node *old,
                          const struct tree_node *new)
{
    const struct tree_node *reference = lone_dynamic_reference(proof, old);
    if (reference != NULL && proof_spend(proof, proof_value_steps(old)) &&
        slice_equal(old->text, new->text)) {
        const struct tree_node *old_target = proof_dynamic_target(proof, proof->current, reference);
        const struct tree_node *new_target = proof_dynamic_target(proof, proof->next, reference);
        if (old_target != NULL && new_target != NULL)
            return proof_widens(proof, old_target, new_target);
    }
    return proof_keywords_widen(proof, old, new) && proof_gains_are_optional(proof, old, new);
}

static bool widens(struct proof *proof, const struct tree_node *old, const struct tree_node *new,
                   bool is_root)
{
    if (is_false(old) || (!is_root && proof_is_open(proof, new)))
        return true;

    struct keyword_pair pair = {.name = "$ref", .new_schema = new};
    const char *problem = follow(proof, proof->current, &old);
    if (problem == NULL)
        problem = follow(proof, proof->next, &new);
    if (problem != NULL)
        return proof_refuse(proof, &pair, problem);

    if (is_false(old))
        return true;
    if (is_false(new)) {
        pair.name = "the schema";
        return proof_refuse(proof, &pair, "now admits nothing");
    }
    if (!is_root && proof_is_open(proof, new))
        return true;
    return proof_claim(proof, targets_widen, old, new);
}

bool proof_widens(struct proof *proof, const struct tree_node *old, const struct tree_node *new)
{
    return proof_spend(proof, 1) && widens(proof, old, new, false);
}

bool proof_root_widens(struct proof *proof)
{
    return widens(proof, schema_root(proof->current), schema_root(proof->next), true);
}
