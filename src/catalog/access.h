/* access.h: who may do what. Every answer is from the catalog as it is now. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <stdint.h>

struct catalog;

/* Who has logged in. Zeroed, it is the node itself, or anyone while security is off, and may do
 * everything. It stops being valid when its user is deleted, or loses what it logged in with. */
struct caller {
    uint64_t user_id;
    uint64_t credential_revision; /* of the password, or of an access key */
};

/* On a system topic, all of those that name a topic are for admins alone. */
enum access {
    ACCESS_ADMIN, /* first, so that whatever forgets to say gets the strictest */
    ACCESS_USER,  /* any */
    ACCESS_SELF,  /* the user that `name` names, or an admin */

    /* By grant, whether or not the topic exists. */
    ACCESS_PRODUCE,
    ACCESS_CONSUME,
    ACCESS_CREATE,

    /* These fail with ERROR_TOPIC_NOT_FOUND for a missing topic, whatever the grants. */
    ACCESS_READ,
    ACCESS_MANAGE,
    ACCESS_MANAGE_CONSUMER, /* or be the creator of the consumer that `name` names */
    ACCESS_MANAGE_EITHER,   /* the topic, or the one that `name` names */
};

/* Fails with ERROR_UNAUTHENTICATED if the caller is no longer valid, and otherwise with
 * ERROR_FORBIDDEN and a text that names the grant that is missing. A reader who asks to manage a
 * consumer that is missing gets ERROR_CONSUMER_NOT_FOUND. It allocates nothing. */
bool access_check(const struct catalog *catalog, struct caller caller, enum access access,
                  struct slice topic, struct slice name, struct error *error);
