#include "cluster/link/door.h"

#include "cluster/link/introduction.h"
#include "cluster/link/state.h"

static size_t *crowd_size_of(struct door *door, const struct connection *connection)
{
    return &door->crowd_sizes[g_str_hash(connection->stream.peer_address) % DOOR_CROWDS];
}

/* The oldest of the address that holds the most places, so that a flood displaces only itself. */
static struct connection *choose_displaced(struct door *door)
{
    struct connection *chosen = NULL;
    size_t largest = 0;
    LIST_FOR_EACH_OF (struct connection, at_door, connection, &door->waiting) {
        size_t size = *crowd_size_of(door, connection);
        if (size > largest) {
            largest = size;
            chosen = connection;
        }
    }
    return chosen;
}

static void let_in(struct links *links)
{
    struct door *door = &links->door;
    struct connection *connection = connection_accept(links, (uv_stream_t *)&door->listener);
    if (connection == NULL)
        return;
    list_append(&door->waiting, &connection->at_door);
    ++*crowd_size_of(door, connection);
    if (++door->waiting_count > DOOR_PLACES)
        introduction_give_up(choose_displaced(door), "too many are waiting to prove the secret");
}

/* libuv offers no further connection while one is left waiting. */
static void on_knock(uv_stream_t *listener, int status)
{
    struct links *links = listener->data;
    if (status != 0)
        return;
    timer_start_this_turn(links->options.runtime, &links->door.turn_end, TURN_COMMIT);
    if (++links->door.knocks_this_turn < DOOR_ACCEPTS_PER_TURN)
        let_in(links);
}

static void on_turn_end(struct timer *timer)
{
    struct links *links = CONTAINER_OF(timer, struct links, door.turn_end);
    if (links->door.knocks_this_turn >= DOOR_ACCEPTS_PER_TURN)
        let_in(links);
    links->door.knocks_this_turn = 0;
}

/* Until the runtime runs its timers another thread may be starting some, so callers must wait. */
static void begin_accepting(struct timer *timer)
{
    struct door *door = CONTAINER_OF(timer, struct door, opener);
    int status = uv_listen((uv_stream_t *)&door->listener, SOMAXCONN, on_knock);
    ASSERT(status == 0);
}

void door_open(struct links *links, int descriptor)
{
    struct door *door = &links->door;
    list_init(&door->waiting);
    door->opener.fire = begin_accepting;
    door->turn_end.fire = on_turn_end;
    door->listener.data = links;
    links->open_handles++;

    /* None of this can fail for a socket that already listens. */
    bool is_open = uv_tcp_init(links->options.loop, &door->listener) == 0 &&
                   uv_tcp_open(&door->listener, descriptor) == 0;
    ASSERT(is_open);
    timer_start_this_turn(links->options.runtime, &door->opener, TURN_DECIDE);
}

void door_release(struct door *door, struct connection *connection)
{
    if (!link_is_listed(&connection->at_door))
        return;
    link_remove(&connection->at_door);
    --*crowd_size_of(door, connection);
    door->waiting_count--;
}

static void on_closed(uv_handle_t *listener)
{
    links_release(listener->data);
}

void door_close(struct links *links)
{
    timer_stop(links->options.runtime, &links->door.opener);
    timer_stop(links->options.runtime, &links->door.turn_end);
    uv_close((uv_handle_t *)&links->door.listener, on_closed);
}
