#include "tally.h"

#include <inttypes.h>
#include <stdio.h>

#define TALLY_LABEL(name, label) label,

static const char *const labels[] = {TALLY_EVENTS(TALLY_LABEL)};

void tally_print(const struct tally *tally, struct tally_range range)
{
    for (enum tally_event event = range.first; event < range.end; event++)
        printf("%12" PRIu64 "  %s\n", tally->counts[event], labels[event]);
}

bool tally_is_complete(const struct tally *tally, struct tally_range range)
{
    bool complete = true;
    for (enum tally_event event = range.first; event < range.end; event++) {
        if (tally->counts[event] == 0) {
            fprintf(stderr, "FAILED: no seed had any %s\n", labels[event]);
            complete = false;
        }
    }
    return complete;
}
