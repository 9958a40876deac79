/* codec_priority.h: how a priority command travels as a part. */
#pragma once

#include "broker/routing/codec.h"

void codec_priority_request(struct codec *codec, struct command *command);
void codec_priority_results(struct codec *codec, struct command *command);
