/* routes.h: which operation serves which request. */
#pragma once

#include "api/native/call.h"

enum access {
    ACCESS_PROBE, /* load balancers send these under any name, and they reveal nothing */
    ACCESS_GUARDED,
};

struct route {
    llhttp_method_t method;
    const char *pattern; /* {topic} stands for one segment */
    enum access access;
    const struct operation *operation;
};

extern const struct route routes[];
extern const size_t route_count;

/* NULL if there is none. `topic` is as sent, and empty if the pattern has none. */
const struct route *route_find(llhttp_method_t method, struct slice path, struct slice *topic);

/* Appends the methods that `path` has routes for, with commas between. */
void route_append_methods(struct buffer *out, struct slice path);

/* produce.c */
extern const struct operation produce_operation;
extern const struct operation produce_batch_operation;

/* consume.c, settle.c */
extern const struct operation consume_operation;
extern const struct operation browse_operation;
extern const struct operation settle_mixed_operation;
extern const struct operation stream_operation;
extern const struct operation redrive_operation;
extern const struct operation put_scheduled_operation;
extern const struct operation get_scheduled_operation;
extern const struct operation cancel_scheduled_operation;
extern const struct operation list_consumers_operation;
extern const struct operation create_consumer_operation;
extern const struct operation describe_consumer_operation;
extern const struct operation alter_consumer_operation;
extern const struct operation delete_consumer_operation;
extern const struct operation seek_consumer_operation;
extern const struct operation pending_operation;
extern const struct operation list_children_operation;
extern const struct operation attach_child_operation;
extern const struct operation detach_child_operation;
extern const struct operation settle_operation;

/* topic_changes.c */
extern const struct operation create_topic_operation;
extern const struct operation alter_topic_operation;
extern const struct operation purge_topic_operation;
extern const struct operation delete_topic_operation;

/* topic_reads.c */
extern const struct operation list_topics_operation;
extern const struct operation describe_topic_operation;
extern const struct operation schema_history_operation;

/* health.c, metrics.c */
extern const struct operation liveness_operation;
extern const struct operation readiness_operation;
extern const struct operation metrics_operation;
