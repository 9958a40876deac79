/* A consumer under SQS's rules: independent leases, renewals and attempts. */
#include "unit/queue/consumer_fixture.h"

enum {
    LOG_SIZE = 60,
    MAX_TAKEN = 10,
};

struct taken {
    uint32_t count;
    uint64_t offsets[MAX_TAKEN];
};

/* Through its bytes, as every event is applied. */
static void decide(struct consumer *consumer, struct consumer_event event)
{
    struct buffer bytes = {0};
    struct error error;
    consumer_event_encode(&event, &bytes);
    event = (struct consumer_event){0};
    EXPECT(
        consumer_event_decode(&(struct wire_reader){.rest = buffer_slice(&bytes)}, &event, &error));
    EXPECT(consumer_apply(consumer, &event));
    buffer_free(&bytes);
}

/* One consume, as the broker does it. `token` is also its attempt, and its leases' nonce. */
static struct taken take(struct consumer *consumer, const char *log, uint64_t token, uint32_t max)
{
    struct taker taker = {token, UINT32_MAX, NULL};
    struct taken taken = {0};
    for (uint64_t last = NO_OFFSET; taken.count < max;) {
        uint64_t offset = consumer_next_in_run(consumer, last, &taker, NO_LIMITS);
        bool can_seek = last != NO_OFFSET && consumer->cursor < strlen(log);
        uint64_t sought = can_seek ? consumer_key_to_seek(consumer, last, &taker, NO_LIMITS) : 0;
        if (offset == NO_OFFSET)
            offset =
                sought != 0 ? consumer->cursor : consumer_next(consumer, strlen(log), NO_LIMITS);
        if (offset == NO_OFFSET)
            break;
        uint64_t key = key_at(log, offset);
        if (offset == consumer->cursor &&
            ((sought != 0 && sought != key) || consumer_blocks(consumer, key, &taker))) {
            decide(consumer, (struct consumer_event){CONSUMER_TRACK, offset, .key = key});
            continue;
        }
        decide(consumer,
               (struct consumer_event){CONSUMER_LEASE, offset, LEASE_MS, .nonce = token, .key = key,
                                       .attempt = token, .is_independent = true});
        consumer_note_taker(consumer, offset, &taker);
        taken.offsets[taken.count++] = last = offset;
    }
    return taken;
}

TEST(a_run_stops_at_a_message_in_flight_and_does_not_go_on_behind_it)
{
    struct consumer consumer = {0};
    take(&consumer, "aaa", 1, 2);
    apply(&consumer, CONSUMER_RETURN, 0);
    EXPECT(holds(&consumer, 1, 1, 0));
    EXPECT_EQUAL(take(&consumer, "aaa", 2, 9).count, 1);
    consumer_clear(&consumer);
}

TEST(a_run_seeks_its_next_message_only_so_far)
{
    for (size_t gap = CONSUMER_LOOK_AHEAD - 1; gap <= CONSUMER_LOOK_AHEAD; gap++) {
        g_autofree char *log = g_strnfill(gap + 2, 'b');
        log[0] = log[gap + 1] = 'a';
        struct consumer consumer = {0};
        EXPECT_EQUAL(take(&consumer, log, 1, 2).offsets[1],
                     gap < CONSUMER_LOOK_AHEAD ? gap + 1 : 1);
        consumer_clear(&consumer);
    }
}

TEST(a_renewal_counts_no_delivery_and_its_release_takes_none_back)
{
    struct consumer consumer = {0};
    take(&consumer, ".", 7, 1);
    apply(&consumer, CONSUMER_RETURN, 0);
    decide(&consumer, (struct consumer_event){CONSUMER_RENEW, 0, .deadline_ms = 900});
    save_and_restore(&consumer);
    EXPECT(holds(&consumer, 0, 7, 899));
    apply(&consumer, CONSUMER_RELEASE, 0);
    EXPECT_EQUAL(entry_at(&consumer, 0)->deliveries, 1);
    consumer_clear(&consumer);
}

TEST(neither_a_renewal_nor_an_exhaustion_can_jump_the_line)
{
    struct consumer consumer = {0};
    take(&consumer, "aa", 1, 2);
    apply(&consumer, CONSUMER_RETURN, 0);
    apply(&consumer, CONSUMER_RETURN, 1);
    EXPECT(!consumer_apply(&consumer, &(struct consumer_event){CONSUMER_RENEW, .offset = 1}));
    EXPECT(!consumer_apply(&consumer, &(struct consumer_event){CONSUMER_EXHAUST, .offset = 1}));
    apply(&consumer, CONSUMER_EXHAUST, 0);
    EXPECT(!consumer_apply(&consumer, &(struct consumer_event){CONSUMER_RENEW, .offset = 0}));
    EXPECT_EQUAL(take(&consumer, "aa", 2, 9).count, 0);
    apply(&consumer, CONSUMER_SETTLE, 0);
    EXPECT_EQUAL(take(&consumer, "aa", 3, 9).count, 1);
    consumer_clear(&consumer);
}

/* The model is a plain row of messages. */

struct model {
    char log[LOG_SIZE + 1]; /* it grows as the run goes on */
    bool is_settled[LOG_SIZE];
    bool is_leased[LOG_SIZE];
    uint32_t deliveries[LOG_SIZE];
    uint64_t attempt[LOG_SIZE];
};

static void forget_attempt(struct model *model, uint64_t offset)
{
    uint64_t attempt = model->attempt[offset];
    for (size_t i = 0; i < LOG_SIZE; i++)
        model->attempt[i] = model->attempt[i] == attempt ? 0 : model->attempt[i];
}

/* The groups in the order of their heads, each as far as its first message in flight. */
static struct taken take_in_model(struct model *model, uint64_t token, uint32_t max)
{
    struct taken taken = {0};
    bool is_seen[UINT8_MAX] = {0};
    for (size_t head = 0; model->log[head] != '\0'; head++) {
        uint8_t key = (uint8_t)model->log[head];
        if (model->is_settled[head] || is_seen[key])
            continue;
        is_seen[key] = true;
        for (size_t i = head; model->log[i] != '\0' && taken.count < max; i++) {
            if ((uint8_t)model->log[i] != key || model->is_settled[i])
                continue;
            if (model->is_leased[i])
                break;
            forget_attempt(model, i);
            model->attempt[i] = token;
            model->is_leased[i] = true;
            model->deliveries[i]++;
            taken.offsets[taken.count++] = i;
        }
    }
    return taken;
}

static void end_lease_at_random(GRand *random, struct model *model, struct consumer *consumer)
{
    static const struct consumer_event endings[] = {
        {.kind = CONSUMER_SETTLE},
        {.kind = CONSUMER_RETURN},
        {.kind = CONSUMER_RELEASE},
        {.kind = CONSUMER_RETURN, .is_lapse = true},
        {.kind = CONSUMER_EXTEND, .deadline_ms = LEASE_MS},
    };
    uint64_t offset = g_rand_int(random) % LOG_SIZE;
    struct consumer_event event = endings[g_rand_int(random) % G_N_ELEMENTS(endings)];
    if (!model->is_leased[offset])
        return;
    event.offset = offset;
    decide(consumer, event);
    model->is_leased[offset] = event.kind == CONSUMER_EXTEND;
    model->is_settled[offset] = event.kind == CONSUMER_SETTLE;
    model->deliveries[offset] -= event.kind == CONSUMER_RELEASE;
    if (!event.is_lapse)
        forget_attempt(model, offset);
}

/* Returns how many are settled. */
static size_t compare(const struct model *model, const struct consumer *consumer)
{
    size_t settled = 0;
    for (uint64_t i = 0; i < consumer->cursor; i++) {
        const struct unsettled *entry = unsettled_find(&consumer->unsettled, i);
        EXPECT_EQUAL(entry == NULL, model->is_settled[i]);
        settled += entry == NULL;
        if (entry == NULL)
            continue;
        EXPECT_EQUAL(entry->state == UNSETTLED_LEASED, model->is_leased[i]);
        EXPECT_EQUAL(entry->deliveries, model->deliveries[i]);
        EXPECT_EQUAL(attempts_id_of(&consumer->attempts, entry), model->attempt[i]);
    }
    return settled;
}

static void run_at_random(GRand *random)
{
    struct model model = {0};
    struct consumer consumer = {0};
    for (uint64_t token = 1; compare(&model, &consumer) < LOG_SIZE; token++) {
        for (size_t size = strlen(model.log); size < LOG_SIZE && g_rand_int(random) % 4 > 0; size++)
            model.log[size] = (char)g_rand_int_range(random, 'a', 'e' + 1);

        uint32_t max = 1 + g_rand_int(random) % MAX_TAKEN;
        struct taken taken = take(&consumer, model.log, token, max);
        struct taken expected = take_in_model(&model, token, max);
        EXPECT_EQUAL(taken.count, expected.count);
        for (uint32_t i = 0; i < taken.count; i++)
            EXPECT_EQUAL(taken.offsets[i], expected.offsets[i]);

        for (int i = 0; i < LOG_SIZE / 3; i++)
            end_lease_at_random(random, &model, &consumer);
        if (token % 7 == 0)
            save_and_restore(&consumer);
    }
    consumer_clear(&consumer);
}

TEST(random_independent_leases_and_restarts_agree_with_a_simple_model)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100; i++)
        run_at_random(random);
}
