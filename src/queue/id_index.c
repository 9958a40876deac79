/* Each shard is probed linearly, and is at most four fifths full. A slot's home rises with its
 * hash, so a resize reads and writes memory in order. */
#include "queue/id_index.h"

#include "base/assert.h"

#include <glib.h>

enum {
    SHARDS = 32,
    MIN_SLOTS = 16,
    CACHE_LINE_BYTES = 64,
};

struct __attribute__((packed, aligned(4))) slot {
    uint32_t hash; /* 0 while the slot is free */
    uint64_t value;
};

struct id_shard {
    struct slot *slots;
    uint32_t capacity;
    uint32_t count;
};

static uint32_t hash_of(struct fingerprint id)
{
    return (uint32_t)id.low | 1;
}

static uint32_t shard_number_of(struct fingerprint id)
{
    return id.high % SHARDS;
}

/* NULL if that shard holds nothing. */
static struct id_shard *find_shard(const struct id_index *index, struct fingerprint id)
{
    struct id_shard *shard = index->shards != NULL ? &index->shards[shard_number_of(id)] : NULL;
    return shard != NULL && shard->count > 0 ? shard : NULL;
}

static uint32_t home_of(const struct id_shard *shard, uint32_t hash)
{
    return (uint32_t)((uint64_t)hash * shard->capacity >> 32);
}

static uint32_t after(const struct id_shard *shard, uint32_t position)
{
    return position + 1 < shard->capacity ? position + 1 : 0;
}

static uint32_t distance(const struct id_shard *shard, uint32_t from, uint32_t to)
{
    return to >= from ? to - from : shard->capacity - from + to;
}

static void place(struct id_shard *shard, struct slot slot)
{
    uint32_t position = home_of(shard, slot.hash);
    while (shard->slots[position].hash != 0)
        position = after(shard, position);
    shard->slots[position] = slot;
    shard->count++;
}

static void resize(struct id_shard *shard, uint32_t capacity)
{
    /* Not calloc: a fresh page that is read before it is written faults twice. */
    struct id_shard resized = {.slots = g_new(struct slot, capacity), .capacity = capacity};
    memset(resized.slots, 0, capacity * sizeof(struct slot));
    for (uint32_t i = 0; i < shard->capacity; i++) {
        if (shard->slots[i].hash != 0)
            place(&resized, shard->slots[i]);
    }
    g_free(shard->slots);
    *shard = resized;
}

/* Shards fill at the same pace. They start at different sizes so that they do not grow together. */
static uint32_t grown_capacity(const struct id_shard *shard, uint32_t shard_number)
{
    if (shard->capacity == 0)
        return MIN_SLOTS + MIN_SLOTS / 2 * shard_number / SHARDS;
    ASSERT(shard->capacity <= UINT32_MAX / 2);
    return shard->capacity + shard->capacity / 3;
}

void id_index_add(struct id_index *index, struct fingerprint id, uint64_t value)
{
    if (index->shards == NULL)
        index->shards = g_new0(struct id_shard, SHARDS);
    struct id_shard *shard = &index->shards[shard_number_of(id)];
    if (shard->count >= shard->capacity / 5 * 4)
        resize(shard, grown_capacity(shard, shard_number_of(id)));
    place(shard, (struct slot){hash_of(id), value});
    index->count++;
}

/* Later slots move back into the hole where their homes allow, so no tombstone is needed. */
static void vacate(struct id_shard *shard, uint32_t hole)
{
    for (uint32_t next = after(shard, hole); shard->slots[next].hash != 0;
         next = after(shard, next)) {
        uint32_t home = home_of(shard, shard->slots[next].hash);
        if (distance(shard, home, next) >= distance(shard, hole, next)) {
            shard->slots[hole] = shard->slots[next];
            hole = next;
        }
    }
    shard->slots[hole].hash = 0;
    shard->count--;
}

void id_index_remove(struct id_index *index, struct fingerprint id, uint64_t value)
{
    struct id_shard *shard = find_shard(index, id);
    if (shard == NULL)
        return;
    uint32_t position = home_of(shard, hash_of(id));
    while (shard->slots[position].hash != 0 && shard->slots[position].value != value)
        position = after(shard, position);
    if (shard->slots[position].hash != hash_of(id))
        return;
    vacate(shard, position);
    if (--index->count == 0)
        id_index_clear(index);
    else if (shard->count < shard->capacity / 4 && shard->capacity / 2 >= MIN_SLOTS)
        resize(shard, shard->capacity / 2);
}

struct id_search id_index_search(const struct id_index *index, struct fingerprint id)
{
    const struct id_shard *shard = find_shard(index, id);
    return (struct id_search){shard, hash_of(id), shard != NULL ? home_of(shard, hash_of(id)) : 0};
}

bool id_search_next(struct id_search *search, uint64_t *candidate)
{
    const struct id_shard *shard = search->shard;
    if (shard == NULL)
        return false;
    for (uint32_t at = search->position; shard->slots[at].hash != 0; at = after(shard, at)) {
        if (shard->slots[at].hash == search->hash) {
            *candidate = shard->slots[at].value;
            search->position = after(shard, at);
            return true;
        }
    }
    return false;
}

void id_index_prefetch(const struct id_index *index, struct fingerprint id)
{
    const struct id_shard *shard = find_shard(index, id);
    if (shard == NULL)
        return;
    /* A probe often runs on into the next line. */
    uint32_t home = home_of(shard, hash_of(id));
    size_t next_line = MIN(home + CACHE_LINE_BYTES / sizeof(struct slot), shard->capacity - 1);
    __builtin_prefetch(&shard->slots[home]);
    __builtin_prefetch(&shard->slots[next_line]);
    /* GCC 12 takes a function that only prefetches to have no effect, and drops calls to it. */
    __asm__ volatile("");
}

size_t id_index_size_bytes(const struct id_index *index)
{
    size_t size = 0;
    for (size_t i = 0; index->shards != NULL && i < SHARDS; i++)
        size += sizeof(struct id_shard) + index->shards[i].capacity * sizeof(struct slot);
    return size;
}

void id_index_clear(struct id_index *index)
{
    for (size_t i = 0; index->shards != NULL && i < SHARDS; i++)
        g_free(index->shards[i].slots);
    g_free(index->shards);
    *index = (struct id_index){0};
}
