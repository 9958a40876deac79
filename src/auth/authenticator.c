#include "auth/authenticator.h"

#include "auth/hash_queue.h"
#include "auth/login_cache.h"
#include "auth/password.h"
#include "auth/throttle.h"

#include <inttypes.h>
#include <openssl/crypto.h>

#define WRONG_CREDENTIALS "the user name or the password is wrong"
#define LOG_INTERVAL_MS SECOND_MS

struct authenticator {
    struct runtime *runtime;
    const struct catalog *catalog;
    struct digester *digester;
    struct login_cache cache;
    struct throttle throttle;
    struct hash_queue queue;
    struct list logins; /* the attempts that check a password, for equal ones to join */
    struct auth_statistics statistics;
    uint64_t next_log_ms;
};

/* One hash, and the requests that wait for it. */
struct attempt {
    struct authenticator *owner;
    struct hash_task task;
    struct list requests;
    char *address;

    /* For a login. */
    struct link in_logins;
    struct caller claimed; /* zeroed for an unknown user */
    struct digest credentials;
    struct throttle_ticket ticket;

    /* The task's own while it runs. */
    char password[USER_MAX_PASSWORD_BYTES];
    size_t password_size;
    char *hash; /* to check against, or else the result */
    bool matches;
    struct error error;
};

struct authenticator *authenticator_create(struct runtime *runtime, const struct catalog *catalog)
{
    struct authenticator *self = g_new0(struct authenticator, 1);
    self->runtime = runtime;
    self->catalog = catalog;
    self->digester = digester_create();
    login_cache_init(&self->cache);
    throttle_init(&self->throttle);
    hash_queue_init(&self->queue, runtime);
    list_init(&self->logins);
    return self;
}

void authenticator_destroy(struct authenticator *authenticator)
{
    ASSERT(authenticator->queue.running == NULL);
    digester_destroy(authenticator->digester);
    login_cache_clear(&authenticator->cache);
    throttle_clear(&authenticator->throttle);
    g_free(authenticator);
}

struct auth_statistics authenticator_statistics(const struct authenticator *authenticator)
{
    return authenticator->statistics;
}

/* Refusals */

/* A name that is no user's may be a password in the wrong field, so it is never logged. */
static void note_refusal(struct authenticator *self, const char *address, uint64_t user_id,
                         const struct error *error)
{
    struct auth_statistics *totals = &self->statistics;
    if (error->code == ERROR_UNAUTHENTICATED)
        totals->failed_total++;
    else
        totals->throttled_total++;

    uint64_t now_ms = runtime_steady_ms(self->runtime);
    if (now_ms < self->next_log_ms)
        return;
    self->next_log_ms = now_ms + LOG_INTERVAL_MS;
    const struct catalog_user *user = catalog_find_user_id(self->catalog, user_id);
    log_write(self->runtime->logger, LOG_WARN,
              "refused a login%s%s from %s (%" PRIu64 " so far): %s", user != NULL ? " as " : "",
              user != NULL ? user->name : "", address,
              totals->failed_total + totals->throttled_total, error->message);
}

bool authenticator_refuse(struct authenticator *authenticator, const char *address,
                          const char *reason, struct error *error)
{
    error_set(error, ERROR_UNAUTHENTICATED, "%s", reason);
    note_refusal(authenticator, address, 0, error);
    return false;
}

static bool refuse_for_load(struct error *error)
{
    return error_set(error, ERROR_TOO_MANY_REQUESTS,
                     "too many passwords are waiting to be checked: try again in a moment");
}

/* Attempts */

static void free_attempt(struct attempt *attempt)
{
    link_remove(&attempt->in_logins);
    OPENSSL_cleanse(attempt->password, sizeof attempt->password);
    g_free(attempt->address);
    g_free(attempt->hash);
    g_free(attempt);
}

/* A right password from a new address needs no second hash. It is looked up only now, when the try
 * can no longer be refunded, or else a prompt answer would tell a right guess for nothing. */
static void consult_cache(struct hash_task *task)
{
    struct attempt *attempt = CONTAINER_OF(task, struct attempt, task);
    attempt->matches =
        login_cache_has(&attempt->owner->cache, attempt->claimed, &attempt->credentials);
}

static void hash_password(struct hash_task *task)
{
    struct attempt *attempt = CONTAINER_OF(task, struct attempt, task);
    if (attempt->matches)
        return;
    struct slice password = slice_of(attempt->password, attempt->password_size);

    /* With nothing to check against, as for an unknown user, the cost is the same. */
    if (attempt->hash != NULL)
        attempt->matches = password_matches(password, attempt->hash);
    else
        attempt->hash = password_hash(password, &attempt->error);
}

static struct attempt *create_attempt(struct authenticator *self, const char *address,
                                      struct slice password,
                                      void (*done)(struct hash_task *task, bool has_run))
{
    struct attempt *attempt = g_new0(struct attempt, 1);
    ASSERT(password.size > 0 && password.size <= sizeof attempt->password);
    attempt->owner = self;
    attempt->task = (struct hash_task){
        .source = digest_of_pair(self->digester, slice_of_string(address), SLICE("")).words[0],
        .begin = consult_cache,
        .work = hash_password,
        .done = done,
    };
    list_init(&attempt->requests);
    attempt->address = g_strdup(address);
    memcpy(attempt->password, password.data, password.size);
    attempt->password_size = password.size;
    return attempt;
}

/* If the queue is full, frees the attempt. */
static bool start_attempt(struct attempt *attempt, struct error *error)
{
    if (hash_queue_add(&attempt->owner->queue, &attempt->task))
        return true;
    free_attempt(attempt);
    refuse_for_load(error);
    return false;
}

static void join(struct attempt *attempt, struct auth_request *request)
{
    request->attempt = attempt;
    list_append(&attempt->requests, &request->link);
}

/* NULL if none is left. */
static struct auth_request *take_request(struct attempt *attempt)
{
    struct link *link = list_pop(&attempt->requests);
    if (link == NULL)
        return NULL;
    struct auth_request *request = CONTAINER_OF(link, struct auth_request, link);
    request->attempt = NULL;
    return request;
}

static void refund(struct authenticator *self, struct throttle_ticket ticket)
{
    throttle_refund(&self->throttle, ticket, runtime_steady_ms(self->runtime));
}

void auth_request_cancel(struct auth_request *request)
{
    struct attempt *attempt = g_steal_pointer(&request->attempt);
    link_remove(&request->link);
    if (attempt == NULL || !list_is_empty(&attempt->requests) ||
        !hash_queue_withdraw(&attempt->task))
        return;
    if (link_is_listed(&attempt->in_logins))
        refund(attempt->owner, attempt->ticket);
    free_attempt(attempt);
}

/* Logins */

static struct caller caller_of(const struct catalog_user *user)
{
    return user != NULL ? (struct caller){user->id, user->password_revision} : (struct caller){0};
}

static bool is_same_caller(struct caller left, struct caller right)
{
    return left.user_id == right.user_id && left.credential_revision == right.credential_revision;
}

static bool judge(const struct attempt *attempt, bool has_run, struct error *error)
{
    if (!has_run)
        return refuse_for_load(error);

    /* The user may have gone, or got a new password, while the hash ran. */
    struct caller present =
        caller_of(catalog_find_user_id(attempt->owner->catalog, attempt->claimed.user_id));
    return (attempt->matches && is_same_caller(present, attempt->claimed)) ||
           error_set(error, ERROR_UNAUTHENTICATED, WRONG_CREDENTIALS);
}

static void finish_login(struct hash_task *task, bool has_run)
{
    struct attempt *attempt = CONTAINER_OF(task, struct attempt, task);
    struct authenticator *self = attempt->owner;
    link_remove(&attempt->in_logins);
    if (attempt->matches || !has_run)
        refund(self, attempt->ticket);

    bool is_accepted = judge(attempt, has_run, &attempt->error);
    if (is_accepted)
        login_cache_add(&self->cache, self->catalog, attempt->claimed, attempt->credentials,
                        attempt->address);
    for (struct auth_request *request; (request = take_request(attempt)) != NULL;) {
        if (is_accepted)
            request->caller = attempt->claimed;
        else
            note_refusal(self, attempt->address, attempt->claimed.user_id, &attempt->error);
        request->done(request, is_accepted ? NULL : &attempt->error);
    }
    free_attempt(attempt);
}

/* Joining is free, so it is only for the address that paid. */
static struct attempt *find_equal(const struct authenticator *self, struct caller claimed,
                                  const struct digest *credentials, const char *address)
{
    LIST_FOR_EACH_OF (struct attempt, in_logins, attempt, &self->logins) {
        if (is_same_caller(attempt->claimed, claimed) && strcmp(attempt->address, address) == 0 &&
            digest_equal(&attempt->credentials, credentials))
            return attempt;
    }
    return NULL;
}

static struct attempt *start_login(struct authenticator *self, const struct credentials *given,
                                   const struct catalog_user *user, struct digest digest,
                                   struct error *error)
{
    uint64_t guesser =
        digest_of_pair(self->digester, slice_of_string(given->address), given->name).words[0];
    struct throttle_ticket ticket;
    if (!throttle_take(&self->throttle, guesser, runtime_steady_ms(self->runtime), &ticket, error))
        return NULL;
    struct attempt *attempt = create_attempt(self, given->address, given->password, finish_login);
    attempt->hash = user != NULL ? g_strdup(user->password_hash) : NULL;
    attempt->claimed = caller_of(user);
    attempt->credentials = digest;
    attempt->ticket = ticket;
    list_append(&self->logins, &attempt->in_logins);
    if (start_attempt(attempt, error))
        return attempt;
    refund(self, ticket);
    return NULL;
}

enum auth_outcome authenticator_log_in(struct authenticator *authenticator,
                                       const struct credentials *credentials,
                                       struct auth_request *request, struct error *error)
{
    const struct catalog_user *user = catalog_find_user(authenticator->catalog, credentials->name);
    struct caller claimed = caller_of(user);
    struct digest digest =
        digest_of_pair(authenticator->digester, credentials->name, credentials->password);
    if (login_cache_admits(&authenticator->cache, claimed, &digest, credentials->address)) {
        request->caller = claimed;
        return AUTH_ACCEPTED;
    }

    struct attempt *attempt = find_equal(authenticator, claimed, &digest, credentials->address);
    if (!password_check_form(credentials->password, "password", error))
        error_set(error, ERROR_UNAUTHENTICATED, WRONG_CREDENTIALS);
    else if (attempt == NULL)
        attempt = start_login(authenticator, credentials, user, digest, error);
    if (attempt == NULL) {
        note_refusal(authenticator, credentials->address, claimed.user_id, error);
        return AUTH_REFUSED;
    }
    join(attempt, request);
    return AUTH_PENDING;
}

bool authenticator_log_in_certified(struct authenticator *authenticator, const char *address,
                                    struct slice name, struct caller *caller, struct error *error)
{
    const struct catalog_user *user = catalog_find_user(authenticator->catalog, name);
    if (user == NULL)
        return authenticator_refuse(authenticator, address,
                                    "the common name of the client certificate is no user's: "
                                    "create that user, or send a user name and a password",
                                    error);
    *caller = caller_of(user);
    return true;
}

/* New passwords */

static void finish_hash(struct hash_task *task, bool has_run)
{
    struct attempt *attempt = CONTAINER_OF(task, struct attempt, task);
    struct auth_request *request = take_request(attempt);
    if (!has_run)
        refuse_for_load(&attempt->error);
    if (request != NULL) {
        request->hash = g_steal_pointer(&attempt->hash);
        request->done(request, request->hash != NULL ? NULL : &attempt->error);
    }
    free_attempt(attempt);
}

bool authenticator_hash(struct authenticator *authenticator, const char *address,
                        struct slice password, struct auth_request *request, struct error *error)
{
    struct attempt *attempt = create_attempt(authenticator, address, password, finish_hash);
    if (!start_attempt(attempt, error))
        return false;
    join(attempt, request);
    return true;
}
