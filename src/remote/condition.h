/* condition.h: the states of links, and the classes of failed checks. These names and their advice
 * are all that anyone is ever told of what a target said. */
#pragma once

#include "base/error.h"

enum condition {
    /* A link's states, the worst first. */
    CONDITION_REMOTE_MISSING,
    CONDITION_CREDENTIAL_UNREADABLE,
    CONDITION_NODE_INSECURE,
    CONDITION_DESTINATION_REFUSED,
    CONDITION_TARGET_HAS_REMOTE_CHILDREN,
    CONDITION_TARGET_REPLACED,
    CONDITION_AUTH_FAILED,
    CONDITION_FORBIDDEN,
    CONDITION_TARGET_MISSING,
    CONDITION_NO_BATCH_PRODUCE,
    CONDITION_REDIRECT_REFUSED,
    CONDITION_TLS_FAILED,
    CONDITION_REJECTED_RECORD,
    CONDITION_RECORD_TOO_LARGE,
    CONDITION_UNAVAILABLE,
    CONDITION_THROTTLED,
    CONDITION_UNKNOWN,
    CONDITION_PAUSED,
    CONDITION_RUNNING, /* also a check that has passed, and no fault of any kind */

    /* Only checks find these. */
    CONDITION_EDGE,
    CONDITION_TARGET_SECURITY_OFF,
    CONDITION_TARGET_IS_DELAY_CHILD,
    CONDITION_TARGET_IS_STUB,
    CONDITION_TARGET_IS_SOURCE,
    CONDITION_SCHEMA_MISMATCH,
    CONDITION_ADMIN_CREDENTIAL,
    CONDITION_TARGET_DISAGREEMENT,
    CONDITION_UNREACHABLE,
    CONDITION_OLD_RELEASE,
    CONDITION_COUNT,
};

const char *condition_name(enum condition condition);

/* CONDITION_UNKNOWN for NULL, and for a name that this release lacks. */
enum condition condition_named(const char *name);

/* What has happened, and what to do about it. */
const char *condition_advice(enum condition condition);

/* The refusal of an attach or a resume. Returns false. */
bool condition_explain(enum condition condition, struct error *error);

/* Of two states. */
static inline enum condition condition_worse(enum condition left, enum condition right)
{
    return left < right ? left : right;
}
