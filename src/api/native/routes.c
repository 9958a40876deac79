#include "api/native/routes.h"

/* The busiest come first. */
const struct route routes[] = {
    {HTTP_POST, "/v1/topics/{topic}/produce", ACCESS_GUARDED, &produce_operation},
    {HTTP_GET, "/v1/topics/{topic}/consume", ACCESS_GUARDED, &consume_operation},
    {HTTP_POST, "/v1/topics/{topic}/ack", ACCESS_GUARDED, &settle_operation},
    {HTTP_POST, "/v1/topics/{topic}/produce/batch", ACCESS_GUARDED, &produce_batch_operation},
    {HTTP_GET, "/v1/topics/{topic}/messages", ACCESS_GUARDED, &browse_operation},
    {HTTP_POST, "/v1/topics/{topic}/settle", ACCESS_GUARDED, &settle_mixed_operation},
    {HTTP_GET, "/v1/topics/{topic}/stream", ACCESS_GUARDED, &stream_operation},
    {HTTP_POST, "/v1/topics/{topic}/redrive", ACCESS_GUARDED, &redrive_operation},
    {HTTP_PUT, "/v1/topics/{topic}/scheduled/{name}", ACCESS_GUARDED, &put_scheduled_operation},
    {HTTP_GET, "/v1/topics/{topic}/scheduled/{name}", ACCESS_GUARDED, &get_scheduled_operation},
    {HTTP_DELETE, "/v1/topics/{topic}/scheduled/{name}", ACCESS_GUARDED,
     &cancel_scheduled_operation},

    {HTTP_GET, "/v1/topics", ACCESS_GUARDED, &list_topics_operation},
    {HTTP_POST, "/v1/topics", ACCESS_GUARDED, &create_topic_operation},
    {HTTP_GET, "/v1/topics/{topic}", ACCESS_GUARDED, &describe_topic_operation},
    {HTTP_PATCH, "/v1/topics/{topic}", ACCESS_GUARDED, &alter_topic_operation},
    {HTTP_DELETE, "/v1/topics/{topic}", ACCESS_GUARDED, &delete_topic_operation},
    {HTTP_POST, "/v1/topics/{topic}/purge", ACCESS_GUARDED, &purge_topic_operation},
    {HTTP_GET, "/v1/topics/{topic}/schema", ACCESS_GUARDED, &schema_history_operation},

    {HTTP_GET, "/v1/topics/{topic}/consumers", ACCESS_GUARDED, &list_consumers_operation},
    {HTTP_POST, "/v1/topics/{topic}/consumers", ACCESS_GUARDED, &create_consumer_operation},
    {HTTP_GET, "/v1/topics/{topic}/consumers/{name}", ACCESS_GUARDED, &describe_consumer_operation},
    {HTTP_PATCH, "/v1/topics/{topic}/consumers/{name}", ACCESS_GUARDED, &alter_consumer_operation},
    {HTTP_DELETE, "/v1/topics/{topic}/consumers/{name}", ACCESS_GUARDED,
     &delete_consumer_operation},
    {HTTP_POST, "/v1/topics/{topic}/consumers/{name}/seek", ACCESS_GUARDED,
     &seek_consumer_operation},
    {HTTP_GET, "/v1/topics/{topic}/consumers/{name}/pending", ACCESS_GUARDED, &pending_operation},

    {HTTP_GET, "/v1/topics/{topic}/children", ACCESS_GUARDED, &list_children_operation},
    {HTTP_POST, "/v1/topics/{topic}/children", ACCESS_GUARDED, &attach_child_operation},
    {HTTP_DELETE, "/v1/topics/{topic}/children/{name}", ACCESS_GUARDED, &detach_child_operation},

    {HTTP_GET, "/metrics", ACCESS_GUARDED, &metrics_operation},
    {HTTP_GET, "/healthz", ACCESS_PROBE, &liveness_operation},
    {HTTP_GET, "/readyz", ACCESS_PROBE, &readiness_operation},
};

const size_t route_count = G_N_ELEMENTS(routes);

static bool matches(const char *pattern, struct slice path, struct route_segments *segments)
{
    *segments = (struct route_segments){0};
    for (size_t i = 0; i < path.size;) {
        if (*pattern == '{') {
            struct slice *segment = segments->topic.size == 0 ? &segments->topic : &segments->name;
            *segment = slice_of(path.data + i, 0);
            for (; i < path.size && path.data[i] != '/'; i++)
                segment->size++;
            if (segment->size == 0)
                return false;
            pattern = strchr(pattern, '}') + 1;
        } else if (*pattern == '\0' || *pattern++ != path.data[i++]) {
            return false;
        }
    }
    return *pattern == '\0';
}

/* A HEAD of a consume or a stream would lease a message and show it to nobody. */
static bool serves_head(const struct route *route)
{
    return route->method == HTTP_GET && route->operation != &consume_operation &&
           route->operation != &stream_operation;
}

const struct route *route_find(llhttp_method_t method, struct slice path,
                               struct route_segments *segments)
{
    for (const struct route *route = routes; route < routes + route_count; route++) {
        bool serves = method == route->method || (method == HTTP_HEAD && serves_head(route));
        if (serves && matches(route->pattern, path, segments))
            return route;
    }
    return NULL;
}

void route_append_methods(struct buffer *out, struct slice path)
{
    const char *separator = "";
    for (const struct route *route = routes; route < routes + route_count; route++) {
        struct route_segments segments;
        if (!matches(route->pattern, path, &segments))
            continue;
        buffer_printf(out, "%s%s%s", separator, llhttp_method_name(route->method),
                      serves_head(route) ? ", HEAD" : "");
        separator = ", ";
    }
}
