#include "net/socket_batch.h"

#include "unit/net/server_fixture.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

enum {
    PAIRS = 2 * SOCKET_RING_TRANSFERS + 1, /* two full groups, and one that is alone */
};

/* Both sockets block, so a batch that waited for one would hang its test. */
struct pair {
    struct socket_task task;
    int near;
    int far;
    size_t most_bytes;
    struct buffer bytes; /* to send, or as they were read */
    ssize_t result;
    int ends;
    struct pair *cancels;
};

struct rig {
    struct logger logger;
    struct runtime runtime;
    struct socket_batch *batch;
    struct pair pairs[PAIRS];
};

static void begin(struct socket_task *task, struct transfer *transfer)
{
    const struct pair *pair = CONTAINER_OF(task, struct pair, task);
    transfer->descriptor = pair->near;
    transfer->size = MIN(transfer->size, pair->most_bytes);
    if (pair->bytes.size > 0) {
        transfer->data = pair->bytes.data;
        transfer->size = pair->bytes.size;
    }
}

static void end(struct socket_task *task, const struct transfer *transfer)
{
    struct pair *pair = CONTAINER_OF(task, struct pair, task);
    pair->ends++;
    pair->result = transfer->result;
    if (pair->bytes.size == 0 && transfer->result > 0)
        buffer_append(&pair->bytes, slice_of(transfer->data, (size_t)transfer->result));
    if (pair->cancels != NULL)
        link_remove(&pair->cancels->task.link);
}

static struct socket_batch *create_batch(struct runtime *runtime, bool has_uring)
{
    if (has_uring)
        return socket_batch_create(runtime);
    rlim_t usual = fixture_limit_descriptors(0);
    struct socket_batch *batch = socket_batch_create(runtime);
    fixture_limit_descriptors(usual);
    return batch;
}

static void run_both_ways(void (*check)(struct rig *rig))
{
    for (int has_uring = 0; has_uring <= 1; has_uring++) {
        g_autofree struct rig *rig = g_new0(struct rig, 1);
        rig->runtime = fixture_runtime(&rig->logger);
        rig->batch = create_batch(&rig->runtime, has_uring);
        for (size_t i = 0; i < PAIRS; i++) {
            int sockets[2];
            EXPECT_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
            rig->pairs[i] = (struct pair){.task = {.begin = begin, .end = end},
                                          .near = sockets[0],
                                          .far = sockets[1],
                                          .most_bytes = SIZE_MAX};
        }
        check(rig);
        for (size_t i = 0; i < PAIRS; i++) {
            close(rig->pairs[i].near);
            close(rig->pairs[i].far);
            buffer_free(&rig->pairs[i].bytes);
        }
        socket_batch_destroy(rig->batch);
        heap_free(&rig->runtime.timers);
    }
}

static void add_all(struct rig *rig, enum transfer_direction direction)
{
    for (size_t i = 0; i < PAIRS; i++)
        socket_batch_add(rig->batch, direction, &rig->pairs[i].task);
}

static void check_reads(struct rig *rig)
{
    struct pair *pairs = rig->pairs;
    shutdown(pairs[1].far, SHUT_WR);
    pairs[2].most_bytes = 3;
    for (size_t i = 2; i < PAIRS; i++)
        dprintf(pairs[i].far, "parcel %zu", i);
    add_all(rig, TRANSFER_IN);
    add_all(rig, TRANSFER_IN);
    EXPECT_EQUAL(pairs[0].ends, 0);

    runtime_run_timers(&rig->runtime);
    EXPECT_EQUAL(pairs[0].result, -EAGAIN);
    EXPECT(pairs[1].ends == 1 && pairs[1].result == 0);
    EXPECT_TEXT(buffer_slice(&pairs[2].bytes), "par");
    for (size_t i = 3; i < PAIRS; i++) {
        g_autofree char *expected = g_strdup_printf("parcel %zu", i);
        EXPECT_TEXT(buffer_slice(&pairs[i].bytes), expected);
        EXPECT_EQUAL(pairs[i].ends, 1);
    }
}

TEST(each_read_of_a_batch_gets_its_own_result_and_none_waits)
{
    run_both_ways(check_reads);
}

static void check_sends(struct rig *rig)
{
    struct pair *pairs = rig->pairs;
    char room[64] = {0};
    while (send(pairs[0].near, room, sizeof room, MSG_DONTWAIT) > 0)
        continue;
    shutdown(pairs[1].far, SHUT_RD);
    memset(buffer_extend(&pairs[2].bytes, FIXTURE_LARGE_BYTES), 'x', FIXTURE_LARGE_BYTES);
    for (size_t i = 0; i < PAIRS; i++)
        buffer_printf(&pairs[i].bytes, "parcel %zu", i);
    add_all(rig, TRANSFER_OUT);

    runtime_run_timers(&rig->runtime);
    EXPECT_EQUAL(pairs[0].result, -EAGAIN);
    EXPECT_EQUAL(pairs[1].result, -EPIPE);
    EXPECT(pairs[2].result > 0 && (size_t)pairs[2].result < pairs[2].bytes.size);
    for (size_t i = 3; i < PAIRS; i++) {
        EXPECT_EQUAL(pairs[i].result, pairs[i].bytes.size);
        EXPECT_EQUAL(recv(pairs[i].far, room, sizeof room, MSG_DONTWAIT), pairs[i].result);
        assert_memory_equal(room, pairs[i].bytes.data, pairs[i].bytes.size);
    }
}

TEST(each_send_of_a_batch_gets_its_own_result_and_none_waits)
{
    run_both_ways(check_sends);
}

static void check_cancelling(struct rig *rig)
{
    struct pair *pairs = rig->pairs;
    pairs[0].cancels = &pairs[1];
    pairs[2].cancels = &pairs[PAIRS - 1];
    add_all(rig, TRANSFER_IN);
    runtime_run_timers(&rig->runtime);
    for (size_t i = 0; i < PAIRS; i++)
        EXPECT_EQUAL(pairs[i].ends, i == 1 || i == PAIRS - 1 ? 0 : 1);
}

TEST(the_end_of_one_task_may_cancel_another_whether_or_not_that_has_begun)
{
    run_both_ways(check_cancelling);
}
