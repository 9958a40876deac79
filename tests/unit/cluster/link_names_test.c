#include "unit/cluster/link_fixture.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define MOVING_NAME "moving.test"

static atomic_bool has_moved;

/* Stands in for a name server. The name has a dead address first, and then one that changes. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **addresses)
{
    __typeof__(getaddrinfo) *look_up = dlsym(RTLD_NEXT, "getaddrinfo");
    if (g_strcmp0(host, MOVING_NAME) != 0 || (hints->ai_flags & AI_NUMERICHOST) != 0)
        return look_up(host, service, hints, addresses);
    int status = look_up("127.0.0.3", service, hints, addresses);
    const char *second = has_moved ? "127.0.0.2" : "127.0.0.1";
    return status != 0 ? status : look_up(second, service, hints, &(*addresses)->ai_next);
}

TEST(a_name_is_resolved_afresh_and_each_of_its_addresses_is_tried)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    snprintf(two->address, sizeof two->address, MOVING_NAME ":%u", two->port);
    rig_link(one, two);

    has_moved = true;
    two = RIG_START(&rig, .id = 2, .host = "127.0.0.2", .port = two->port);
    RIG_AWAIT(&rig, !links_is_up(one->links, 2));
    rig_pass(&rig, 200);
    RIG_AWAIT(&rig, rig_are_linked(one, two));
    EXPECT_CONTAINS(rig_log(one), "at 127.0.0.2 is up");
}
