/* trace.h: commands and their answers as lines of the verbose trace, each under its tick. */
#pragma once

#include "model.h"

void trace_submission(const struct sim *sim, const struct model_call *call);
void trace_cancel(const struct sim *sim, const struct model_call *call);
void trace_answer(const struct sim *sim, const struct model_call *call);
