#include "inspection.h"

#include "phases.h"

#include "sim/sim_priority.h"

#include <inttypes.h>

#define PATIENCE_MS (3 * MINUTE_MS)
#define PAUSE_MS UINT64_C(50)
#define SWEEP_MS (2 * SECOND_MS) /* within which whatever falls due is done */
#define TIDY_MS (20 * SECOND_MS)

/* A smaller segment is not compacted. */
#define SMALL_SEGMENT_BYTES (4 * KIB)

enum {
    RESTATED_BYTES = 110, /* for a message of the clients, but for its breakpoint */
    BALLAST_RESTATED_BYTES = 70,
};

struct question {
    struct reply reply;
    const struct ballast *ballast;
    uint32_t next; /* of the ballast, for a peek */
    uint64_t total;
    bool is_answered;
};

static void take_answer(struct reply *reply, const struct command *command)
{
    struct question *question = CONTAINER_OF(reply, struct question, reply);
    const struct priority_request *answer = &command->priority;
    CHECK(command->error.code == ERROR_NONE, "an inspection failed: %s", command->error.message);
    question->is_answered = true;
    question->total =
        answer->total + answer->counts.waiting + answer->counts.pulled + answer->counts.locked;
    if (answer->action == PRIORITY_PEEK)
        question->next = ballast_check(question->ballast, question->next, answer);
}

static struct question ask(struct crawlers *crawlers, struct command command, uint32_t next)
{
    struct stage *stage = crawlers->stage;
    struct question question = {.reply = {take_answer}, &crawlers->ballast, next, 0, false};
    stage->send(stage->draw_door(stage), command, &question.reply);
    for (uint64_t limit_us = stage->sim->now_us + PATIENCE_MS * 1000; !question.is_answered;
         stage->turn(stage, limit_us))
        CHECK(stage->sim->now_us < limit_us, "an inspection is never answered");
    return question;
}

static uint64_t count(struct crawlers *crawlers, const char *queue)
{
    return ask(crawlers, ranked_command(PRIORITY_DESCRIBE, queue), 0).total;
}

static void await_idle(struct crawlers *crawlers, uint64_t pause_ms)
{
    for (uint64_t waited_ms = 0; !crawlers_are_idle(crawlers); waited_ms += pause_ms) {
        CHECK(waited_ms < PATIENCE_MS, "a priority call never ends");
        crawlers_step(crawlers);
        stage_run_ms(crawlers->stage, pause_ms);
    }
}

static void send_to_all(struct crawlers *crawlers, struct ranked_call call)
{
    FOR_EACH_CRAWLER (crawler, crawlers)
        crawler_send(crawler, crawlers->stage->draw_door(crawlers->stage), call);
    await_idle(crawlers, 2);
}

static void read_everything(struct crawlers *crawlers)
{
    for (uint32_t number = 0; number < CALL_IDS; number++) {
        struct ranked_call get = {.action = PRIORITY_GET};
        get.items[number].is_named = true;
        send_to_all(crawlers, get);
    }
    for (uint32_t next = 0; next < crawlers->ballast.confirmed;)
        next = ask(crawlers, ballast_peek(&crawlers->ballast, next), next).next;
}

static uint64_t sum_of_counts(struct crawlers *crawlers)
{
    uint64_t sum = count(crawlers, crawlers->ballast.queue);
    FOR_EACH_CRAWLER (crawler, crawlers)
        sum += count(crawlers, crawler->queue);
    return sum;
}

/* Messages may expire meanwhile. */
static void check_total(struct crawlers *crawlers)
{
    uint64_t most = sum_of_counts(crawlers);
    uint64_t total = ask(crawlers, ranked_command(PRIORITY_COUNT_ALL, ""), 0).total;
    CHECK(total <= most && total >= sum_of_counts(crawlers),
          "all queues are said to hold %" PRIu64 " messages", total);
}

/* However much has been written, the files may take only what the living messages explain. */
static void check_bytes(struct crawlers *crawlers, uint32_t partition)
{
    struct stage *stage = crawlers->stage;
    if (stage->weather(stage).may_have_strays)
        return;
    uint64_t messages = 0;
    FOR_EACH_CRAWLER (crawler, crawlers)
        messages += crawler->partition == partition ? count(crawlers, crawler->queue) : 0;
    uint64_t restated = messages * (RESTATED_BYTES + CALL_MAX_BREAKPOINT_BYTES);
    if (partition == crawlers->all->partition)
        restated += count(crawlers, crawlers->ballast.queue) * BALLAST_RESTATED_BYTES;
    uint64_t most_changes = 2 * restated + 2 * stage->segment_bytes + SMALL_SEGMENT_BYTES;
    uint64_t most_contents =
        messages * (SMALL_SEGMENT_BYTES + 2 * (uint64_t)CALL_MAX_CONTENT_BYTES);

    for (uint64_t waited_ms = 0;; waited_ms += SECOND_MS) {
        const struct sim_disk *disk = stage->owner(stage, partition).disk;
        uint64_t changes = files_of(disk, partition, CHANGES_SUFFIX).bytes;
        uint64_t contents = files_of(disk, partition, CONTENTS_SUFFIX).bytes;
        if (changes <= most_changes && contents <= most_contents)
            return;
        CHECK(waited_ms < TIDY_MS,
              "%" PRIu64 " messages of partition %u keep %" PRIu64 " bytes of changes and %" PRIu64
              " of contents",
              messages, partition, changes, contents);
        stage_run_ms(stage, SECOND_MS);
    }
}

/* What was sent before the faults stopped may still fail. */
static void begin(struct crawlers *crawlers)
{
    crawlers->is_resting = true;
    await_idle(crawlers, PAUSE_MS);
    stage_run_ms(crawlers->stage, SWEEP_MS);
    crawlers->is_inspecting = true;
}

void inspection_run(struct crawlers *crawlers)
{
    begin(crawlers);
    read_everything(crawlers);
    uint64_t swept_ms = runtime_wall_ms(&crawlers->stage->clock->runtime) - SWEEP_MS;
    send_to_all(crawlers,
                (struct ranked_call){.action = PRIORITY_DESCRIBE, .swept_ms = (double)swept_ms});
    check_total(crawlers);
    FOR_EACH_CRAWLER (crawler, crawlers)
        check_bytes(crawlers, crawler->partition);
    crawlers->is_resting = crawlers->is_inspecting = false;
}

void inspection_dismantle(struct crawlers *crawlers)
{
    begin(crawlers);
    ask(crawlers, ranked_command(PRIORITY_DELETE_ALL, ""), 0);
    FOR_EACH_CRAWLER (crawler, crawlers)
        referee_forget(&crawler->referee);
    crawlers->ballast.confirmed = 0;
    inspection_run(crawlers);
    EXPECT_EQUAL(sum_of_counts(crawlers), 0);
}
