/* compare_proof.h: what the files behind compare.h share.
 *
 * A proof walks both documents together. Throughout, `old` is a part of the current version and
 * `new` its counterpart in the next. Either is NULL where it is absent, and an absent subschema
 * stands for `true`. A false result means only that nothing was proved. */
#pragma once

#include "schema/compiled.h"

#include <glib.h>

struct proof {
    const struct schema *current;
    const struct schema *next;
    bool is_whole_document; /* even keywords with no effect must match, but for annotations */

    uint64_t steps; /* left; at 0 everything fails */
    size_t depth;
    GHashTable *claims;   /* those that are proved, or being proved */
    GPtrArray *trail;     /* the same, oldest first; it owns them */
    GHashTable *patterns; /* compiled, by their member of `patternProperties` */
    struct pattern_scratch *scratch;

    /* The last refusal. */
    const struct tree_node *where; /* a subschema of `next` */
    const char *subject;
    const struct tree_node *named; /* a string or a member that it concerns, or NULL */
    const char *problem;
};

/* Two subschemas, and one keyword of theirs. */
struct keyword_pair {
    const char *name;
    const struct tree_node *old_schema;
    const struct tree_node *new_schema;
    const struct tree_node *old;
    const struct tree_node *new;
};

typedef bool proof_relation(struct proof *proof, const struct tree_node *old,
                            const struct tree_node *new);
typedef bool proof_rule(struct proof *proof, const struct keyword_pair *pair);

enum keyword_shape {
    SHAPE_ANNOTATION,
    SHAPE_VALUE,
    SHAPE_SCHEMAS,       /* one, or an array of them */
    SHAPE_NAMED_SCHEMAS, /* an object of them */
};

struct proof_keyword {
    const char *name;
    enum keyword_shape shape;
    proof_rule *rule; /* NULL if it has no effect on what is admitted */
    enum schema_draft first_draft;
    enum schema_draft last_draft;
};

/* compare_keywords.c. NULL for a name that the draft does not know. */
const struct proof_keyword *proof_keyword_find(const struct proof *proof, struct slice name);

/* The keywords of `schema` that have an effect. */
size_t proof_count_assertions(struct proof *proof, const struct tree_node *schema);

/* Applies the rule of every keyword that either has. */
bool proof_keywords_widen(struct proof *proof, const struct tree_node *old,
                          const struct tree_node *new);

/* compare_values.c: the rules that involve no subschema. */
proof_rule rule_type, rule_values, rule_lower_bound, rule_upper_bound, rule_least_count,
    rule_min_contains, rule_multiple, rule_switch, rule_required;

/* compare_subschemas.c: the rules that do. */
proof_rule rule_kept, rule_properties, rule_pattern_properties, rule_additional_properties,
    rule_items, rule_prefix_items, rule_any_of, rule_all_of, rule_unchanged;

/* Whether `property` admits all that its name could hold in `old_schema`, which does not list it.
 * If `is_excused`, a name that was free to hold anything passes too. */
bool proof_may_gain(struct proof *proof, const struct tree_node *old_schema,
                    const struct tree_node *property, bool is_excused);

/* compare_gains.c. Whether each property that only the exception for open objects let `new` gain is
 * both new and optional. */
proof_relation proof_gains_are_optional;

/* compare_widening.c. Whether `new` admits all that `old` does. */
proof_relation proof_widens;

/* The same, for the roots of the documents. */
bool proof_root_widens(struct proof *proof);

bool proof_is_open(struct proof *proof, const struct tree_node *schema);

/* compare_likeness.c. Whether two subschemas say the same, and so do all that they refer to. */
proof_relation proof_is_alike;

bool proof_keyword_is_alike(struct proof *proof, struct slice name, const struct tree_node *old,
                            const struct tree_node *new);

/* Where the value of a `$dynamicRef` or a `$recursiveRef` leads, if there is just one such place.
 */
const struct tree_node *proof_dynamic_target(struct proof *proof, const struct schema *schema,
                                             const struct tree_node *reference);

/* compare_proof.c */
struct proof proof_begin(const struct schema *current, const struct schema *next);
void proof_end(struct proof *proof);

bool proof_spend(struct proof *proof, uint64_t steps);

/* Tries `relation`, which counts as true if it is met again on the way. */
bool proof_claim(struct proof *proof, proof_relation *relation, const struct tree_node *old,
                 const struct tree_node *new);

/* Notes "<keyword> <problem>" as the reason, and returns false. */
bool proof_refuse(struct proof *proof, const struct keyword_pair *pair, const char *problem);

static inline const struct tree_node *proof_member(const struct tree_node *schema, const char *name)
{
    return schema == NULL ? NULL : tree_member(schema, slice_of_string(name));
}

/* The steps for reading all of a value. */
static inline uint64_t proof_value_steps(const struct tree_node *value)
{
    return value == NULL ? 0 : 1 + value->text.size / 4;
}
