/* rule.h: the compiled form of a schema. Each subschema becomes a rule: the kinds of value that it
 * admits, and a list of checks. Each keyword's file holds both its compiling and its check. */
#pragma once

#include "schema/compiled.h"

#include <glib.h>

#define KIND(name) (1U << JSON_KIND_##name)
#define KIND_BOOLEAN (KIND(FALSE) | KIND(TRUE))
#define KIND_ANY (~0U)

struct check;
struct run;

/* `marks` is where to note the children of `value` that were evaluated: see run.h. */
typedef bool check_function(struct run *run, const struct check *check,
                            const struct tree_node *value, size_t marks);

struct check {
    check_function *passes;
    struct check *next;
    unsigned kinds; /* any other kind of value passes */
    const struct tree_node *keyword;

    /* What these mean is up to `passes`. */
    const struct rule *rule;
    const void *details;
    uint64_t count;
};

/* The root, or a subschema with a URI of its own, with all that lies below it but other such. */
struct resource {
    const char *uri;
    const struct tree_node *source;
    enum schema_draft draft;
    GTree *anchors;         /* name to rule */
    GTree *dynamic_anchors; /* likewise; `$recursiveAnchor` has the empty name */
};

/* Leads to a rule that is applied to the very same value. */
struct edge {
    struct rule *to;
    struct edge *next;
};

struct rule {
    unsigned kinds;
    bool admits_integers;
    bool needs_marks;
    struct check *checks;
    struct resource *resource;
    const struct tree_node *source;

    /* For compiling alone. */
    struct check *last_check;
    struct edge *edges;
    enum {
        RULE_UNSEEN,
        RULE_ON_THE_PATH,
        RULE_CLEARED
    } search;
    const struct tree_node *reference_target;
};

struct schema {
    gatomicrefcount references;
    struct buffer text;
    struct tree tree;
    struct rule **rules; /* by the index of their node; NULL for what is not used as a schema */
    GPtrArray *blocks;
    GPtrArray *patterns;
    GPtrArray *name_maps;
    bool has_inner_resources;
    bool mixes_drafts;
};
