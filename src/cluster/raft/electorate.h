/* electorate.h: the next step by which libraft's configuration follows the catalog's members. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum seat_role {
    SEAT_NONE,    /* libraft does not know it */
    SEAT_SPARE,   /* as it is added; it is sent nothing */
    SEAT_STANDBY, /* it is sent the log */
    SEAT_VOTER,
};

/* One for each node that the catalog or libraft knows, as the leader sees it. */
struct seat {
    uint64_t id;
    enum seat_role role;
    bool is_leader;
    bool is_member;
    bool is_draining;
    bool holds_partitions; /* or is at either end of a move */
    bool is_live;          /* it answered just now */
    bool is_dead;          /* it has long been silent */
    bool has_whole_log;
};

enum seat_action {
    SEAT_KEEP,
    SEAT_ADD,
    SEAT_MAKE_STANDBY,
    SEAT_MAKE_VOTER,
    SEAT_REMOVE,
    SEAT_MAKE_LEADER,
};

struct seat_change {
    enum seat_action action;
    uint64_t id;
};

/* No step leaves the voters without a live majority. A leader that `is_retiring` is about to stop,
 * and does nothing but hand over. */
struct seat_change electorate_plan(const struct seat *seats, size_t count, bool is_retiring);
