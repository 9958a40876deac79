/* survey.h: a chore that goes through all of this node's priority messages for the gauges. It rests
 * between a second and a minute, the longer the more messages it has seen. */
#pragma once

#include "broker/chore.h"

struct priority_survey {
    struct chore chore;
    uint32_t partition; /* that it has reached */
    uint64_t seen;
};

void survey_init(struct priority_survey *survey, struct broker *broker);

/* Says that there is a partition to survey. */
void survey_plan(struct priority_survey *survey);
