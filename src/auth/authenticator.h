/* authenticator.h: turns credentials into a caller, for every protocol. It also hashes new
 * passwords, so that all of a node's slow hashing shares one bound.
 * Calls and callbacks run on the loop thread, and no callback runs inside a call. */
#pragma once

#include "base/list.h"
#include "base/runtime.h"
#include "catalog/catalog.h"

struct authenticator;

struct credentials {
    const char *address; /* the client's */
    struct slice name;
    struct slice password;
};

/* A wait for a hash. Set `done` and zero the rest; it may be used again once it is over. */
struct auth_request {
    /* `error` is NULL on success, and is otherwise lent for the call. */
    void (*done)(struct auth_request *request, const struct error *error);

    /* Results. */
    struct caller caller; /* of a login */
    char *hash;           /* of a new password; the requester frees it with g_free */

    struct attempt *attempt;
    struct link link;
};

enum auth_outcome {
    AUTH_ACCEPTED,
    AUTH_REFUSED, /* `error` is filled */
    AUTH_PENDING, /* `done` runs once, unless the request is cancelled */
};

struct auth_statistics {
    uint64_t failed_total;
    uint64_t throttled_total;
};

/* `runtime` and `catalog` must outlive the result. */
struct authenticator *authenticator_create(struct runtime *runtime, const struct catalog *catalog);

/* No request may be pending, and the runtime must have no job left. */
void authenticator_destroy(struct authenticator *authenticator);

/* Accepts at once a password that it has found right from that address. Fails, now or later, with
 * ERROR_UNAUTHENTICATED, which is the same for an unknown user as for a wrong password, or with
 * ERROR_TOO_MANY_REQUESTS. It copies what it needs, and wipes its copy. */
enum auth_outcome authenticator_log_in(struct authenticator *authenticator,
                                       const struct credentials *credentials,
                                       struct auth_request *request, struct error *error);

/* For a name that something else has proved, such as a client certificate. */
bool authenticator_log_in_certified(struct authenticator *authenticator, const char *address,
                                    struct slice name, struct caller *caller, struct error *error);

/* Counts and logs a login whose credentials are missing or cannot be read. It fails with
 * ERROR_UNAUTHENTICATED and `reason`, which must quote nothing that the client sent. */
bool authenticator_refuse(struct authenticator *authenticator, const char *address,
                          const char *reason, struct error *error);

/* `password` must have passed password_check_form. On true, the request is pending. */
bool authenticator_hash(struct authenticator *authenticator, const char *address,
                        struct slice password, struct auth_request *request, struct error *error);

static inline bool auth_request_is_pending(const struct auth_request *request)
{
    return request->attempt != NULL;
}

/* Accepts a request that is not pending. */
void auth_request_cancel(struct auth_request *request);

struct auth_statistics authenticator_statistics(const struct authenticator *authenticator);
