/* The rules for keywords whose values hold no subschema. */
#include "base/assert.h"
#include "schema/compare_proof.h"
#include "schema/number.h"

static guint hash_value(const void *value)
{
    return (guint)tree_hash(value);
}

static gboolean values_equal(const void *left, const void *right)
{
    return tree_equal(left, right);
}

/* `array` may be NULL. */
static GHashTable *set_of(const struct tree_node *array)
{
    GHashTable *set = g_hash_table_new(hash_value, values_equal);
    if (array != NULL) {
        TREE_EACH (element, array)
            g_hash_table_add(set, (void *)element);
    }
    return set;
}

static struct number number_of(const struct tree_node *value)
{
    struct number number;
    bool is_number = value->kind == JSON_KIND_NUMBER && number_parse(value->text, &number);
    ASSERT(is_number);
    return number;
}

static bool lists_type(const struct tree_node *types, struct slice name)
{
    TREE_EACH (type, types) {
        if (slice_equal(type->text, name))
            return true;
    }
    return types->kind == JSON_KIND_STRING && slice_equal(types->text, name);
}

static bool keeps_type(struct proof *proof, const struct keyword_pair *pair,
                       const struct tree_node *type)
{
    if (lists_type(pair->new, type->text) ||
        (slice_equal(type->text, SLICE("integer")) && lists_type(pair->new, SLICE("number"))))
        return true;
    proof_refuse(proof, pair, "is no longer allowed");
    proof->named = type;
    return false;
}

bool rule_type(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->old == NULL || pair->new == NULL)
        return rule_kept(proof, pair);
    TREE_EACH (type, pair->old) {
        if (!keeps_type(proof, pair, type))
            return false;
    }
    return pair->old->kind != JSON_KIND_STRING || keeps_type(proof, pair, pair->old);
}

/* What `enum` and `const` allow together. NULL if the subschema has neither. */
static GHashTable *allowed_values(struct proof *proof, const struct tree_node *schema)
{
    const struct tree_node *list = proof_member(schema, "enum");
    const struct tree_node *only =
        proof_keyword_find(proof, SLICE("const")) == NULL ? NULL : proof_member(schema, "const");
    if (list == NULL && only == NULL)
        return NULL;

    proof_spend(proof, proof_value_steps(list) + proof_value_steps(only));
    GHashTable *set = set_of(list);
    if (only != NULL) {
        bool is_listed = list == NULL || g_hash_table_contains(set, only);
        g_hash_table_remove_all(set);
        if (is_listed)
            g_hash_table_add(set, (void *)only);
    }
    return set;
}

static gboolean is_missing_from(void *value, G_GNUC_UNUSED void *same, void *set)
{
    return !g_hash_table_contains(set, value);
}

bool rule_values(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->new == NULL)
        return true;
    g_autoptr(GHashTable) old = allowed_values(proof, pair->old_schema);
    if (old == NULL)
        return rule_kept(proof, pair);
    g_autoptr(GHashTable) new = allowed_values(proof, pair->new_schema);
    return g_hash_table_find(old, is_missing_from, new) == NULL ||
           proof_refuse(proof, pair, "leaves out a value that was allowed");
}

/* `direction` is the sign of a change that tightens the bound. */
static bool relaxes(struct proof *proof, const struct keyword_pair *pair, int direction)
{
    if (pair->old == NULL || pair->new == NULL)
        return rule_kept(proof, pair);
    struct number old = number_of(pair->old);
    struct number new = number_of(pair->new);
    return number_compare(&new, &old) * direction <= 0 ||
           proof_refuse(proof, pair, direction > 0 ? "was raised" : "was lowered");
}

bool rule_lower_bound(struct proof *proof, const struct keyword_pair *pair)
{
    return relaxes(proof, pair, 1);
}

bool rule_upper_bound(struct proof *proof, const struct keyword_pair *pair)
{
    return relaxes(proof, pair, -1);
}

bool rule_least_count(struct proof *proof, const struct keyword_pair *pair)
{
    return pair->new == NULL || number_of(pair->new).digit_count == 0 || relaxes(proof, pair, 1);
}

bool rule_min_contains(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->new == NULL && number_of(pair->old).digit_count == 0 &&
        proof_member(pair->new_schema, "contains") != NULL)
        return proof_refuse(proof, pair, "was removed, which raises it from 0 to 1");
    return rule_kept(proof, pair);
}

bool rule_multiple(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->old == NULL || pair->new == NULL)
        return rule_kept(proof, pair);
    struct number old = number_of(pair->old);
    struct number new = number_of(pair->new);
    if (number_compare(&old, &new) == 0)
        return true;
    return proof_spend(proof, number_multiple_steps(&old, &new)) &&
           (number_is_multiple(&old, &new) ||
            proof_refuse(proof, pair, "does not divide its previous value"));
}

static bool is_on(const struct tree_node *value)
{
    return value != NULL && value->kind == JSON_KIND_TRUE;
}

bool rule_switch(struct proof *proof, const struct keyword_pair *pair)
{
    return is_on(pair->old) || !is_on(pair->new) || proof_refuse(proof, pair, "was switched on");
}

bool rule_required(struct proof *proof, const struct keyword_pair *pair)
{
    if (pair->new == NULL)
        return true;
    g_autoptr(GHashTable) old = set_of(pair->old);
    TREE_EACH (name, pair->new) {
        if (!g_hash_table_contains(old, name)) {
            proof_refuse(proof, pair, "was added; a property can only become optional");
            proof->subject = "required property";
            proof->named = name;
            return false;
        }
    }
    return true;
}
