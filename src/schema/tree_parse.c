#include "schema/tree.h"

#include "base/assert.h"
#include "schema/number.h"

#include <glib.h>

enum {
    MAX_UNINDEXED_MEMBERS = 32,
};

struct parser {
    struct tree *tree;
    struct json_scanner scanner;
    size_t source_size;
    bool has_escapes;
    enum tree_outcome refusal; /* of text that the scanner has nothing against */
};

/* Two bits for each name of one object, which show at once that most objects repeat none. */
struct name_filter {
    uint64_t starts;
    uint64_t ends;
};

static struct tree_node *node_at(const struct parser *parser, size_t index)
{
    return (struct tree_node *)(void *)parser->tree->nodes.data + index;
}

static struct slice unescape(struct parser *parser, struct json_span string)
{
    struct buffer *unescaped = &parser->tree->unescaped;
    char *room = unescaped->data + unescaped->size;
    struct slice characters = json_span_string(string, room);
    if (characters.data == room)
        unescaped->size += characters.size;
    return characters;
}

static inline struct slice characters_of(struct parser *parser, struct json_span string)
{
    return parser->has_escapes ? unescape(parser, string) : json_span_inside(string);
}

/* Unlinks the members that are marked as having no kind. */
static void drop_shadowed(struct tree_node *object)
{
    struct tree_node *kept = object;
    uint32_t *link = &object->first;
    struct tree_node *member = object;
    for (uint32_t distance = object->first; distance != 0; distance = member->next) {
        member += distance;
        if (member->kind == JSON_KIND_NONE) {
            object->count--;
            continue;
        }
        *link = (uint32_t)(member - kept);
        kept = member;
        link = &member->next;
    }
}

/* Notes a name, and says if it may have come before. */
static inline bool filter_meets_again(struct name_filter *filter, struct slice name)
{
    size_t first = name.size > 0 ? (uint8_t)name.data[0] : 0;
    size_t last = name.size > 0 ? (uint8_t)name.data[name.size - 1] : 0;
    uint64_t start = UINT64_C(1) << ((first + name.size * 11) % 64);
    uint64_t end = UINT64_C(1) << ((last + first * 5) % 64);
    bool is_known = (filter->starts & start) != 0 && (filter->ends & end) != 0;
    filter->starts |= start;
    filter->ends |= end;
    return is_known;
}

/* Marks each member that a later one overrides, and says if there was any. */
static bool mark_shadowed_by_search(struct tree_node *object)
{
    bool found = false;
    struct name_filter filter = {0};
    TREE_EACH (member, object) {
        if (!filter_meets_again(&filter, member->name))
            continue;
        for (struct tree_node *earlier = object + 1; earlier != member; earlier += earlier->next) {
            if (tree_names_equal(earlier->name, member->name)) {
                earlier->kind = JSON_KIND_NONE;
                found = true;
            }
        }
    }
    return found;
}

static void merge(const struct tree_node *object, const uint32_t *from, size_t middle, size_t end,
                  uint32_t *to)
{
    for (size_t left = 0, right = middle, i = 0; i < end; i++) {
        bool takes_left =
            right == end || (left < middle && tree_order_names(object[from[left]].name,
                                                               object[from[right]].name) <= 0);
        to[i] = from[takes_left ? left++ : right++];
    }
}

/* Stable, and unlike the library's sorts it does not allocate. `index` has room for twice the
 * members. */
static void sort_by_name(const struct tree_node *object, uint32_t *index)
{
    size_t count = object->count;
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t at = 0; at < count; at += 2 * width)
            merge(object, index + at, MIN(width, count - at), MIN(2 * width, count - at),
                  index + count + at);
        memcpy(index, index + count, count * sizeof *index);
    }
}

/* The same for a large object, which keeps the sorted index. */
static bool mark_shadowed_by_sort(struct parser *parser, struct tree_node *object)
{
    /* A member has five bytes or more, so this holds every index, and they never move. */
    struct buffer *indexes = &parser->tree->indexes;
    uint32_t *index = (void *)buffer_reserve(indexes, 2 * parser->source_size - indexes->size);
    size_t count = 0;
    TREE_EACH (member, object) {
        index[count++] = (uint32_t)(member - object);
    }
    sort_by_name(object, index);

    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && slice_equal(object[index[i]].name, object[index[i + 1]].name))
            object[index[i]].kind = JSON_KIND_NONE;
        else
            index[kept++] = index[i];
    }
    indexes->size += kept * sizeof *index;
    object->by_name = index;
    return kept < count;
}

static void settle_names(struct parser *parser, struct tree_node *object)
{
    if (object->count > MAX_UNINDEXED_MEMBERS ? mark_shadowed_by_sort(parser, object)
                                              : mark_shadowed_by_search(object))
        drop_shadowed(object);
}

static inline bool parse_scalar(struct parser *parser, struct tree_node *node)
{
    struct json_span span;
    if (!json_scan_value(&parser->scanner, &span))
        return false;
    node->text = span.kind == JSON_KIND_STRING ? characters_of(parser, span) : span.text;
    if (span.kind == JSON_KIND_NUMBER && !number_is_in_range(span.text)) {
        parser->refusal = TREE_EXPONENT_OUT_OF_RANGE;
        return false;
    }
    return true;
}

static struct tree_node *add_node(struct parser *parser, struct slice name)
{
    enum json_kind kind = json_scan_peek(&parser->scanner);
    struct tree_node *node = (void *)buffer_extend(&parser->tree->nodes, sizeof *node);
    *node = (struct tree_node){.name = name, .kind = kind};
    return node;
}

static bool is_container(const struct tree_node *node)
{
    return node->kind == JSON_KIND_ARRAY || node->kind == JSON_KIND_OBJECT;
}

/* Fills the newest node. Nodes move as more are added, so it is known by its index.
 * Inlining the scanner's steps lets each use what the one before has found out. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by `levels_left` */
__attribute__((flatten)) static bool parse_container(struct parser *parser, size_t levels_left)
{
    if (levels_left == 0) {
        parser->refusal = TREE_TOO_DEEP;
        return false;
    }
    struct json_scanner *scanner = &parser->scanner;
    size_t index = tree_size(parser->tree) - 1;
    enum json_kind kind = node_at(parser, index)->kind;
    bool is_object = kind == JSON_KIND_OBJECT;
    const char *start = scanner->at;
    uint32_t count = 0;
    size_t previous = 0;
    struct json_span name;
    struct name_filter filter = {0};
    bool may_repeat = false;

    json_scan_enter(scanner, kind);
    while (is_object ? json_scan_member(scanner, &name) : json_scan_element(scanner)) {
        size_t child = tree_size(parser->tree);
        if (count++ > 0)
            node_at(parser, previous)->next = (uint32_t)(child - previous);
        previous = child;
        struct tree_node *node =
            add_node(parser, is_object ? characters_of(parser, name) : SLICE(""));
        may_repeat |= is_object && filter_meets_again(&filter, node->name);
        if (!(is_container(node) ? parse_container(parser, levels_left - 1)
                                 : parse_scalar(parser, node)))
            return false;
    }
    if (scanner->problem != NULL)
        return false;

    struct tree_node *container = node_at(parser, index);
    container->text = slice_of(start, (size_t)(scanner->at - start));
    container->count = count;
    container->first = count > 0;
    if (may_repeat || (is_object && count > MAX_UNINDEXED_MEMBERS))
        settle_names(parser, container);
    return true;
}

enum tree_outcome tree_parse(struct tree *tree, struct slice source, size_t max_depth,
                             struct error *error)
{
    ASSERT(max_depth <= JSON_MAX_DEPTH && source.size <= UINT32_MAX);
    tree->nodes.size = tree->unescaped.size = tree->indexes.size = 0;
    struct parser parser = {
        .tree = tree,
        .scanner = json_scanner_of(source),
        .source_size = source.size,
        .has_escapes = source.size > 0 && memchr(source.data, '\\', source.size) != NULL,
    };
    /* Unescaping never lengthens a string, so what is written here never moves. */
    if (parser.has_escapes)
        buffer_reserve(&tree->unescaped, source.size);

    struct tree_node *root = add_node(&parser, SLICE(""));
    bool parsed =
        is_container(root) ? parse_container(&parser, max_depth) : parse_scalar(&parser, root);
    if (!parsed && parser.scanner.problem == NULL)
        return parser.refusal;
    return json_scan_finish(&parser.scanner, error) ? TREE_PARSED : TREE_MALFORMED;
}

void tree_free(struct tree *tree)
{
    buffer_free(&tree->nodes);
    buffer_free(&tree->unescaped);
    buffer_free(&tree->indexes);
}
