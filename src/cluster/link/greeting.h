/* greeting.h: the first thing that each end says inside TLS, and its proof of the secret.
 *
 * The layout is the same in every version, so that any two releases can tell what parts them:
 *
 *   offset  size
 *        0     8  "DrayPeer"
 *        8    72  the fields of struct greeting, in order, little-endian
 *       80    64  two proofs; one that is not needed is zeros
 *
 * A proof is an HMAC-SHA-256 of the speaker's role, a value exported from the TLS session, and
 * bytes 0..79. So it is worthless on another connection, or sent back on the same one.
 *
 * The dialler speaks first, and the listener proves only the key that the dialler has proved. So a
 * stranger who connects gets nothing to test guesses against. One who takes over a member's address
 * and is dialled does get a proof, which is why a secret must be long and is stretched. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    GREETING_BYTES = 144,
    GREETING_KEY_BYTES = 32,
    GREETING_MAX_KEYS = 2,
    GREETING_BINDING_BYTES = 32,
};

#define GREETING_BINDING_LABEL "EXPORTER-Dray-Peer"

enum purpose {
    PURPOSE_LINK,
    PURPOSE_RAFT,      /* libraft's stream from the dialler */
    PURPOSE_RAFT_BACK, /* libraft's stream from the listener, which asked to be called */
    PURPOSE_JOIN,
    PURPOSE_END,
};

enum verdict {
    VERDICT_WELCOME,
    VERDICT_WRONG_SECRET,
    VERDICT_NO_COMMON_VERSION,
    VERDICT_NO_CLUSTER_YET,
    VERDICT_OTHER_CLUSTER,
    VERDICT_REMOVED,
    VERDICT_OTHER_NODE,
    VERDICT_NOT_NEEDED, /* another connection serves the purpose */

    /* These two are never sent. */
    VERDICT_TLS_FAILED,
    VERDICT_STRANGER,
    VERDICT_END,
};

struct greeting {
    uint64_t oldest_version;
    uint64_t newest_version;
    uint64_t purpose;
    uint64_t verdict; /* the listener's */
    uint64_t cluster;
    uint64_t node;
    uint64_t meant_node;
    uint64_t run;    /* random for each start of the node */
    uint64_t serial; /* counts that run's greetings */
};

struct greeting_key {
    unsigned char bytes[GREETING_KEY_BYTES];
};

struct greeting_keys {
    struct greeting_key keys[GREETING_MAX_KEYS];
    size_t count;
};

/* Whose proof it is, and on which connection. */
struct greeting_speaker {
    bool is_dialler;
    unsigned char binding[GREETING_BINDING_BYTES];
};

/* Takes some tens of milliseconds. Refuses a secret that is too short. */
bool greeting_keys_add(struct greeting_keys *keys, struct slice secret, struct error *error);

/* Appends it, with a proof for each of `key_count` keys. */
void greeting_write(struct buffer *out, const struct greeting *greeting,
                    const struct greeting_speaker *speaker, const struct greeting_key *keys,
                    size_t key_count);

/* Whether a greeting could start with these bytes. */
bool greeting_may_start_with(struct slice bytes);

/* Returns the one of `keys` that is proved. With NULL, nothing in `greeting` can be trusted. */
const struct greeting_key *greeting_read(const char bytes[GREETING_BYTES],
                                         const struct greeting_speaker *speaker,
                                         const struct greeting_keys *keys,
                                         struct greeting *greeting);

/* Says why the listener's `answer` turns `hello` away, in words that suit both ends. */
void greeting_explain(const struct greeting *hello, const struct greeting *answer,
                      struct error *error);
