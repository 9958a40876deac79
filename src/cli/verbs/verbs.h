/* verbs.h: every verb. Each is defined beside its function, in the file named for it or its group.
 */
#pragma once

#include "cli/verb.h"

extern const struct verb verb_serve, verb_config, verb_server_start, verb_server_report;
extern const struct verb verb_topic_add, verb_topic_ls, verb_topic_info, verb_topic_edit;
extern const struct verb verb_topic_purge, verb_topic_rm;
extern const struct verb verb_pub, verb_sub, verb_replay, verb_bench;
extern const struct verb verb_ctx_add, verb_ctx_select, verb_ctx_ls, verb_ctx_rm;
extern const struct verb verb_completion, verb_version, verb_help;
