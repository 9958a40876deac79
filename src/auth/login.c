#include "auth/login.h"

#include "base/ascii.h"
#include "base/base64.h"
#include "base/split.h"

#include <glib.h>
#include <openssl/crypto.h>

enum {
    MAX_ENCODED_BYTES = 256, /* the longest name and password take 184 */
};

/* The results point into `room`. */
static bool decode_basic(struct slice value, char room[static MAX_ENCODED_BYTES],
                         struct credentials *credentials)
{
    if (!ascii_equal_ignoring_case(slice_take_until(&value, ' '), SLICE("Basic")))
        return false;
    while (value.size > 0 && value.data[0] == ' ')
        value = slice_after(value, 1);
    struct slice pair;
    if (value.size > MAX_ENCODED_BYTES || !base64_decode(value, room, &pair) ||
        !slice_contains(pair, ':'))
        return false;
    credentials->name = slice_take_until(&pair, ':');
    credentials->password = pair;
    return true;
}

static bool log_in_without_password(struct authenticator *authenticator,
                                    const struct login_offer *offer, struct caller *caller,
                                    struct error *error)
{
    if (offer->certified_name.size > 0)
        return authenticator_log_in_certified(authenticator, offer->address, offer->certified_name,
                                              caller, error);
    return authenticator_refuse(authenticator, offer->address,
                                "this request needs a user name and a password: send HTTP Basic "
                                "credentials, as with curl -u NAME",
                                error);
}

enum auth_outcome login_begin(struct authenticator *authenticator, const struct login_offer *offer,
                              struct auth_request *login, struct error *error)
{
    if (offer->authorization.size == 0)
        return log_in_without_password(authenticator, offer, &login->caller, error) ? AUTH_ACCEPTED
                                                                                    : AUTH_REFUSED;

    char room[MAX_ENCODED_BYTES];
    struct credentials credentials = {.address = offer->address};
    enum auth_outcome outcome = AUTH_REFUSED;
    if (decode_basic(offer->authorization, room, &credentials))
        outcome = authenticator_log_in(authenticator, &credentials, login, error);
    else
        authenticator_refuse(authenticator, offer->address,
                             "the Authorization header cannot be read: send \"Basic \" and then "
                             "NAME:PASSWORD in base64, as with curl -u NAME",
                             error);
    OPENSSL_cleanse(room, MIN(offer->authorization.size, sizeof room));
    return outcome;
}
