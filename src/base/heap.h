/* heap.h: an intrusive min-heap whose members can leave from the middle. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed node is in no heap. */
struct heap_node {
    uint64_t key;
    uint32_t slot; /* counted from 1 */
};

struct heap {
    struct heap_node **nodes;
    uint32_t count;
    uint32_t capacity;
};

void heap_insert(struct heap *heap, struct heap_node *node, uint64_t key);
void heap_remove(struct heap *heap, struct heap_node *node);

/* Frees the heap's own memory, not its nodes. */
void heap_free(struct heap *heap);

static inline bool heap_node_is_held(const struct heap_node *node)
{
    return node->slot != 0;
}

/* The node with the lowest key, or NULL. */
static inline struct heap_node *heap_first(const struct heap *heap)
{
    return heap->count > 0 ? heap->nodes[1] : NULL;
}

/* The lowest key, or UINT64_MAX. */
static inline uint64_t heap_first_key(const struct heap *heap)
{
    return heap->count > 0 ? heap->nodes[1]->key : UINT64_MAX;
}
