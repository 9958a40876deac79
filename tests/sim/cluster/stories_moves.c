#include "story.h"

STORY(a_move_carries_messages)
{
    form_cluster(fleet, 3);
    struct tracked_topic *topic = create_topic(fleet, "orders", (struct topic_plan){0});
    move(topic, 0, &fleet->hosts[0]);
    produce(&fleet->hosts[2], topic, (struct parcel_plan){0}, 100);
    move(topic, 0, &fleet->hosts[1]);
}
