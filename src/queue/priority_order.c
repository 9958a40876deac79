/* A branch's entry is a copy of the first entry under that child, and is kept exact, so no tie is
 * ever broken against a value that has gone. A full node shares with a neighbour before it splits,
 * which fills nodes to about 85% with random keys, and nearly to the brim with rising ones. */
#include "queue/priority_order.h"

#include "base/assert.h"

#include <glib.h>
#include <string.h>

enum {
    FANOUT = 64,
    STRIDE = 8,
    MIN_ENTRIES = FANOUT / 4,            /* in any node but the root */
    ROOMY_ENTRIES = FANOUT - FANOUT / 8, /* a node with no more is worth sharing with */
    ROOT_GROWTH = 4,                     /* a lone leaf has room for 4, 16 or 64 */
    COLD_LEVELS = 2,                     /* those above are small enough to stay in the cache */
    CACHE_LINE_BYTES = 64,
};

/* In a branch, the pointers to its children follow the entries. */
struct order_node {
    uint32_t count;
    uint16_t capacity;
    uint16_t level;
    struct order_entry entries[];
};

static size_t node_size(uint32_t level, uint32_t capacity)
{
    size_t each = sizeof(struct order_entry) + (level > 0 ? sizeof(void *) : 0);
    return sizeof(struct order_node) + capacity * each;
}

static struct order_node *create_node(uint32_t level, uint16_t capacity)
{
    ASSERT(level < ORDER_MAX_LEVELS);
    struct order_node *node = g_malloc(node_size(level, capacity));
    *node = (struct order_node){.capacity = capacity, .level = (uint16_t)level};
    return node;
}

static struct order_node **children_of(struct order_node *branch)
{
    return (void *)&branch->entries[FANOUT];
}

/* Most searches are for an end: the best rank, or the latest time. The others count, by strides
 * and then singly, because no load then waits for another and no branch depends on a key. */
static uint32_t count_below(const struct order_node *node, uint64_t key)
{
    if (node->count == 0 || key <= node->entries[0].key)
        return 0;
    if (key > node->entries[node->count - 1].key)
        return node->count;
    uint32_t strides = 0;
    for (uint32_t i = STRIDE - 1; i < node->count; i += STRIDE)
        strides += node->entries[i].key < key;
    uint32_t below = strides * STRIDE;
    for (uint32_t i = 0; i < STRIDE - 1; i++)
        below += node->entries[MIN(strides * STRIDE + i, node->count - 1)].key < key;
    return below;
}

static bool precedes(struct order_entry left, struct order_entry right,
                     const struct tie_breaker *ties)
{
    if (left.key != right.key)
        return left.key < right.key;
    if (ties == NULL || left.value == right.value)
        return left.value < right.value;
    return ties->precedes(ties->context, left.value, right.value);
}

/* How many entries are `entry` or come before it. */
static uint32_t count_through(const struct order_node *node, struct order_entry entry,
                              const struct tie_breaker *ties)
{
    uint32_t low = count_below(node, entry.key);
    if (low == node->count || node->entries[low].key != entry.key)
        return low;
    if (node->entries[low].value == entry.value)
        return low + 1;
    if (!precedes(entry, node->entries[node->count - 1], ties))
        return node->count;
    for (uint32_t high = node->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (precedes(entry, node->entries[middle], ties))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The child to follow, given how many begin before what is sought. */
static uint32_t last_of(uint32_t count)
{
    return count > 0 ? count - 1 : 0;
}

/* Copies entries with their children, between nodes of one level or within one. */
static void copy_entries(struct order_node *to, uint32_t at, struct order_node *from,
                         uint32_t first, uint32_t count)
{
    memmove(&to->entries[at], &from->entries[first], count * sizeof(struct order_entry));
    if (to->level > 0)
        memmove(&children_of(to)[at], &children_of(from)[first], count * sizeof(void *));
}

static void open_gap(struct order_node *node, uint32_t at, uint32_t count)
{
    copy_entries(node, at + count, node, at, node->count - at);
    node->count += count;
}

static void close_gap(struct order_node *node, uint32_t at, uint32_t count)
{
    node->count -= count;
    copy_entries(node, at, node, at + count, node->count - at);
}

static void move_entries(struct order_node *to, uint32_t at, struct order_node *from,
                         uint32_t first, uint32_t count)
{
    open_gap(to, at, count);
    copy_entries(to, at, from, first, count);
    close_gap(from, first, count);
}

/* Between the child at `position` and the next. */
static void even_out(struct order_node *branch, uint32_t position)
{
    struct order_node *left = children_of(branch)[position];
    struct order_node *right = children_of(branch)[position + 1];
    uint32_t half = (left->count + right->count) / 2;
    if (left->count > half)
        move_entries(right, 0, left, half, left->count - half);
    else
        move_entries(left, left->count, right, 0, half - left->count);
    branch->entries[position + 1] = right->entries[0];
}

/* In the full child at `position`. The branch itself has room. */
static void make_room(struct order_node *branch, uint32_t position)
{
    struct order_node **children = children_of(branch);
    if (position > 0 && children[position - 1]->count <= ROOMY_ENTRIES) {
        even_out(branch, position - 1);
        return;
    }
    if (position + 1 == branch->count || children[position + 1]->count > ROOMY_ENTRIES) {
        open_gap(branch, position + 1, 1);
        children[position + 1] = create_node(branch->level - 1U, FANOUT);
    }
    even_out(branch, position);
}

static void resize_lone_leaf(struct order *order, uint16_t capacity)
{
    order->root = g_realloc(order->root, node_size(0, capacity));
    order->root->capacity = capacity;
}

static void grow_root(struct order *order)
{
    struct order_node *old = order->root;
    if (old->capacity < FANOUT) {
        resize_lone_leaf(order, old->capacity * ROOT_GROWTH);
        return;
    }
    order->root = create_node(old->level + 1U, FANOUT);
    order->root->count = 1;
    order->root->entries[0] = old->entries[0];
    children_of(order->root)[0] = old;
}

void order_insert(struct order *order, struct order_entry entry, const struct tie_breaker *ties)
{
    if (order->root == NULL)
        order->root = create_node(0, ROOT_GROWTH);
    else if (order->root->count == order->root->capacity)
        grow_root(order);

    struct order_node *node = order->root;
    uint32_t before = count_through(node, entry, ties);
    while (node->level > 0) {
        struct order_node *child = children_of(node)[last_of(before)];
        if (child->count == FANOUT) {
            make_room(node, last_of(before));
        } else {
            if (before == 0)
                node->entries[0] = entry;
            node = child;
        }
        before = count_through(node, entry, ties);
    }
    open_gap(node, before, 1);
    node->entries[before] = entry;
}

/* The child at `position` has too few entries. */
static void refill(struct order_node *branch, uint32_t position)
{
    position = last_of(position);
    struct order_node *left = children_of(branch)[position];
    struct order_node *right = children_of(branch)[position + 1];
    if (left->count + right->count > ROOMY_ENTRIES) {
        even_out(branch, position);
        return;
    }
    move_entries(left, left->count, right, 0, right->count);
    close_gap(branch, position + 1, 1);
    g_free(right);
}

static void shrink_root(struct order *order)
{
    struct order_node *root = order->root;
    if (root->count == 0 || (root->level > 0 && root->count == 1)) {
        order->root = root->count > 0 ? children_of(root)[0] : NULL;
        g_free(root);
    } else if (root->level == 0 && root->count <= root->capacity / ROOT_GROWTH / 2) {
        resize_lone_leaf(order, root->capacity / ROOT_GROWTH);
    }
}

void order_remove(struct order *order, struct order_entry entry, const struct tie_breaker *ties)
{
    struct order_walk way;
    way.levels = 0;
    struct order_node *node = order->root;
    for (; node->level > 0; way.levels++) {
        way.nodes[way.levels] = node;
        way.positions[way.levels] = last_of(count_through(node, entry, ties));
        node = children_of(node)[way.positions[way.levels]];
    }
    uint32_t position = last_of(count_through(node, entry, ties));
    ASSERT(node->entries[position].key == entry.key);
    ASSERT(node->entries[position].value == entry.value);
    close_gap(node, position, 1);

    while (way.levels-- > 0) {
        struct order_node *branch = way.nodes[way.levels];
        branch->entries[way.positions[way.levels]] = node->entries[0];
        if (node->count < MIN_ENTRIES)
            refill(branch, way.positions[way.levels]);
        node = branch;
    }
    shrink_root(order);
}

struct order_entry order_first(const struct order *order)
{
    return order->root != NULL ? order->root->entries[0] : (struct order_entry){.key = UINT64_MAX};
}

void order_walk_from(struct order_walk *walk, const struct order *order, uint64_t key)
{
    struct order_node *node = order->root;
    walk->levels = 0;
    if (node == NULL)
        return;
    for (walk->levels = 1; node->level > 0; walk->levels++) {
        uint32_t position = last_of(count_below(node, key));
        walk->nodes[node->level] = node;
        walk->positions[node->level] = position;
        node = children_of(node)[position];
    }
    walk->nodes[0] = node;
    walk->positions[0] = count_below(node, key);
}

/* Goes to the start of the next leaf, and hands `leave` each node that is then behind. */
static void next_leaf(struct order_walk *walk, void (*leave)(void *node))
{
    uint32_t level = 0;
    do {
        if (leave != NULL)
            leave(walk->nodes[level]);
        if (++level == walk->levels) {
            walk->levels = 0;
            return;
        }
    } while (++walk->positions[level] == walk->nodes[level]->count);

    for (; level > 0; level--) {
        walk->nodes[level - 1] = children_of(walk->nodes[level])[walk->positions[level]];
        walk->positions[level - 1] = 0;
    }
}

bool order_walk_next(struct order_walk *walk, struct order_entry *entry)
{
    if (walk->levels > 0 && walk->positions[0] == walk->nodes[0]->count)
        next_leaf(walk, NULL);
    if (walk->levels == 0)
        return false;
    *entry = walk->nodes[0]->entries[walk->positions[0]++];
    return true;
}

/* A prefetch holds the processor up while it looks for the page, but those that follow closely do
 * so together. So the nodes' first lines have a loop to themselves. */
static void prefetch_nodes(struct order_node *const *nodes, uint32_t count, uint32_t level)
{
    for (uint32_t i = 0; i < count; i++)
        __builtin_prefetch(nodes[i]);
    for (uint32_t i = 0; i < count; i++) {
        for (size_t at = CACHE_LINE_BYTES; at < node_size(level, FANOUT); at += CACHE_LINE_BYTES)
            __builtin_prefetch((const char *)nodes[i] + at);
    }
    /* GCC 12 takes a function that only prefetches to have no effect, and drops calls to it. */
    __asm__ volatile("");
}

void order_prefetch(const struct order *order, const uint64_t *keys, uint32_t count)
{
    ASSERT(count <= ORDER_MAX_PREFETCH);
    if (order->root == NULL)
        return;
    struct order_node *nodes[ORDER_MAX_PREFETCH];
    for (uint32_t i = 0; i < count; i++)
        nodes[i] = order->root;
    for (uint32_t level = order->root->level; level-- > 0;) {
        for (uint32_t i = 0; i < count; i++)
            nodes[i] = children_of(nodes[i])[last_of(count_below(nodes[i], keys[i]))];
        if (level < COLD_LEVELS)
            prefetch_nodes(nodes, count, level);
    }
}

void order_clear(struct order *order)
{
    struct order_walk walk;
    for (order_walk_from(&walk, order, 0); walk.levels > 0;)
        next_leaf(&walk, g_free);
    order->root = NULL;
}
