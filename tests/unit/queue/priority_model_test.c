/* Random calls go to a priority set and to a model that keeps a plain table and searches it. */
#include "unit/queue/priority_fixture.h"

enum {
    QUEUES = 3,
    MAX_IDS = 700,
    MAX_OFFSETS = 1 << 16,
};

static const char *const queue_names[QUEUES] = {"a", "a::1", "b"};
static const char letters[] = "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz";

struct modelled {
    bool exists;
    bool was_acked;
    uint64_t birth;
    uint64_t used_ms;
    struct priority_message message;
};

struct model {
    struct fixture *fixture;
    GRand *random;
    uint32_t id_count;
    char ids[MAX_IDS][40]; /* they ascend */
    struct modelled messages[QUEUES][MAX_IDS];
    uint64_t limits[QUEUES];
    uint64_t now_ms;
    uint64_t births;
    uint64_t next_offset;

    bool is_restating;
    size_t restating_from; /* these two are numbers of runs */
    size_t restated_from;
    uint32_t restatements;
};

static uint32_t below(struct model *model, uint32_t end)
{
    return (uint32_t)g_rand_int_range(model->random, 0, (int32_t)end);
}

static struct slice name_of(uint32_t queue)
{
    return slice_of_string(queue_names[queue]);
}

static double any_score(struct model *model)
{
    static const double odd[] = {0, 0, 0, -3, 0.5, 1e300, 7, 7};
    return below(model, 2) ? odd[below(model, G_N_ELEMENTS(odd))] : below(model, 3000);
}

static double clamped(double score)
{
    return CLAMP(score, 0, PRIORITY_MAX_SCORE);
}

static bool is_live(const struct model *model, const struct modelled *one)
{
    return one->exists && (one->message.expires_ms == 0 || one->message.expires_ms > model->now_ms);
}

static bool is_due(const struct model *model, const struct modelled *one)
{
    return one->message.state != PRIORITY_WAITING && one->message.until_ms <= model->now_ms;
}

static void expect_same(const struct priority_message *actual,
                        const struct priority_message *wanted)
{
    EXPECT(slice_equal(actual->id, wanted->id));
    EXPECT(slice_equal(actual->breakpoint, wanted->breakpoint));
    EXPECT_EQUAL(actual->state, wanted->state);
    EXPECT(actual->rank == wanted->rank && actual->score == wanted->score);
    EXPECT_EQUAL(actual->until_ms, wanted->until_ms);
    EXPECT_EQUAL(actual->expires_ms, wanted->expires_ms);
    assert_memory_equal(&actual->diagnostics, &wanted->diagnostics, sizeof actual->diagnostics);
    EXPECT_EQUAL(actual->content.size, wanted->content.size);
    EXPECT_EQUAL(actual->content.offset, wanted->content.offset);
}

/* The set may do these when it likes, so the model follows its signals and checks that each is
 * allowed. That none is left undone shows after tending. */

static uint64_t size_of(const struct model *model, uint32_t queue)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < model->id_count; i++)
        size += model->messages[queue][i].exists;
    return size;
}

static uint64_t life_of(const struct modelled *one)
{
    return one->message.expires_ms != 0 ? one->message.expires_ms : UINT32_MAX + one->birth;
}

static void follow_signal(struct model *model, const char *signal, uint32_t queue,
                          struct modelled *one)
{
    EXPECT(one->exists);
    EXPECT_EQUAL(is_live(model, one), !g_str_has_prefix(signal, "expiry"));
    if (g_str_has_prefix(signal, "eviction")) {
        EXPECT(model->limits[queue] > 0 && size_of(model, queue) > model->limits[queue]);
        for (uint32_t i = 0; i < model->id_count; i++) {
            const struct modelled *other = &model->messages[queue][i];
            EXPECT(!other->exists || life_of(other) >= life_of(one));
        }
    }
    if (signal[0] == 'e') {
        one->exists = false;
        return;
    }
    EXPECT(is_due(model, one));
    bool was_pulled = one->message.state == PRIORITY_PULLED;
    EXPECT(g_str_has_prefix(signal, was_pulled ? "timeout" : one->was_acked ? "ack" : "nack"));
    one->message.rank = was_pulled ? 0 : one->message.rank;
    one->message.state = PRIORITY_WAITING;
    one->message.until_ms = 0;
}

static void follow_signals(struct model *model)
{
    struct buffer *signals = &model->fixture->signals;
    buffer_append_byte(signals, '\0');
    for (const char *signal = signals->data; *signal != '\0'; signal = strchr(signal, ';') + 1) {
        const char *name = strchr(signal, ' ') + 1;
        const char *slash = strchr(name, '/');
        uint32_t queue = 0;
        while (queue < QUEUES - 1 &&
               !slice_equal(name_of(queue), slice_of(name, (size_t)(slash - name))))
            queue++;
        follow_signal(model, signal, queue, &model->messages[queue][strtoul(slash + 1, NULL, 10)]);
    }
    signals->size = 0;
}

/* The calls. */

static void try_add(struct model *model, uint32_t queue, uint32_t number)
{
    struct priority_addition addition = {.id = slice_of_string(model->ids[number])};
    addition.score = any_score(model);
    addition.rescores = below(model, 3) == 0;
    addition.has_ttl = below(model, 3) == 0;
    addition.ttl_ms = below(model, 4) * UINT64_C(400);
    if (below(model, 2)) {
        model->next_offset += 1 + below(model, 3);
        addition.content = (struct content_place){model->next_offset, 1 + below(model, 50)};
    }
    enum priority_outcome outcome =
        priority_add(model->fixture->set, name_of(queue), &addition, model->now_ms);
    follow_signals(model);

    struct modelled *one = &model->messages[queue][number];
    bool is_new = !one->exists;
    EXPECT(is_new || (is_live(model, one) && !is_due(model, one)));
    if (is_new)
        *one = (struct modelled){true, false, model->births++, model->now_ms, {.id = addition.id}};
    struct priority_message old = one->message;
    struct priority_message *new = &one->message;
    if (is_new || (addition.rescores && new->state == PRIORITY_WAITING))
        new->rank = new->score =
            addition.score != 0 ? clamped(addition.score) : (double)model->now_ms;
    new->expires_ms = addition.has_ttl ? model->now_ms + addition.ttl_ms : 0;
    if (addition.content.size > 0)
        new->content = addition.content;
    bool differs = addition.content.size > 0 || old.expires_ms != new->expires_ms ||
                   old.rank != new->rank || old.score != new->score;
    EXPECT_EQUAL(outcome, is_new    ? PRIORITY_CREATED
                          : differs ? PRIORITY_UPDATED
                                    : PRIORITY_UNCHANGED);
}

/* The best that waits in the range, or NULL. */
static struct modelled *best_of(struct model *model, uint32_t queue, struct score_range range)
{
    struct modelled *best = NULL;
    for (uint32_t i = 0; i < model->id_count; i++) {
        struct modelled *one = &model->messages[queue][i];
        double rank = one->message.rank;
        if (is_live(model, one) && one->message.state == PRIORITY_WAITING &&
            rank >= clamped(range.min) && (range.max == 0 || rank <= clamped(range.max)) &&
            (best == NULL || rank < best->message.rank))
            best = one;
    }
    return best;
}

static void try_pull(struct model *model, uint32_t queue)
{
    struct priority_selection selection = {.max = 1 + below(model, 50)};
    selection.max_bytes = below(model, 2000);
    selection.range.min = below(model, 2) ? any_score(model) : 0;
    selection.range.max = below(model, 2) ? any_score(model) : 0;
    uint64_t lease_ms = below(model, 5) * UINT64_C(100);
    GArray *pulled = g_array_set_size(model->fixture->messages, 0);
    EXPECT(priority_pull(model->fixture->set, name_of(queue), &selection, lease_ms, model->now_ms,
                         pulled));
    follow_signals(model);
    for (uint32_t i = 0; i < model->id_count; i++)
        EXPECT(!model->messages[queue][i].exists || !is_due(model, &model->messages[queue][i]));

    uint32_t count = 0;
    uint64_t bytes = 0;
    for (struct modelled *best;
         count < selection.max && (best = best_of(model, queue, selection.range)) != NULL;
         count++) {
        struct priority_message *message = &best->message;
        bytes += message->id.size + message->breakpoint.size + message->content.size;
        if (count > 0 && bytes > selection.max_bytes)
            break;
        message->state = PRIORITY_PULLED;
        message->until_ms = model->now_ms + lease_ms;
        EXPECT(count < pulled->len);
        expect_same(&g_array_index(pulled, struct priority_message, count), message);
    }
    EXPECT_EQUAL(pulled->len, count);
}

static void model_settle(struct model *model, struct modelled *one,
                         const struct priority_settlement *settlement)
{
    struct priority_message *message = &one->message;
    struct priority_diagnostics *counts = &message->diagnostics;
    uint64_t lock_ms = settlement->lock_ms;
    double unscored = 0;
    one->was_acked = settlement->is_ack;
    if (settlement->is_ack) {
        *counts = (struct priority_diagnostics){counts->acks + 1, counts->nacks,
                                                counts->consecutive_acks + 1, 0};
        message->breakpoint = settlement->breakpoint;
        one->used_ms = model->now_ms;
        unscored =
            (double)model->now_ms + (lock_ms > 0 ? (double)lock_ms : -settlement->score_subtract);
    } else {
        *counts = (struct priority_diagnostics){counts->acks, counts->nacks + 1, 0,
                                                counts->consecutive_nacks + 1};
    }
    message->rank = message->score = clamped(settlement->score != 0 ? settlement->score : unscored);
    message->state = lock_ms > 0 ? PRIORITY_LOCKED : PRIORITY_WAITING;
    message->until_ms = lock_ms > 0 ? model->now_ms + lock_ms : 0;
}

static void try_settle(struct model *model, uint32_t queue, uint32_t number)
{
    struct modelled *all = model->messages[queue];
    while (number + 1 < model->id_count && all[number].message.state != PRIORITY_PULLED &&
           below(model, 50) > 0)
        number++;
    struct modelled *one = &all[number];
    struct priority_settlement settlement = {.id = slice_of_string(model->ids[number])};
    settlement.is_ack = below(model, 3) > 0;
    settlement.removes = below(model, 20) == 0;
    settlement.score = any_score(model);
    settlement.score_subtract = any_score(model);
    settlement.lock_ms = below(model, 2) ? below(model, 300) : 0;
    settlement.breakpoint.data = &letters[below(model, 4)];
    settlement.breakpoint.size = below(model, 4) * (size_t)9;
    priority_prefetch_all(model->fixture->set, name_of(queue),
                          &(struct priority_hint){settlement.id, settlement.score}, 1);

    bool is_held = one->message.state == PRIORITY_PULLED && !is_due(model, one);
    bool works = is_live(model, one) && (settlement.removes || is_held);
    EXPECT_EQUAL(priority_settle(model->fixture->set, name_of(queue), &settlement, model->now_ms),
                 works);
    if (works && settlement.removes)
        one->exists = false;
    else if (works)
        model_settle(model, one, &settlement);
}

static void try_give_back(struct model *model, uint32_t queue, uint32_t number)
{
    struct priority_message *message = &model->messages[queue][number].message;
    uint64_t until_ms = message->until_ms + below(model, 2);
    priority_give_back(model->fixture->set, name_of(queue), slice_of_string(model->ids[number]),
                       until_ms);
    if (message->state == PRIORITY_PULLED && message->until_ms == until_ms) {
        message->state = PRIORITY_WAITING;
        message->until_ms = 0;
    }
}

static void try_drop(struct model *model, uint32_t queue)
{
    bool drops_all = below(model, 4) == 0;
    if (drops_all)
        priority_drop_all(model->fixture->set);
    else
        priority_drop_queue(model->fixture->set, name_of(queue));
    for (uint32_t i = 0; i < QUEUES; i++) {
        if (drops_all || i == queue) {
            memset(model->messages[i], 0, sizeof model->messages[i]);
            model->limits[i] = 0;
        }
    }
}

static void try_restate(struct model *model)
{
    if (!model->is_restating || below(model, 100) == 0) {
        model->restating_from = run_count(model->fixture);
        priority_begin_restating(model->fixture->set);
    }
    model->is_restating =
        !priority_restate(model->fixture->set, 1 + below(model, model->id_count / 4));
    if (!model->is_restating) {
        model->restated_from = model->restating_from;
        model->restatements++;
    }
}

static void take_step(struct model *model)
{
    uint32_t queue = below(model, QUEUES);
    uint32_t number = below(model, model->id_count);
    uint32_t choice = below(model, 1000);
    if (choice < 450) {
        try_add(model, queue, number);
    } else if (choice < 500) {
        try_pull(model, queue);
    } else if (choice < 800) {
        try_settle(model, queue, number);
    } else if (choice < 850) {
        try_give_back(model, queue, number);
    } else if (choice < 920) {
        model->now_ms += below(model, 20);
    } else if (choice < 960) {
        priority_tend(model->fixture->set, model->now_ms, below(model, 20));
        follow_signals(model);
    } else if (choice < 990) {
        try_restate(model);
    } else if (choice < 994) {
        model->limits[queue] = below(model, 2) ? below(model, model->id_count / 2) : 0;
        priority_set_limit(model->fixture->set, name_of(queue), model->limits[queue]);
    } else if (choice == 999 && below(model, model->id_count) < 150) {
        try_drop(model, queue);
    } else {
        priority_flush(model->fixture->set);
    }
}

/* The whole state. */

static void expect_order(struct model *model, const struct fixture *fixture, uint32_t queue,
                         uint64_t waiting)
{
    struct priority_selection all = {.max = UINT32_MAX, .max_bytes = UINT64_MAX};
    GArray *peeked = g_array_set_size(fixture->messages, 0);
    priority_peek(fixture->set, name_of(queue), &all, 0, peeked);
    EXPECT_EQUAL(peeked->len, waiting);
    for (uint32_t i = 1; i < peeked->len; i++) {
        const struct priority_message *one = &g_array_index(peeked, struct priority_message, i);
        EXPECT(one[-1].rank < one->rank ||
               (one[-1].rank == one->rank && memcmp(one[-1].id.data, one->id.data, 4) < 0));
    }
    EXPECT_EQUAL(priority_has_waiting(fixture->set, name_of(queue), all.range), waiting > 0);
    bool exists = size_of(model, queue) > 0 || model->limits[queue] > 0;
    EXPECT_EQUAL(slice_equal(priority_queue_from(fixture->set, name_of(queue)), name_of(queue)),
                 exists);
}

static void expect_queue(struct model *model, const struct fixture *fixture, uint32_t queue)
{
    uint64_t counts[PRIORITY_LOCKED + 1] = {0};
    for (uint32_t i = 0; i < model->id_count; i++) {
        const struct modelled *one = &model->messages[queue][i];
        struct priority_message found;
        EXPECT_EQUAL(
            priority_find(fixture->set, name_of(queue), slice_of_string(model->ids[i]), 0, &found),
            one->exists);
        if (one->exists)
            expect_same(&found, &one->message);
        counts[one->message.state] += one->exists;
    }
    struct priority_counts actual = priority_count(fixture->set, name_of(queue));
    struct priority_counts wanted = {counts[0], counts[1], counts[2], model->limits[queue]};
    assert_memory_equal(&actual, &wanted, sizeof actual);
    expect_order(model, fixture, queue, wanted.waiting);
}

static void add_use(void *sum, struct slice queue, uint64_t used_ms)
{
    *(uint64_t *)sum += used_ms * queue.size;
}

static void expect_state(struct model *model, const struct fixture *fixture)
{
    uint64_t total = 0;
    uint64_t uses = 0;
    for (uint32_t queue = 0; queue < QUEUES; queue++) {
        expect_queue(model, fixture, queue);
        total += size_of(model, queue);
        for (uint32_t i = 0; i < model->id_count; i++) {
            const struct modelled *one = &model->messages[queue][i];
            add_use(&uses, name_of(queue), one->exists ? one->used_ms : 0);
        }
    }
    EXPECT_EQUAL(priority_total(fixture->set), total);
    EXPECT_EQUAL(priority_restated_bytes(fixture->set),
                 priority_restated_bytes(model->fixture->set));

    uint64_t surveyed = 0;
    for (uint64_t place = 0; !priority_survey(fixture->set, &place, 7, add_use, &surveyed);)
        continue;
    EXPECT_EQUAL(surveyed, uses);
}

/* Nothing is left to do, and the contents are just those of the messages. */
static void expect_tended(struct model *model, const struct fixture *fixture)
{
    bool has_content[MAX_OFFSETS] = {0};
    uint64_t due_ms = NEVER;
    for (uint32_t queue = 0; queue < QUEUES; queue++) {
        EXPECT(model->limits[queue] == 0 || size_of(model, queue) <= model->limits[queue]);
        for (uint32_t i = 0; i < model->id_count; i++) {
            const struct priority_message *message = &model->messages[queue][i].message;
            if (!model->messages[queue][i].exists)
                continue;
            has_content[message->content.offset] = message->content.size > 0;
            due_ms = MIN(due_ms, message->expires_ms != 0 ? message->expires_ms : NEVER);
            due_ms = MIN(due_ms, message->until_ms != 0 ? message->until_ms : NEVER);
        }
    }
    EXPECT(due_ms > model->now_ms);
    EXPECT_EQUAL(priority_next_due_ms(fixture->set), due_ms);

    uint64_t from = below(model, (uint32_t)model->next_offset / 2 + 1);
    uint64_t to = from + below(model, (uint32_t)model->next_offset + 1);
    g_autoptr(GArray) listed = priority_list_contents(fixture->set, from, to);
    uint32_t count = 0;
    for (uint64_t offset = from; offset < to; offset++) {
        if (has_content[offset])
            EXPECT(count < listed->len && g_array_index(listed, uint64_t, count++) == offset);
    }
    EXPECT_EQUAL(listed->len, count);
    EXPECT_EQUAL(priority_count_contents(fixture->set, from, to), count);
}

static void check_with_replays(struct model *model)
{
    expect_state(model, model->fixture);
    priority_tend(model->fixture->set, model->now_ms, UINT32_MAX);
    follow_signals(model);
    expect_tended(model, model->fixture);

    size_t starts[] = {0, model->restated_from, below(model, (uint32_t)model->restated_from + 1)};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        FIXTURE(copy);
        replay(copy, model->fixture, starts[i], run_count(model->fixture));
        expect_state(model, copy);
        priority_tend(copy->set, model->now_ms, UINT32_MAX);
        EXPECT_EQUAL(run_count(copy), 0);
        expect_tended(model, copy);

        /* Now and then, go on as after a restart. */
        if (i == 1 && below(model, 2)) {
            g_ptr_array_extend(copy->runs, model->fixture->runs,
                               (GCopyFunc)(void (*)(void))g_bytes_ref, NULL);
            fixture_destroy(model->fixture);
            model->fixture = g_steal_pointer(&copy);
            model->is_restating = false;
        }
    }
}

static void run_model(uint32_t seed, uint32_t id_count, uint32_t steps)
{
    g_autofree struct model *model = g_new0(struct model, 1);
    model->fixture = fixture_create();
    model->random = g_rand_new_with_seed(seed);
    model->id_count = id_count;
    model->now_ms = 1000;
    for (uint32_t i = 0; i < id_count; i++)
        g_snprintf(model->ids[i], sizeof model->ids[i], "%04u%.*s", i, (int)(i % 25), letters);

    for (uint32_t step = 1; step <= steps; step++) {
        take_step(model);
        if (step % (steps / 6) == 0)
            check_with_replays(model);
    }
    EXPECT(model->restatements > 0);
    g_rand_free(model->random);
    fixture_destroy(model->fixture);
}

TEST(small_priority_queues_and_their_replays_agree_with_a_model)
{
    for (uint32_t seed = 1; seed <= 12; seed++)
        run_model(seed, 4 + seed, 3000);
}

TEST(large_priority_queues_and_their_replays_agree_with_a_model)
{
    for (uint32_t seed = 1; seed <= 2; seed++)
        run_model(seed, MAX_IDS, 12000);
}
