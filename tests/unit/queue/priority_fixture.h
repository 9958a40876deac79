/* priority_fixture.h: a priority set whose owner keeps every run and notes every signal. */
#pragma once

#include "base/buffer.h"
#include "queue/priority.h"
#include "unit/test.h"

struct fixture {
    struct priority_set *set;
    GPtrArray *runs;       /* of GBytes */
    struct buffer signals; /* such as "timeout q/a;" */
    GArray *messages;      /* from the last pull or peek */
    struct buffer text;
};

static const char *const signal_names[] = {"timeout", "ack-unlock", "nack-unlock", "expiry",
                                           "eviction"};

static inline void fixture_keep(void *context, struct slice changes)
{
    struct fixture *fixture = context;
    g_ptr_array_add(fixture->runs, g_bytes_new(changes.data, changes.size));
}

static inline void fixture_signal(void *context, enum priority_signal signal, struct slice queue,
                                  struct slice id)
{
    struct fixture *fixture = context;
    buffer_printf(&fixture->signals, "%s %.*s/%.*s;", signal_names[signal], SLICE_FORMAT(queue),
                  SLICE_FORMAT(id));
}

static inline struct fixture *fixture_create(void)
{
    static uint64_t salt;
    struct fixture *fixture = g_new0(struct fixture, 1);
    fixture->set = priority_set_create(
        ++salt, &(struct priority_owner){fixture, fixture_keep, fixture_signal});
    fixture->runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    fixture->messages = g_array_new(false, false, sizeof(struct priority_message));
    return fixture;
}

static inline void fixture_destroy(struct fixture *fixture)
{
    priority_set_destroy(fixture->set);
    g_ptr_array_unref(fixture->runs);
    g_array_unref(fixture->messages);
    buffer_free(&fixture->signals);
    buffer_free(&fixture->text);
    g_free(fixture);
}

typedef struct fixture fixture_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fixture_t, fixture_destroy)

#define FIXTURE(name) g_autoptr(fixture_t)(name) = fixture_create()

/* Flushes first, so that the next change begins a run. */
static inline size_t run_count(struct fixture *fixture)
{
    priority_flush(fixture->set);
    return fixture->runs->len;
}

static inline struct slice run_at(const struct fixture *fixture, size_t number)
{
    GBytes *run = fixture->runs->pdata[number];
    return slice_of(g_bytes_get_data(run, NULL), g_bytes_get_size(run));
}

/* Applies the runs of `source` from `from` up to, and not including, `to`. */
static inline void replay(struct fixture *into, const struct fixture *source, size_t from,
                          size_t to)
{
    struct error error;
    for (size_t i = from; i < to; i++)
        EXPECT(priority_apply(into->set, run_at(source, i), &error));
    EXPECT_EQUAL(run_count(into) + into->signals.size, 0);
}

/* The calls below are on the queue "q". */
#define Q SLICE("q")

#define ADD(fixture, name, now_ms, ...)                                                            \
    priority_add((fixture)->set, Q,                                                                \
                 &(struct priority_addition){.id = slice_of_string(name), __VA_ARGS__}, now_ms)

#define SETTLE(fixture, name, now_ms, ...)                                                         \
    priority_settle((fixture)->set, Q,                                                             \
                    &(struct priority_settlement){.id = slice_of_string(name), __VA_ARGS__},       \
                    now_ms)

enum {
    LEASE_MS = 100,
};

/* Those of `messages`, with spaces between. */
static inline struct slice ids_of(struct fixture *fixture)
{
    fixture->text.size = 0;
    for (size_t i = 0; i < fixture->messages->len; i++) {
        struct slice id = g_array_index(fixture->messages, struct priority_message, i).id;
        buffer_printf(&fixture->text, "%s%.*s", i > 0 ? " " : "", SLICE_FORMAT(id));
    }
    return buffer_slice(&fixture->text);
}

static inline struct slice pull(struct fixture *fixture, uint32_t max, uint64_t now_ms)
{
    struct priority_selection selection = {.max = max, .max_bytes = UINT64_MAX};
    g_array_set_size(fixture->messages, 0);
    EXPECT(priority_pull(fixture->set, Q, &selection, LEASE_MS, now_ms, fixture->messages));
    return ids_of(fixture);
}

static inline struct slice peek(struct fixture *fixture, double min, double max, uint64_t now_ms)
{
    struct priority_selection selection = {{min, max}, UINT32_MAX, UINT64_MAX};
    g_array_set_size(fixture->messages, 0);
    priority_peek(fixture->set, Q, &selection, now_ms, fixture->messages);
    return ids_of(fixture);
}

/* It must exist, expired or not. */
static inline struct priority_message message_of(const struct fixture *fixture, const char *id)
{
    struct priority_message message;
    EXPECT(priority_find(fixture->set, Q, slice_of_string(id), 0, &message));
    return message;
}

/* Ids are the numbers from 0, in six digits. Valid until the next call. */
static inline const char *numbered(uint32_t number)
{
    static char id[16];
    g_snprintf(id, sizeof id, "%06u", number);
    return id;
}
