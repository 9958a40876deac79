/* client.h: commands as a client sends them to one host. The tracker checks every one. */
#pragma once

#include "fleet.h"

struct errand {
    struct command command;
    struct exchange exchange;
    struct host *host;
    struct link link;
    bool is_done;
    bool is_cancelled;

    /* If this is set, it runs with the answer and the errand is then freed. Otherwise the errand
     * lasts until client_free_kept. */
    void (*answered)(struct errand *errand);
    void *context;
};

/* What a client keeps open on one host, as it would for an event stream. It ends with the process.
 */
struct stream {
    struct tracked_topic *topic;
    uint32_t max_leases;
    struct lease_window *window;
    GPtrArray *tickets; /* that came through the window */
    bool is_polling;

    GArray *offsets; /* of its tail */
    GArray *offsets_before;
    bool is_tailing;
};

/* Each of these submits a command to a host that is running, and returns without running a turn.
 * `topic` is not copied, and arrays of messages and settlements are. */
struct errand *client_send(struct host *host, const char *topic, struct command command);
struct errand *client_administer(struct host *host, const char *topic,
                                 struct catalog_change change);

/* `items` has one for each ticket, and needs no receipts. All are of one topic. */
struct errand *client_settle(struct host *host, struct ticket *const *tickets,
                             const struct settlement *items, size_t count);

/* The host has none yet. It reads the topic's last consumer. */
void client_open_stream(struct host *host, struct tracked_topic *topic, uint32_t max_leases);

/* These two need a stream that is not doing the same already. */
struct errand *client_poll_stream(struct host *host, struct consume consume);
struct errand *client_tail_stream(struct host *host, uint32_t max, uint64_t wait_ms);

/* Accepts there being none. It must be idle. */
void client_close_stream(struct host *host);

/* Accepts one that is cancelled already. */
void client_cancel(struct errand *errand);

/* Runs turns until it is done, and returns it. The second fails the run if it has an error. */
struct errand *client_await(struct errand *errand);
struct errand *client_expect(struct errand *errand);

void client_free_kept(struct fleet *fleet);

#define FOR_EACH_ERRAND(item, host) LIST_FOR_EACH_OF (struct errand, link, item, &(host)->errands)
