#include "load/connection.h"

#include "base/assert.h"
#include "base/units.h"
#include "load/fail.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    MIN_READ_BYTES = 64 * KIB,
    MAX_ANSWER_BYTES = 64 * MIB,
};

void connection_open(struct connection *connection, uint16_t port, int patience_s)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    const struct timeval patience = {.tv_sec = patience_s};
    const int enabled = 1;

    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    if (descriptor < 0 ||
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled) != 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(descriptor, (const struct sockaddr *)&address, sizeof address) != 0)
        fail("connecting to 127.0.0.1:%u: %s", port, g_strerror(errno));
    *connection = (struct connection){.socket = descriptor};
}

void connection_close(struct connection *connection)
{
    close(connection->socket);
    buffer_free(&connection->output);
    buffer_free(&connection->input);
}

bool connection_send(struct connection *connection)
{
    struct slice unsent = slice_after(buffer_slice(&connection->output), connection->output_sent);
    if (unsent.size == 0)
        return true;
    ssize_t sent = send(connection->socket, unsent.data, unsent.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        fail("sending: %s", g_strerror(errno));
    connection->output_sent += (size_t)MAX(sent, 0);
    if (connection->output_sent < connection->output.size)
        return false;
    connection->output.size = connection->output_sent = 0;
    return true;
}

void connection_receive(struct connection *connection)
{
    struct buffer *input = &connection->input;
    struct slice unread = connection->unread;
    if (unread.size > MAX_ANSWER_BYTES)
        fail_quoting("an answer has no end", unread);
    if (unread.size > 0 && unread.data != input->data)
        memmove(input->data, unread.data, unread.size);
    input->size = unread.size;

    char *room = buffer_reserve(input, MIN_READ_BYTES);
    ssize_t received = recv(connection->socket, room, input->capacity - input->size, 0);
    if (received == 0)
        fail("the server closed a connection");
    if (received < 0)
        fail("receiving: %s", errno == EAGAIN ? "the server does not answer" : g_strerror(errno));
    input->size += (size_t)received;
    connection->unread = buffer_slice(input);
}

void connection_exchange(struct connection *connection)
{
    bool sent = connection_send(connection);
    ASSERT(sent);
    connection_receive(connection);
}
