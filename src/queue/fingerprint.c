#include "queue/fingerprint.h"

#include <xxhash.h>

struct fingerprint fingerprint_of(struct slice name, uint64_t salt)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(name.data, name.size, salt);
    return (struct fingerprint){hash.low64, hash.high64};
}
