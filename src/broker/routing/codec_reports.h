/* codec_reports.h: how the commands that are about all of a topic's partitions travel as parts.
 * A describe's results are only its figures, and have room for TOPIC_MAX_PARTITIONS when read. */
#pragma once

#include "broker/routing/codec.h"

void codec_describe_request(struct codec *codec, struct command *command);
void codec_describe_results(struct codec *codec, struct command *command);
void codec_scheduled_request(struct codec *codec, struct command *command);
void codec_redrive_request(struct codec *codec, struct command *command);
void codec_redrive_results(struct codec *codec, struct command *command);
void codec_pending_request(struct codec *codec, struct command *command);
