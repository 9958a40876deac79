/* routes.h: which operation serves which request. */
#pragma once

#include "api/native/call.h"

enum access {
    ACCESS_PROBE, /* load balancers send these under any name, and they reveal nothing */
    ACCESS_GUARDED,
};

struct route {
    llhttp_method_t method;
    const char *pattern; /* {topic} and, after it, {name} each stand for one segment */
    enum access access;
    const struct operation *operation;
};

extern const struct route routes[];
extern const size_t route_count;

/* As sent. One that the pattern lacks is empty. */
struct route_segments {
    struct slice topic;
    struct slice name;
};

/* NULL if there is none. */
const struct route *route_find(llhttp_method_t method, struct slice path,
                               struct route_segments *segments);

/* Appends the methods that `path` has routes for, with commas between. */
void route_append_methods(struct buffer *out, struct slice path);

/* produce.c */
extern const struct operation produce_operation;
extern const struct operation produce_batch_operation;
extern const struct operation put_scheduled_operation;

/* scheduled.c */
extern const struct operation get_scheduled_operation;
extern const struct operation cancel_scheduled_operation;

/* consume.c, event_stream.c */
extern const struct operation consume_operation;
extern const struct operation browse_operation;
extern const struct operation stream_operation;

/* settle.c, settle_mixed.c, redrive.c */
extern const struct operation settle_operation;
extern const struct operation settle_mixed_operation;
extern const struct operation redrive_operation;

/* Consumers. */
extern const struct operation list_consumers_operation;
extern const struct operation create_consumer_operation;
extern const struct operation describe_consumer_operation;
extern const struct operation alter_consumer_operation;
extern const struct operation delete_consumer_operation;
extern const struct operation seek_consumer_operation;
extern const struct operation pending_operation;

/* Children. */
extern const struct operation list_children_operation;
extern const struct operation attach_child_operation;
extern const struct operation detach_child_operation;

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
