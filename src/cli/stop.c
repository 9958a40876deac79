#include "cli/stop.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void wait_on(struct pollfd *watched, nfds_t count, uint64_t timeout_ms)
{
    int timeout = timeout_ms > INT_MAX ? -1 : (int)timeout_ms;
    while (poll(watched, count, timeout) < 0 && errno == EINTR)
        continue;
}

static bool turns_readable(int fd, uint64_t timeout_ms)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    wait_on(&watched, 1, timeout_ms);
    return watched.revents != 0;
}

bool stop_open(struct stop *stop, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    stop->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    stop->fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(stop->fd, EPOLL_CTL_ADD, stop->signal_fd,
                  &(struct epoll_event){.events = EPOLLIN}) != 0)
        return error_set_errno(error, errno, "watching for signals");
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return true;
}

void stop_watch_reader(const struct stop *stop, int fd)
{
    /* Errors and hang-ups are reported unasked. This fails for a file, which has no reader. */
    epoll_ctl(stop->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){0});
}

bool stop_wait(const struct stop *stop, uint64_t timeout_ms)
{
    return turns_readable(stop->fd, timeout_ms);
}

bool stop_is_requested(const struct stop *stop)
{
    return turns_readable(stop->fd, 0);
}

bool stop_is_signalled(const struct stop *stop)
{
    return turns_readable(stop->signal_fd, 0);
}

bool stop_wait_for(const struct stop *stop, int fd, short events, uint64_t timeout_ms)
{
    struct pollfd watched[] = {{.fd = fd, .events = events}, {.fd = stop->fd, .events = POLLIN}};
    wait_on(watched, G_N_ELEMENTS(watched), timeout_ms);
    return watched[0].revents != 0 && watched[1].revents == 0;
}

uint64_t stop_clock_ms(void)
{
    return (uint64_t)g_get_monotonic_time() / 1000;
}

void stop_close(struct stop *stop)
{
    if (stop->fd >= 0)
        close(stop->fd);
    if (stop->signal_fd >= 0)
        close(stop->signal_fd);
}
