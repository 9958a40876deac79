/* error.h: the one error type. Layers add context on the way up; whoever handles an error logs it.
 * Each front door maps the code to its own status in one place. */
#pragma once

#include "base/slice.h"

#include <stdbool.h>

enum error_code {
    ERROR_NONE,

    /* The request is wrong. */
    ERROR_INVALID,
    ERROR_INVALID_JSON,
    ERROR_TOO_LARGE,
    ERROR_UNSUPPORTED_MEDIA,
    ERROR_UNAUTHENTICATED,
    ERROR_FORBIDDEN,
    ERROR_TIMEOUT,

    /* The request does not fit the present state. */
    ERROR_NOT_FOUND,
    ERROR_TOPIC_NOT_FOUND,
    ERROR_TOPIC_EXISTS,
    ERROR_TOPIC_NAME_COLLISION,
    ERROR_CONSUMER_NOT_FOUND,
    ERROR_CONSUMER_EXISTS,
    ERROR_USER_NOT_FOUND,
    ERROR_USER_EXISTS,
    ERROR_CONFLICT,     /* a rule about topics' links, order, dead letters or schemas forbids it */
    ERROR_PRECONDITION, /* the nodes are not all as the request needs them */
    ERROR_LEASE_GONE,
    ERROR_OFFSET_GONE,

    /* Nothing happened, and a later try may work. */
    ERROR_TOO_MANY_REQUESTS,
    ERROR_BUSY,
    ERROR_UNAVAILABLE,
    ERROR_DISK_FULL,
    ERROR_TOPIC_FULL,
    ERROR_OWNER_DOWN,    /* the node that holds the partition cannot be reached */
    ERROR_REMOTE_FAILED, /* something other than the remote cluster has answered */
    ERROR_MOVED,         /* the partition is changing its owner */
    ERROR_DRAINING,      /* this node is being decommissioned */

    /* The request may or may not have taken effect. */
    ERROR_OUTCOME_UNKNOWN,
    ERROR_UNANSWERED, /* by another node */
    ERROR_CANCELLED,
    ERROR_IO,

    /* Stored data cannot be used. */
    ERROR_CORRUPT,
    ERROR_NEWER_FORMAT,
};

struct error {
    enum error_code code; /* for programs */
    char message[2048];   /* for people; may be cut short, and may quote any bytes of a request */
};

/* Fills `error` and returns false, so that a failing function can `return error_set(...)`. */
bool error_set(struct error *error, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Like error_set, with the code that fits the errno value `number`, and its text at the end. */
bool error_set_errno(struct error *error, int number, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "<context>: " before the message, and returns false. */
bool error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The stable snake_case name that clients see. */
const char *error_code_name(enum error_code code);

/* The reverse. False for a name that this release does not know. */
bool error_code_named(struct slice name, enum error_code *code);
