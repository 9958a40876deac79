/* Whether two subschemas say the same. It goes by each keyword's shape, so that a property named
 * `title`, or a `title` within a `const`, is not taken for an annotation. */
#include "base/split.h"
#include "schema/compare_proof.h"

/* Counts the objects that have `anchor` as a name. */
/* NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded. */
static size_t find_anchor(const struct tree_node *node, struct slice anchor,
                          const struct tree_node **found)
{
    size_t count = 0;
    TREE_EACH (child, node) {
        if (child->kind == JSON_KIND_STRING && slice_equal(child->text, anchor) &&
            (slice_equal(child->name, SLICE("$anchor")) ||
             slice_equal(child->name, SLICE("$dynamicAnchor")))) {
            count += *found != node;
            *found = node;
        }
        count += find_anchor(child, anchor, found);
    }
    return count;
}

/* In a document of one resource, the dynamic scope cannot move a reference. */
const struct tree_node *proof_dynamic_target(struct proof *proof, const struct schema *schema,
                                             const struct tree_node *reference)
{
    const struct tree_node *target = schema_root(schema);
    struct slice fragment = reference->text;
    if (schema_has_inner_resources(schema) || !slice_take_prefix(&fragment, SLICE("#")) ||
        slice_contains(fragment, '%') || slice_contains(fragment, '~'))
        return NULL;

    if (fragment.size > 0 && fragment.data[0] != '/') {
        const struct tree_node *found = NULL;
        return proof_spend(proof, target->text.size / 8) &&
                       find_anchor(target, fragment, &found) == 1
                   ? found
                   : NULL;
    }
    while (target != NULL && slice_take_prefix(&fragment, SLICE("/"))) {
        struct slice rest = fragment;
        struct slice name = slice_take_until(&rest, '/');
        fragment = slice_after(fragment, name.size);
        target = tree_member(target, name);
    }
    return target;
}

static bool values_are_equal(struct proof *proof, const struct tree_node *old,
                             const struct tree_node *new)
{
    return proof_spend(proof, proof_value_steps(old) + proof_value_steps(new)) &&
           tree_equal(old, new);
}

static bool children_are_alike(struct proof *proof, const struct tree_node *old,
                               const struct tree_node *new)
{
    if (old->kind != new->kind || old->count != new->count)
        return false;
    const struct tree_node *in_order = tree_first(new);
    TREE_EACH (child, old) {
        const struct tree_node *partner =
            old->kind == JSON_KIND_OBJECT ? tree_member(new, child->name) : in_order;
        if (partner == NULL || !proof_spend(proof, child->name.size / 16) ||
            !proof_is_alike(proof, child, partner))
            return false;
        in_order = in_order == NULL ? NULL : tree_next(in_order);
    }
    return true;
}

bool proof_keyword_is_alike(struct proof *proof, struct slice name, const struct tree_node *old,
                            const struct tree_node *new)
{
    const struct proof_keyword *keyword = proof_keyword_find(proof, name);
    enum keyword_shape shape = keyword == NULL ? SHAPE_VALUE : keyword->shape;
    if ((shape == SHAPE_SCHEMAS && old->kind == JSON_KIND_ARRAY) ||
        (shape == SHAPE_NAMED_SCHEMAS && old->kind == JSON_KIND_OBJECT))
        return children_are_alike(proof, old, new);
    return shape == SHAPE_SCHEMAS ? proof_is_alike(proof, old, new)
                                  : values_are_equal(proof, old, new);
}

static bool matters(const struct proof *proof, const struct tree_node *member)
{
    const struct proof_keyword *keyword = proof_keyword_find(proof, member->name);
    if (proof->is_whole_document)
        return keyword == NULL || keyword->shape != SHAPE_ANNOTATION;
    return keyword != NULL && keyword->rule != NULL;
}

/* `member` is a keyword that both have, with equal values. */
static bool targets_are_alike(struct proof *proof, const struct tree_node *member,
                              const struct tree_node *old, const struct tree_node *new)
{
    if (slice_equal(member->name, SLICE("$ref"))) {
        old = schema_reference_target(proof->current, old);
        new = schema_reference_target(proof->next, new);
        return old == NULL || new == NULL ? old == new : proof_is_alike(proof, old, new);
    }
    if (proof->is_whole_document || (!slice_equal(member->name, SLICE("$dynamicRef")) &&
                                     !slice_equal(member->name, SLICE("$recursiveRef"))))
        return true;
    old = proof_dynamic_target(proof, proof->current, member);
    new = proof_dynamic_target(proof, proof->next, member);
    return old != NULL && new != NULL &&proof_is_alike(proof, old, new);
}

static bool keywords_are_alike(struct proof *proof, const struct tree_node *old,
                               const struct tree_node *new)
{
    if (!proof_spend(proof, 8 * ((uint64_t)old->count + new->count)))
        return false;
    TREE_EACH (member, new) {
        if (matters(proof, member) && tree_member(old, member->name) == NULL)
            return false;
    }
    TREE_EACH (member, old) {
        if (!matters(proof, member))
            continue;
        const struct tree_node *partner = tree_member(new, member->name);
        if (partner == NULL || !proof_keyword_is_alike(proof, member->name, member, partner) ||
            !targets_are_alike(proof, member, old, new))
            return false;
    }
    return true;
}

bool proof_is_alike(struct proof *proof, const struct tree_node *old, const struct tree_node *new)
{
    if (old->kind != JSON_KIND_OBJECT || new->kind != JSON_KIND_OBJECT)
        return values_are_equal(proof, old, new);
    return proof_claim(proof, keywords_are_alike, old, new);
}
