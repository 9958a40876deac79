#include "phases.h"

#include "broker/node.h"
#include "broker/priority/shard.h"
#include "store/compactor.h"

#include <inttypes.h>

struct files files_of(const struct sim_disk *disk, uint32_t partition, const char *suffix)
{
    g_autofree char *prefix = g_strdup_printf(SEGMENT_FILES "%016" PRIx64 "-%" PRIu32 "-",
                                              (uint64_t)PRIORITY_TOPIC_ID, partition);
    g_autoptr(GPtrArray) paths = sim_names_match(&disk->names, prefix);
    struct files files = {0};
    FOR_EACH (const char, path, paths) {
        if (g_str_has_suffix(path, suffix)) {
            files.count++;
            files.bytes += sim_names_find(&disk->names, path)->cache.size;
        }
    }
    return files;
}

bool phase_is_under_way(struct owner owner, uint32_t partition, enum phase phase)
{
    const struct local_topic *topic =
        owner.broker != NULL ? local_topic_find(owner.broker, PRIORITY_TOPIC_ID) : NULL;
    if (topic == NULL || !local_topic_partition(topic, partition)->is_serving)
        return false;
    const struct shard *shard = local_topic_partition(topic, partition)->shard;
    switch (phase) {
    case PHASE_LOADING:
        return !shard->is_loaded && shard->load_offset > shard->changes.start_offset;
    case PHASE_RESTATING:
        return shard->restated_from != SHARD_NO_RESTATEMENT;
    case PHASE_TRIMMING:
        return files_of(owner.disk, partition, CHANGES_SUFFIX).count > shard->changes.segments->len;
    default:
        return !compactor_is_idle(owner.broker->store);
    }
}
