#include "ballast.h"

#include "sim/sim_priority.h"

enum {
    BATCH = 150,
};

static void take_answer(struct reply *reply, const struct command *command)
{
    struct ballast *ballast = CONTAINER_OF(reply, struct ballast, reply);
    uint32_t first = (uint32_t)command->priority.messages->addition.score - 1;
    ballast->is_busy = false;
    if (command->error.code != ERROR_NONE)
        return;
    CHECK(command->priority.created == 0 || first + BATCH > ballast->confirmed,
          "some of the ballast from %u on was lost", first);
    ballast->confirmed = MAX(ballast->confirmed, first + BATCH);
}

void ballast_stir(struct ballast *ballast, void *door)
{
    if (ballast->size == 0 || ballast->is_busy)
        return;
    uint32_t first = ballast->confirmed < ballast->size
                         ? ballast->confirmed
                         : sim_below(ballast->stage->sim, ballast->confirmed - BATCH);
    struct command command = ranked_add(ballast->queue, first, BATCH, 0);
    for (uint32_t i = 0; i < BATCH; i++) {
        command.priority.messages[i].content = (struct priority_content){0};
        command.priority.messages[i].addition.has_ttl = true;
        command.priority.messages[i].addition.ttl_ms = DAY_MS;
    }
    ballast->is_busy = true;
    ballast->reply.take = take_answer;
    ballast->stage->send(door, command, &ballast->reply);
}

struct command ballast_peek(const struct ballast *ballast, uint32_t first)
{
    struct command command = ranked_command(PRIORITY_PEEK, ballast->queue);
    command.priority.selection =
        (struct priority_selection){{first + 1, ballast->confirmed}, PRIORITY_MAX_PULL, 0};
    return command;
}

uint32_t ballast_check(const struct ballast *ballast, uint32_t first,
                       const struct priority_request *answer)
{
    EXPECT_EQUAL(answer->delivery_count,
                 MIN(ballast->confirmed - first, (uint32_t)PRIORITY_MAX_PULL));
    for (size_t i = 0; i < answer->delivery_count; i++)
        CHECK(answer->deliveries[i].message.score == ++first, "ballast %u is lost", first - 1);
    return first;
}
