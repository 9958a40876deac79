#include "cluster/link/refusals.h"

#include <inttypes.h>

void refusals_note(struct refusals *refusals, struct runtime *runtime, enum verdict verdict,
                   bool is_dialled, const char *address, const char *cause)
{
    if (verdict == VERDICT_NO_CLUSTER_YET || verdict == VERDICT_NOT_NEEDED)
        return;
    refusals->total++;

    struct refusal_kind *kind = &(is_dialled ? refusals->dialled : refusals->accepted)[verdict];
    uint64_t now_ms = runtime_steady_ms(runtime);
    if (now_ms < kind->quiet_until_ms) {
        kind->unlogged_count++;
        return;
    }
    char others[64] = "";
    if (kind->unlogged_count > 0)
        snprintf(others, sizeof others, " (and %" PRIu64 " more like it)", kind->unlogged_count);
    log_write(runtime->logger, LOG_WARN, "a cluster connection %s %s was refused: %s%s",
              is_dialled ? "to" : "from", address, cause, others);
    *kind = (struct refusal_kind){.quiet_until_ms = now_ms + REFUSALS_LOG_INTERVAL_MS};
}
