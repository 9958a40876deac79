#include "net/socket_ring.h"

#include "unit/test.h"

#include <errno.h>
#include <glib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

struct trial {
    int refused_call;
    struct transfer sends[2];
};

/* For the rest of the calling thread's life. */
static bool refuse_call(int number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {G_N_ELEMENTS(steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0;
}

static void *send_in_sandbox(void *argument)
{
    struct trial *trial = argument;
    if (!refuse_call(trial->refused_call))
        return NULL;
    struct socket_ring *ring = socket_ring_create(&(struct logger){0});
    socket_ring_run(ring, TRANSFER_OUT, trial->sends, G_N_ELEMENTS(trial->sends));
    socket_ring_destroy(ring);
    return trial;
}

TEST(sends_go_out_in_a_sandbox_that_refuses_either_call_of_io_uring)
{
    static const int calls[] = {SYS_io_uring_setup, SYS_io_uring_enter};
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        int sockets[2];
        EXPECT_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
        char text[] = "parcel";
        struct transfer send = {.descriptor = sockets[0], .data = text, .size = strlen(text)};
        struct trial trial = {calls[i], {send, send}};
        EXPECT(g_thread_join(g_thread_new(NULL, send_in_sandbox, &trial)) != NULL);

        char room[32] = {0};
        EXPECT(recv(sockets[1], room, sizeof room - 1, MSG_DONTWAIT) > 0);
        EXPECT_TEXT(slice_of_string(room), "parcelparcel");
        close(sockets[0]);
        close(sockets[1]);
    }
}
