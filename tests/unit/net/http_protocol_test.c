#include "unit/net/server_fixture.h"

#include <glib.h>

#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

TEST(a_request_split_at_every_byte_is_read_whole)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, "");
    const char *requests = GET("/head?a=b?c") "Empty:\r\nPadded: \t x y \t\r\n\r\n" /* and then */
        POST("/echo") CHUNKED "2;note=1\r\nab\r\n1\r\nc\r\n0\r\nTrailer: x\r\n\r\n";
    for (const char *at = requests; *at != '\0'; at++)
        client_send(fixture, client, (char[]){*at, '\0'});
    EXPECT(g_str_has_suffix(client_answer(fixture, client),
                            "\r\n\r\n127.0.0.1 ?a=b?c\nHost=h\nEmpty=\nPadded=x y\n"));
    EXPECT_CONTAINS(client_answer(fixture, client), "Content-Length: 3\r\n\r\nabc");
    fixture_close(fixture);
}

TEST(pipelined_requests_are_handled_one_at_a_time_and_answered_in_order)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/hold") "\r\n" GET("/hold") "\r\n");
    client_send(fixture, client,
                GET("/none") "\r\n" POST("/echo") "Content-Length: 2\r\n\r\nhi\r\n");
    for (int turn = 1; turn <= 2; turn++) {
        AWAIT(fixture, fixture->held != NULL);
        EXPECT_EQUAL(fixture->handled, turn);
        fixture_answer_held(fixture);
        EXPECT_CONTAINS(client_answer(fixture, client), "HTTP/1.1 202 Accepted\r\n");
    }
    EXPECT_CONTAINS(client_answer(fixture, client), "HTTP/1.1 404 Not Found\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "\r\n\r\nhi");
    EXPECT_EQUAL(fixture_statistics(fixture).memory_bytes, 0);
    fixture_close(fixture);
}

TEST(a_client_that_asks_first_is_told_to_continue_or_is_refused_at_once)
{
    struct fixture *fixture = fixture_open();
    struct client *client =
        client_open(fixture, POST("/echo") "Expect: 100-Continue\r\nContent-Length: 2\r\n\r\n");
    assert_string_equal(client_answer(fixture, client), "HTTP/1.1 100 Continue\r\n\r\n");
    client_send(fixture, client, "hi");
    EXPECT_CONTAINS(client_answer(fixture, client), "\r\n\r\nhi");

    client_send(fixture, client, POST("/none") "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "HTTP/1.1 404");
    client_expect_end(fixture, client);

    client = client_open(fixture,
                         POST("/echo") "Expect: 100-continue\r\nContent-Length: 1048577\r\n\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "too_large");
    fixture_close(fixture);
}

TEST(a_small_unwanted_body_is_skipped_and_never_read_as_a_request)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, POST("/none") "Content-Length: 31\r\n\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "HTTP/1.1 404");
    client_send(fixture, client, GET("/echo") "\r\n" GET("/head") "\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "Host=h");
    EXPECT_EQUAL(fixture->handled, 1);
    fixture_close(fixture);
}

TEST(http_1_0_closes_unless_it_asks_to_keep_alive)
{
    struct fixture *fixture = fixture_open();
    struct client *client =
        client_open(fixture, "GET /echo HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "Connection: keep-alive\r\n");
    client_send(fixture, client, "GET /echo HTTP/1.0\r\n\r\n" GET("/echo") "\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "Connection: close\r\n");
    client_expect_end(fixture, client);
    fixture_close(fixture);
}

TEST(the_answer_to_a_head_has_the_length_but_not_the_body)
{
    struct fixture *fixture = fixture_open();
    struct client *client =
        client_open(fixture, "HEAD /head HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n");
    EXPECT_CONTAINS(client_answer_head(fixture, client), "Content-Length: 36\r\n");
    client_expect_end(fixture, client);
    fixture_close(fixture);
}

TEST(a_whole_url_as_the_target_and_an_offer_to_upgrade_change_nothing)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(
        fixture, POST("http://h:1/echo") "Connection: Upgrade\r\nUpgrade: h2c\r\n"
                                         "Content-Length: 2\r\n\r\nhi" GET("/head") "\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "\r\n\r\nhi");
    EXPECT_CONTAINS(client_answer(fixture, client), "Host=h");
    fixture_close(fixture);
}

TEST(a_request_whose_framing_is_in_doubt_is_refused_and_ends_the_connection)
{
    static const char *const requests[] = {
        "nonsense\r\n\r\n",
        "GET /echo\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET /echo HTTP/1.1\r\n\r\n",
        GET("/echo") "Host: other\r\n\r\n",
        GET("/echo") "A: b\rc\r\n\r\n",
        POST("/echo") "Content-Length: -1\r\n\r\n",
        POST("/echo") "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        POST("/echo") "Content-Length: 5\r\n" CHUNKED "0\r\n\r\n",
        POST("/echo") "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        POST("/echo") CHUNKED "zz\r\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        struct fixture *fixture = fixture_open();
        struct client *client = client_open(fixture, requests[i]);
        EXPECT_CONTAINS(client_answer(fixture, client), "invalid_request: ");
        client_expect_end(fixture, client);
        EXPECT_EQUAL(fixture->handled, 0);
        fixture_close(fixture);
    }
}

TEST(a_client_that_half_closes_still_gets_every_answer)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/hold") "\r\n" GET("/head") "\r\n");
    shutdown(client->socket, SHUT_WR);
    AWAIT(fixture, fixture->interrupted == 1);
    fixture_answer_held(fixture);
    EXPECT_CONTAINS(client_answer(fixture, client), "HTTP/1.1 202");
    EXPECT_CONTAINS(client_answer(fixture, client), "Host=h");
    client_expect_end(fixture, client);
    fixture_close(fixture);
}

TEST(a_body_that_is_cut_short_never_reaches_the_handler)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, POST("/echo") "Content-Length: 5\r\n\r\nabc");
    shutdown(client->socket, SHUT_WR);
    EXPECT_CONTAINS(client_answer(fixture, client), "in the middle of the request");
    EXPECT_EQUAL(fixture->handled, 0);
    fixture_close(fixture);
}

TEST(an_answer_larger_than_the_socket_takes_arrives_before_the_next)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/large") "\r\n" GET("/head") "\r\n");
    const char *body = strstr(client_answer(fixture, client), "\r\n\r\n") + 4;
    EXPECT_EQUAL(strspn(body, "x"), FIXTURE_LARGE_BYTES);
    EXPECT_CONTAINS(client_answer(fixture, client), "Host=h");
    EXPECT_EQUAL(fixture->sent, 2);
    fixture_close(fixture);
}

TEST(ipv6_is_served)
{
    struct fixture *fixture = fixture_open_on("::1", http_default_limits());
    if (fixture == NULL) {
        skip(); /* the fixture has said why */
        return;
    }
    EXPECT_CONTAINS(client_answer(fixture, client_open(fixture, GET("/head") "\r\n")), "\n::1 ?");
    fixture_close(fixture);
}

TEST(a_port_that_is_taken_is_an_error_that_names_it)
{
    struct fixture *fixture = fixture_open();
    struct http_server_options options = {.host = "127.0.0.1",
                                          .port = http_server_port(fixture->server)};
    struct error error;
    assert_null(http_server_open(&options, &error));
    EXPECT_CONTAINS(error.message, "of 127.0.0.1: Address already in use");
    fixture_close(fixture);
}
