#include "cli/remedy.h"

#include "cli/failure.h"
#include "cli/format.h"

#include <glib.h>

static bool advise_unreachable(const struct endpoint *endpoint, struct error *error)
{
    static const char *const sources[] = {
        [ENDPOINT_FROM_FLAG] = "That address comes from --server.",
        [ENDPOINT_FROM_VARIABLE] = "That address comes from DRAY_ADDR.",
        [ENDPOINT_FROM_CONTEXT] = "That address comes from the selected context; see: dray ctx ls",
        [ENDPOINT_FROM_DEFAULT] = "To use another, give --server ADDRESS or set DRAY_ADDR.",
    };
    failure_advise(error, "To start a broker on this machine: dray serve --dev");
    return failure_advise(error, "%s", sources[endpoint->origin]);
}

bool remedy_for_silence(const struct endpoint *endpoint, enum http_client_fault fault,
                        struct error *error)
{
    static const struct {
        enum error_code code;
        const char *advice;
    } remedies[] = {
        [HTTP_CLIENT_FAULT_CA_FILE] = {ERROR_INVALID,
                                       "--server-ca must name a file of PEM certificates."},
        [HTTP_CLIENT_FAULT_OWN_FILES] = {ERROR_INVALID,
                                         "--client-cert must name a PEM certificate, and "
                                         "--client-key its key, with no pass phrase."},
        [HTTP_CLIENT_FAULT_HANDSHAKE] =
            {ERROR_UNAVAILABLE, "If the server does not use TLS, write its address with http://."},
        [HTTP_CLIENT_FAULT_UNTRUSTED] = {ERROR_UNAVAILABLE,
                                         "Give the CA that signed its certificate with --server-ca "
                                         "PATH, and use a host name that is in the certificate."},
        [HTTP_CLIENT_FAULT_REFUSED] = {ERROR_UNAUTHENTICATED,
                                       "It wants a current certificate from a CA that it trusts: "
                                       "give --client-cert PATH and --client-key PATH."},
    };
    if (error->code != ERROR_UNAVAILABLE)
        return false;
    if (fault == HTTP_CLIENT_FAULT_NONE)
        return advise_unreachable(endpoint, error);
    error->code = remedies[fault].code;
    return failure_advise(error, "%s", remedies[fault].advice);
}

static bool advise_login(const struct endpoint *endpoint, struct error *error)
{
    static const char *const sources[] = {
        [ENDPOINT_FROM_FLAG] = "Check --user and the password.",
        [ENDPOINT_FROM_VARIABLE] = "The password comes from DRAY_PASS: correct it, or unset it.",
        [ENDPOINT_FROM_CONTEXT] =
            "The password comes from the selected context. To replace that: dray ctx add",
        [ENDPOINT_FROM_DEFAULT] = "Check the user name and the password.",
    };
    if (endpoint->user != NULL && endpoint->password != NULL)
        return failure_advise(error, "%s", sources[endpoint->password_origin]);
    if (endpoint->user != NULL)
        return failure_advise(error,
                              "No password was given: add --password-stdin, or set DRAY_PASS.");
    if (endpoint->client_cert != NULL)
        failure_advise(error, "A certificate logs in only if its common name is a user's.");
    return failure_advise(
        error,
        "Log in with --user NAME, or set DRAY_USER and DRAY_PASS. To save a login: dray ctx add");
}

bool remedy_for_denial(const struct endpoint *endpoint, const struct http_client_answer *answer,
                       struct error *error)
{
    if (answer->status == 401)
        return advise_login(endpoint, error);
    if (answer->status == 403 && strstr(error->message, " grant on ") != NULL)
        return failure_advise(error, "An admin can give it with: dray user grant");
    if (answer->status == 403 && strstr(error->message, " ask ") != NULL)
        return failure_advise(error, "To log in as someone else, give --user NAME.");
    if (answer->status != 429)
        return false;
    if (strstr(error->message, "wrong passwords") != NULL)
        advise_login(endpoint, error);
    return failure_advise(error, "The request had no effect. Wait %s, and try again.",
                          format_duration(MAX(answer->retry_after_ms, SECOND_MS)).text);
}
