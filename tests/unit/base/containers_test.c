#include "base/heap.h"
#include "base/list.h"
#include "unit/test.h"

#include <glib.h>

TEST(a_heap_always_offers_its_lowest_key_whoever_leaves)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct heap heap = {0};
    struct heap_node nodes[200] = {0};
    for (int round = 0; round < 10000; round++) {
        struct heap_node *node = &nodes[g_rand_int_range(random, 0, G_N_ELEMENTS(nodes))];
        if (heap_node_is_held(node))
            heap_remove(&heap, node);
        else
            heap_insert(&heap, node, (uint64_t)g_rand_int_range(random, 0, 500));

        uint64_t lowest = UINT64_MAX;
        for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
            lowest = heap_node_is_held(&nodes[i]) ? MIN(lowest, nodes[i].key) : lowest;
        EXPECT_EQUAL(heap_first_key(&heap), lowest);
    }
    heap_free(&heap);
}

TEST(a_heap_drains_in_order_and_gives_its_memory_back)
{
    struct heap heap = {0};
    struct heap_node nodes[1000] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        heap_insert(&heap, &nodes[i], i * 7 % G_N_ELEMENTS(nodes));
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
        EXPECT_EQUAL(heap_first_key(&heap), i);
        heap_remove(&heap, heap_first(&heap));
    }
    assert_null(heap_first(&heap));
    EXPECT(heap.capacity <= 16);
    heap_free(&heap);
}

TEST(a_list_keeps_its_order_when_members_leave_or_lists_join)
{
    struct list first;
    struct list second;
    list_init(&first);
    list_init(&second);
    struct link links[5] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
        list_append(i < 3 ? &first : &second, &links[i]);
    link_remove(&links[1]);
    link_remove(&links[1]);
    list_append_all(&first, &second);

    EXPECT(list_is_empty(&second) && !link_is_listed(&links[1]));
    static const size_t order[] = {0, 2, 3, 4};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        assert_ptr_equal(list_pop(&first), &links[order[i]]);
    assert_null(list_pop(&first));
}
