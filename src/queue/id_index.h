/* id_index.h: a hash table from fingerprints to 64-bit values, for millions of them.
 *
 * A slot is 12 bytes, because it holds only part of its fingerprint. So a search yields candidates,
 * which the caller confirms against the whole fingerprint that it keeps. The table is in shards
 * that grow and shrink one at a time, so that no call moves more than a small share of it. */
#pragma once

#include "queue/fingerprint.h"

/* Zeroed is empty, and an empty index holds no memory. */
struct id_index {
    struct id_shard *shards;
    uint64_t count;
};

/* Valid until the index next changes. */
struct id_search {
    const struct id_shard *shard; /* NULL if there is nowhere to look */
    uint32_t hash;
    uint32_t position;
};

/* No two fingerprints may have the same value. */
void id_index_add(struct id_index *index, struct fingerprint id, uint64_t value);

/* Does nothing unless `id` was added with this value. */
void id_index_remove(struct id_index *index, struct fingerprint id, uint64_t value);

struct id_search id_index_search(const struct id_index *index, struct fingerprint id);

/* Gives each value added under the fingerprint, and rarely one of another. False at the end. */
bool id_search_next(struct id_search *search, uint64_t *candidate);

/* Starts to bring the slots for `id` into the processor's cache. */
void id_index_prefetch(const struct id_index *index, struct fingerprint id);

/* The memory that it holds. */
size_t id_index_size_bytes(const struct id_index *index);

void id_index_clear(struct id_index *index);
