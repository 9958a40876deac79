#include "remote/condition.h"

/* clang-format off */
static const struct {
    const char *name;
    enum error_code code;
    const char *advice;
} conditions[CONDITION_COUNT] = {
    [CONDITION_REMOTE_MISSING] = {"remote_missing", ERROR_PRECONDITION,
        "the remote has been deleted: create one of the same name"},
    [CONDITION_CREDENTIAL_UNREADABLE] = {"credential_unreadable", ERROR_PRECONDITION,
        "a node cannot decrypt the password: give it the secret that sealed it, or set it again"},
    [CONDITION_NODE_INSECURE] = {"node_insecure", ERROR_PRECONDITION,
        "a node runs with security off: start it without --dev"},
    [CONDITION_DESTINATION_REFUSED] = {"destination_refused", ERROR_CONFLICT,
        "a node may not connect there: check the URL, DNS, and the settings remotes.allowed_ports, "
        "remotes.allowed_hosts and remotes.allow_addresses"},
    [CONDITION_TARGET_HAS_REMOTE_CHILDREN] = {"target_has_remote_children", ERROR_CONFLICT,
        "the topic there has a remote child, which could make a loop: detach that one"},
    [CONDITION_TARGET_REPLACED] = {"target_replaced", ERROR_CONFLICT,
        "the topic there was deleted and made again: resume with accept_target to copy to the new one"},
    [CONDITION_AUTH_FAILED] = {"auth_failed", ERROR_CONFLICT,
        "the remote refuses the username or the password: set them again"},
    [CONDITION_FORBIDDEN] = {"forbidden", ERROR_CONFLICT,
        "the user there may not produce to the topic: grant that"},
    [CONDITION_TARGET_MISSING] = {"target_missing", ERROR_CONFLICT,
        "the remote has no such topic: create it there"},
    [CONDITION_NO_BATCH_PRODUCE] = {"no_batch_produce", ERROR_CONFLICT,
        "the remote has no route for batches: upgrade it, or check the URL's path"},
    [CONDITION_REDIRECT_REFUSED] = {"redirect_refused", ERROR_REMOTE_FAILED,
        "the URL redirects, which Dray never follows: give the final one"},
    [CONDITION_TLS_FAILED] = {"tls_failed", ERROR_CONFLICT,
        "the TLS handshake failed: check the certificate there, its names, and ca_pem"},
    [CONDITION_REJECTED_RECORD] = {"rejected_record", ERROR_CONFLICT,
        "the remote refuses the record in blocked_at: make it acceptable there, or skip it"},
    [CONDITION_RECORD_TOO_LARGE] = {"record_too_large", ERROR_CONFLICT,
        "the record in blocked_at is too large for the remote: raise the limit there, or skip it"},
    [CONDITION_UNAVAILABLE] = {"unavailable", ERROR_UNAVAILABLE,
        "the remote cannot be reached, or cannot serve now: try again"},
    [CONDITION_THROTTLED] = {"throttled", ERROR_TOO_MANY_REQUESTS,
        "the remote asks for fewer requests: try again"},
    [CONDITION_UNKNOWN] = {"unknown", ERROR_PRECONDITION,
        "a node did not report: try again"},
    [CONDITION_PAUSED] = {"paused", ERROR_CONFLICT,
        "nothing is sent until it is resumed"},
    [CONDITION_RUNNING] = {"running", ERROR_NONE,
        "all is well"},
    [CONDITION_EDGE] = {"edge", ERROR_REMOTE_FAILED,
        "a proxy or another kind of server answered: check the URL, and what stands before the remote"},
    [CONDITION_TARGET_SECURITY_OFF] = {"target_security_off", ERROR_CONFLICT,
        "the remote asks for no login: turn its security on"},
    [CONDITION_TARGET_IS_DELAY_CHILD] = {"target_is_delay_child", ERROR_CONFLICT,
        "the topic there is a delay child, which takes no produce: name another"},
    [CONDITION_TARGET_IS_STUB] = {"target_is_stub", ERROR_CONFLICT,
        "the topic there is itself a remote child: name another"},
    [CONDITION_TARGET_IS_SOURCE] = {"target_is_source", ERROR_CONFLICT,
        "the topic there is the parent itself: check the URL, or name another remote_topic"},
    [CONDITION_SCHEMA_MISMATCH] = {"schema_mismatch", ERROR_CONFLICT,
        "the two topics have different schemas: give them the same"},
    [CONDITION_ADMIN_CREDENTIAL] = {"admin_credential", ERROR_CONFLICT,
        "the user there is an admin: use one that may only produce to the topic"},
    [CONDITION_TARGET_DISAGREEMENT] = {"target_disagreement", ERROR_PRECONDITION,
        "the nodes reach different topics through that URL: check their DNS"},
    [CONDITION_UNREACHABLE] = {"unreachable", ERROR_PRECONDITION,
        "a node did not answer: bring it back, or remove it from the cluster"},
    [CONDITION_OLD_RELEASE] = {"old_release", ERROR_PRECONDITION,
        "a node runs a release of Dray that is too old for remotes: upgrade every member first"},
};
/* clang-format on */

const char *condition_name(enum condition condition)
{
    return conditions[condition].name;
}

enum condition condition_named(const char *name)
{
    for (enum condition each = 0; name != NULL && each < CONDITION_COUNT; each++) {
        if (strcmp(name, conditions[each].name) == 0)
            return each;
    }
    return CONDITION_UNKNOWN;
}

const char *condition_advice(enum condition condition)
{
    return conditions[condition].advice;
}

bool condition_explain(enum condition condition, struct error *error)
{
    return error_set(error, conditions[condition].code, "%s: %s", conditions[condition].name,
                     conditions[condition].advice);
}
