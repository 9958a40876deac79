/* The rule for each keyword. One that the validator heeds must have a rule here. */
#include "schema/compare_proof.h"

#define FROM(draft) SCHEMA_DRAFT_##draft, SCHEMA_DRAFT_2020
#define UNTIL(draft) SCHEMA_DRAFT_4, SCHEMA_DRAFT_##draft
#define ONLY(draft) SCHEMA_DRAFT_##draft, SCHEMA_DRAFT_##draft
#define ALWAYS FROM(4)

enum {
    LOOKUP_STEPS = 8,
};

static const struct proof_keyword keywords[] = {
    {"type", SHAPE_VALUE, rule_type, ALWAYS},
    {"enum", SHAPE_VALUE, rule_values, ALWAYS},
    {"const", SHAPE_VALUE, rule_values, FROM(6)},

    {"minimum", SHAPE_VALUE, rule_lower_bound, ALWAYS},
    {"maximum", SHAPE_VALUE, rule_upper_bound, ALWAYS},
    {"exclusiveMinimum", SHAPE_VALUE, rule_switch, ONLY(4)},
    {"exclusiveMaximum", SHAPE_VALUE, rule_switch, ONLY(4)},
    {"exclusiveMinimum", SHAPE_VALUE, rule_lower_bound, FROM(6)},
    {"exclusiveMaximum", SHAPE_VALUE, rule_upper_bound, FROM(6)},
    {"multipleOf", SHAPE_VALUE, rule_multiple, ALWAYS},

    {"minLength", SHAPE_VALUE, rule_least_count, ALWAYS},
    {"maxLength", SHAPE_VALUE, rule_upper_bound, ALWAYS},
    {"pattern", SHAPE_VALUE, rule_kept, ALWAYS},
    {"format", SHAPE_VALUE, rule_kept, ALWAYS},

    {"minItems", SHAPE_VALUE, rule_least_count, ALWAYS},
    {"maxItems", SHAPE_VALUE, rule_upper_bound, ALWAYS},
    {"uniqueItems", SHAPE_VALUE, rule_switch, ALWAYS},
    {"items", SHAPE_SCHEMAS, rule_items, ALWAYS},
    {"prefixItems", SHAPE_SCHEMAS, rule_prefix_items, FROM(2020)},
    {"additionalItems", SHAPE_SCHEMAS, rule_kept, UNTIL(2019)},
    {"contains", SHAPE_SCHEMAS, rule_kept, FROM(6)},
    {"minContains", SHAPE_VALUE, rule_min_contains, FROM(2019)},
    {"maxContains", SHAPE_VALUE, rule_kept, FROM(2019)},

    {"minProperties", SHAPE_VALUE, rule_least_count, ALWAYS},
    {"maxProperties", SHAPE_VALUE, rule_upper_bound, ALWAYS},
    {"required", SHAPE_VALUE, rule_required, ALWAYS},
    {"properties", SHAPE_NAMED_SCHEMAS, rule_properties, ALWAYS},
    {"patternProperties", SHAPE_NAMED_SCHEMAS, rule_pattern_properties, ALWAYS},
    {"additionalProperties", SHAPE_SCHEMAS, rule_additional_properties, ALWAYS},
    {"propertyNames", SHAPE_SCHEMAS, rule_kept, FROM(6)},
    {"dependencies", SHAPE_NAMED_SCHEMAS, rule_kept, UNTIL(7)},
    {"dependentRequired", SHAPE_VALUE, rule_kept, FROM(2019)},
    {"dependentSchemas", SHAPE_NAMED_SCHEMAS, rule_kept, FROM(2019)},

    {"anyOf", SHAPE_SCHEMAS, rule_any_of, ALWAYS},
    {"allOf", SHAPE_SCHEMAS, rule_all_of, ALWAYS},
    {"oneOf", SHAPE_SCHEMAS, rule_kept, ALWAYS},
    {"not", SHAPE_SCHEMAS, rule_kept, ALWAYS},
    {"if", SHAPE_SCHEMAS, rule_kept, FROM(7)},
    {"then", SHAPE_SCHEMAS, rule_kept, FROM(7)},
    {"else", SHAPE_SCHEMAS, rule_kept, FROM(7)},

    {"unevaluatedProperties", SHAPE_SCHEMAS, rule_unchanged, FROM(2019)},
    {"unevaluatedItems", SHAPE_SCHEMAS, rule_unchanged, FROM(2019)},
    {"$ref", SHAPE_VALUE, rule_unchanged, ALWAYS}, /* proof_widens follows it before any rule */
    {"$recursiveRef", SHAPE_VALUE, rule_unchanged, ONLY(2019)},
    {"$dynamicRef", SHAPE_VALUE, rule_unchanged, FROM(2020)},

    {"$defs", SHAPE_NAMED_SCHEMAS, NULL, ALWAYS},
    {"definitions", SHAPE_NAMED_SCHEMAS, NULL, ALWAYS},
    {"contentSchema", SHAPE_SCHEMAS, NULL, FROM(2019)},

    {"title", SHAPE_ANNOTATION, NULL, ALWAYS},
    {"description", SHAPE_ANNOTATION, NULL, ALWAYS},
    {"examples", SHAPE_ANNOTATION, NULL, ALWAYS},
    {"$comment", SHAPE_ANNOTATION, NULL, ALWAYS},
    {"default", SHAPE_ANNOTATION, NULL, ALWAYS},
    {"deprecated", SHAPE_ANNOTATION, NULL, ALWAYS},
    {"readOnly", SHAPE_ANNOTATION, NULL, ALWAYS},
    {"writeOnly", SHAPE_ANNOTATION, NULL, ALWAYS},
};

static bool is_known(const struct proof *proof, const struct proof_keyword *keyword)
{
    enum schema_draft draft = schema_draft(proof->current);
    return keyword->first_draft <= draft && draft <= keyword->last_draft;
}

const struct proof_keyword *proof_keyword_find(const struct proof *proof, struct slice name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keywords) && name.size > 0; i++) {
        if (keywords[i].name[0] == name.data[0] &&
            slice_equal(name, slice_of_string(keywords[i].name)) && is_known(proof, &keywords[i]))
            return &keywords[i];
    }
    return NULL;
}

size_t proof_count_assertions(struct proof *proof, const struct tree_node *schema)
{
    if (schema == NULL)
        return 0;
    if (!proof_spend(proof, (uint64_t)schema->count * LOOKUP_STEPS))
        return SIZE_MAX;
    size_t count = 0;
    TREE_EACH (member, schema) {
        const struct proof_keyword *keyword = proof_keyword_find(proof, member->name);
        count += keyword != NULL && keyword->rule != NULL;
    }
    return count;
}

bool proof_keywords_widen(struct proof *proof, const struct tree_node *old,
                          const struct tree_node *new)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++) {
        const struct proof_keyword *keyword = &keywords[i];
        if (keyword->rule == NULL || !is_known(proof, keyword))
            continue;
        struct keyword_pair pair = {keyword->name, old, new, proof_member(old, keyword->name),
                                    proof_member(new, keyword->name)};
        if (pair.old == NULL && pair.new == NULL)
            continue;
        if (keyword->shape == SHAPE_VALUE &&
            !proof_spend(proof, proof_value_steps(pair.old) + proof_value_steps(pair.new)))
            return false;
        if (!keyword->rule(proof, &pair))
            return false;
    }
    return true;
}
