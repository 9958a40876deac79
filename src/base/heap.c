#include "base/heap.h"

#include "base/assert.h"

#include <glib.h>

enum {
    MIN_CAPACITY = 16,
};

static void resize(struct heap *heap, uint32_t capacity)
{
    heap->capacity = capacity;
    heap->nodes = g_renew(struct heap_node *, heap->nodes, capacity);
}

static void place(struct heap *heap, struct heap_node *node, uint32_t slot)
{
    heap->nodes[slot] = node;
    node->slot = slot;
}

/* Fills the vacant `slot` with `node`, first moving the vacancy to where the key belongs. */
static void sift(struct heap *heap, struct heap_node *node, uint32_t slot)
{
    for (; slot > 1 && node->key < heap->nodes[slot / 2]->key; slot /= 2)
        place(heap, heap->nodes[slot / 2], slot);

    for (uint32_t child = 2 * slot; child <= heap->count; slot = child, child *= 2) {
        if (child < heap->count && heap->nodes[child + 1]->key < heap->nodes[child]->key)
            child++;
        if (node->key <= heap->nodes[child]->key)
            break;
        place(heap, heap->nodes[child], slot);
    }
    place(heap, node, slot);
}

void heap_insert(struct heap *heap, struct heap_node *node, uint64_t key)
{
    ASSERT(!heap_node_is_held(node) && heap->count < UINT32_MAX / 4);
    if (heap->count + 1 >= heap->capacity)
        resize(heap, MAX(2 * heap->capacity, (uint32_t)MIN_CAPACITY));
    node->key = key;
    sift(heap, node, ++heap->count);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    ASSERT(heap_node_is_held(node) && heap->nodes[node->slot] == node);
    struct heap_node *last = heap->nodes[heap->count--];
    if (last != node)
        sift(heap, last, node->slot);
    node->slot = 0;

    if (heap->capacity > MIN_CAPACITY && heap->count < heap->capacity / 8)
        resize(heap, heap->capacity / 2);
}

void heap_free(struct heap *heap)
{
    g_free(heap->nodes);
    *heap = (struct heap){0};
}
