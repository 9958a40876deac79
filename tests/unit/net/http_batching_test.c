#include "net/http_connection.h"
#include "unit/net/server_fixture.h"

#include <glib.h>

enum {
    PADDING_BYTES = 9000, /* so an answer is small enough to be held */
    MORE_THAN_SOCKETS_HOLD = 100,
};

static struct http_connection *first_in(const struct fixture *fixture, enum http_phase phase)
{
    struct link *link = list_first(&fixture->server->connections[phase]);
    return link != NULL ? CONTAINER_OF(link, struct http_connection, link) : NULL;
}

TEST(an_answer_counts_as_sent_only_once_its_batch_has_gone)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/hold") "\r\n");
    fixture_answer_held(fixture);
    EXPECT_EQUAL(fixture->sent, 0);
    runtime_run_timers(&fixture->runtime);
    EXPECT_EQUAL(fixture->sent, 1);
    EXPECT_CONTAINS(client_answer(fixture, client), "202 Accepted");
    fixture_close(fixture);
}

TEST(a_held_answer_counts_as_unsent_if_its_client_has_gone)
{
    for (int is_seen_first = 0; is_seen_first <= 1; is_seen_first++) {
        struct fixture *fixture = fixture_open();
        struct client *client = client_open(fixture, GET("/hold") "\r\n");
        fixture_answer_held(fixture);
        struct linger reset = {.l_onoff = 1};
        setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        client_close(client);
        if (is_seen_first)
            uv_run(&fixture->loop, UV_RUN_NOWAIT);
        runtime_run_timers(&fixture->runtime);
        EXPECT_EQUAL(fixture->unsent, 1);
        EXPECT_EQUAL(fixture->sent, 0);
        fixture_close(fixture);
    }
}

TEST(held_answers_for_which_the_kernel_has_no_room_come_whole_and_in_order)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, "");
    AWAIT(fixture, first_in(fixture, PHASE_IDLE) != NULL);
    uv_send_buffer_size((uv_handle_t *)&first_in(fixture, PHASE_IDLE)->stream.socket, &(int){4096});

    g_autofree char *padding = g_strnfill(PADDING_BYTES, 'x');
    int count = 0;
    for (; first_in(fixture, PHASE_WRITING) == NULL; count++) {
        EXPECT(count < MORE_THAN_SOCKETS_HOLD);
        g_autofree char *request = g_strdup_printf(GET("/head?%s%d") "\r\n", padding, count);
        client_send(fixture, client, request);
        AWAIT(fixture, fixture->handled > count);
    }
    EXPECT_EQUAL(fixture->sent, count - 1);
    EXPECT(first_in(fixture, PHASE_WRITING)->exchange.progress_mark > 0);

    for (int i = 0; i < count; i++) {
        g_autofree char *query = g_strdup_printf("?%s%d\n", padding, i);
        EXPECT_CONTAINS(client_answer(fixture, client), query);
    }
    AWAIT(fixture, fixture->sent == count);
    fixture_close(fixture);
}

TEST(a_connection_from_before_the_batching_joins_it)
{
    struct fixture *fixture = fixture_open_unbatched();
    struct client *client = client_open(fixture, GET("/hold") "\r\n");
    AWAIT(fixture, fixture->held != NULL);
    http_server_begin_batching(fixture->server, &fixture->runtime);
    fixture_answer_held(fixture);
    EXPECT_EQUAL(fixture->sent, 0);
    EXPECT_CONTAINS(client_answer(fixture, client), "202 Accepted");
    fixture_close(fixture);
}
