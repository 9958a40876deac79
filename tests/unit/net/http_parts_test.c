#include "unit/net/server_fixture.h"

#include <glib.h>

#define SIXTEEN_BYTES "0123456789abcdef"

static void send_large_part(struct fixture *fixture)
{
    fixture_send_part(fixture, SIXTEEN_BYTES, FIXTURE_LARGE_BYTES / 16);
}

static void send_last_part(struct fixture *fixture, const char *text)
{
    AWAIT(fixture, fixture->held != NULL);
    buffer_append(&fixture->held->answer, slice_of_string(text));
    http_send_last_part(g_steal_pointer(&fixture->held));
}

TEST(parts_are_chunks_and_the_connection_outlasts_them)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/parts") "\r\n" GET("/none") "\r\n");
    fixture_send_part(fixture, SIXTEEN_BYTES, 1);
    EXPECT_EQUAL(fixture->drained, 0);
    const char *head = client_answer_head(fixture, client);
    EXPECT_CONTAINS(head, "Transfer-Encoding: chunked\r\n");
    EXPECT(strstr(head, "Content-Length") == NULL);
    client_expect(fixture, client, "10\r\n" SIXTEEN_BYTES "\r\n");

    send_last_part(fixture, "end");
    client_expect(fixture, client, "3\r\nend\r\n0\r\n\r\n");
    EXPECT_CONTAINS(client_answer(fixture, client), "HTTP/1.1 404");
    EXPECT_EQUAL(fixture->sent, 2);
    fixture_close(fixture);
}

TEST(parts_for_http_1_0_are_bare_and_end_with_the_connection)
{
    struct fixture *fixture = fixture_open();
    struct client *client =
        client_open(fixture, "GET /parts HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    fixture_send_part(fixture, "one", 1);
    fixture_send_part(fixture, "two", 1);
    send_last_part(fixture, "");
    const char *head = client_answer_head(fixture, client);
    EXPECT_CONTAINS(head, "Connection: close\r\n");
    EXPECT(strstr(head, "chunked") == NULL);
    client_expect(fixture, client, "onetwo");
    client_expect_end(fixture, client);
    EXPECT_EQUAL(fixture->sent, 1);
    fixture_close(fixture);
}

TEST(a_part_holds_memory_and_the_next_one_back_until_it_is_read)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/parts") "\r\n");
    send_large_part(fixture);
    EXPECT_CONTAINS(client_answer(fixture, client_open(fixture, GET("/none") "\r\n")), "404");
    EXPECT_EQUAL(fixture->drained, 0);
    EXPECT(fixture_statistics(fixture).memory_bytes > FIXTURE_LARGE_BYTES);

    client_answer_head(fixture, client);
    client_expect(fixture, client, "1800000\r\n");
    g_autoptr(GString) part = g_string_new(NULL);
    while (part->len < FIXTURE_LARGE_BYTES)
        g_string_append(part, SIXTEEN_BYTES);
    client_expect(fixture, client, part->str);
    AWAIT(fixture, fixture->drained == 1);
    EXPECT(fixture_statistics(fixture).memory_bytes < KIB);
    fixture_close(fixture);
}

TEST(a_client_that_reads_no_part_is_dropped)
{
    struct http_limits limits = http_default_limits();
    limits.transfer_timeout_ms = 40;
    struct fixture *fixture = fixture_open_on("127.0.0.1", limits);
    client_open(fixture, GET("/parts") "\r\n");
    send_large_part(fixture);
    AWAIT(fixture, fixture->unsent == 1);
    EXPECT(fixture->drained == 0 && fixture->interrupted == 0);
    EXPECT_EQUAL(fixture_statistics(fixture).timeouts_total, 1);
    EXPECT_EQUAL(fixture_statistics(fixture).memory_bytes, 0);
    fixture_close(fixture);
}

TEST(a_client_that_leaves_ends_the_answer_between_parts_or_within_one)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/parts") "\r\n");
    fixture_send_part(fixture, "one", 1);
    AWAIT(fixture, fixture->drained == 1);
    client_close(client);
    AWAIT(fixture, fixture->interrupted == 1 && fixture_statistics(fixture).connections == 0);

    int unsent_before = fixture->unsent;
    client = client_open(fixture, GET("/parts") "\r\n");
    send_large_part(fixture);
    client_close(client);
    AWAIT(fixture, fixture->unsent == unsent_before + 1);
    EXPECT(fixture->drained == 1 && fixture->interrupted == 1);
    fixture_close(fixture);
}

TEST(a_stop_ends_an_answer_after_the_part_that_is_on_its_way)
{
    struct fixture *fixture = fixture_open();
    struct client *client = client_open(fixture, GET("/parts") "\r\n");
    fixture_send_part(fixture, "one", 1);
    fixture_stop(fixture);
    client_answer_head(fixture, client);
    client_expect(fixture, client, "3\r\none\r\n0\r\n\r\n");
    client_expect_end(fixture, client);
    EXPECT(fixture->drained == 0 && fixture->sent == 1);
    fixture_close(fixture);
}

TEST(a_stop_does_not_wait_for_a_part_that_is_stuck)
{
    struct http_limits limits = http_default_limits();
    limits.stop_timeout_ms = limits.transfer_timeout_ms = HOUR_MS;
    struct fixture *fixture = fixture_open_on("127.0.0.1", limits);
    client_open(fixture, GET("/parts") "\r\n");
    send_large_part(fixture);
    fixture_stop(fixture);
    AWAIT(fixture, fixture->has_stopped);
    EXPECT_EQUAL(fixture->unsent, 1);
    fixture_close(fixture);
}
