#include "net/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static bool set_flag(int descriptor, int level, int option, int value)
{
    return setsockopt(descriptor, level, option, &value, sizeof value) == 0;
}

/* Returns the socket, or minus the errno value. */
static int listen_on(const struct addrinfo *address, uint16_t *port)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;

    bool is_six = address->ai_family == AF_INET6;
    union socket_address bound = {0};
    socklen_t bound_size = sizeof bound;
    if (!set_flag(descriptor, SOL_SOCKET, SO_REUSEADDR, 1) ||
        (is_six && !set_flag(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0)) ||
        bind(descriptor, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(descriptor, SOMAXCONN) != 0 ||
        getsockname(descriptor, &bound.any, &bound_size) != 0) {
        int number = errno;
        close(descriptor);
        return -number;
    }
    *port = ntohs(is_six ? bound.six.sin6_port : bound.four.sin_port);
    return descriptor;
}

int listener_open(const char *host, uint16_t *port, struct error *error)
{
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", *port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses = NULL;
    int failure = getaddrinfo(host, service, &hints, &addresses);
    if (failure != 0) {
        error_set(error, ERROR_INVALID, "cannot listen on \"%s\": %s", host, gai_strerror(failure));
        return -1;
    }

    /* A port that is taken on one address is not sought on the next: clients of that name would
     * reach the other program. */
    int result = -EADDRNOTAVAIL;
    for (const struct addrinfo *address = addresses;
         address != NULL && (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT);
         address = address->ai_next)
        result = listen_on(address, port);
    freeaddrinfo(addresses);

    if (result >= 0)
        return result;
    error_set_errno(error, -result, "cannot listen on port %s of %s", service, host);
    return -1;
}
