#include "net/http_connection.h"
#include "unit/net/server_fixture.h"

static bool is_left_in_read_room(const struct fixture *fixture, const char *text)
{
    return memmem(fixture->server->read_room, HTTP_READ_BYTES, text, strlen(text)) != NULL;
}

TEST(a_head_and_a_secret_body_are_wiped_once_they_are_read)
{
    struct fixture *fixture = fixture_open_unbatched();
    struct client *client =
        client_open(fixture, POST("/echo") "Authorization: tulip\r\nContent-Length: 4\r\n\r\nrose");
    EXPECT_CONTAINS(client_answer(fixture, client), "\r\n\r\nrose");
    EXPECT(is_left_in_read_room(fixture, "rose") && !is_left_in_read_room(fixture, "tulip"));

    client_send(fixture, client, POST("/echo?secret") "Content-Length: 4\r\n\r\niris");
    EXPECT_CONTAINS(client_answer(fixture, client), "\r\n\r\niris");
    EXPECT(!is_left_in_read_room(fixture, "iris"));
    fixture_close(fixture);
}

TEST(a_request_that_waits_for_its_turn_is_wiped_too)
{
    struct fixture *fixture = fixture_open_unbatched();
    client_open(fixture, GET("/poll") "\r\n" GET("/head") "Authorization: tulip\r\n\r\n");
    AWAIT(fixture, fixture->handled == 1);
    EXPECT(!is_left_in_read_room(fixture, "tulip"));
    fixture_close(fixture);
}
