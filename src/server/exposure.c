#include "server/exposure.h"

#include "server/dev_mode.h"
#include "server/grpc_setup.h"
#include "server/settings_table.h"

static bool check_tls_settings(const struct tls_settings *tls, struct error *error)
{
    if (tls->cert_file != NULL && tls->key_file == NULL)
        return error_set(error, ERROR_INVALID, "a TLS certificate needs its key: add --tls-key");
    if (tls->client_auth != TLS_CLIENT_AUTH_OFF && tls->client_ca_file == NULL)
        return error_set(
            error, ERROR_INVALID,
            "client certificates need a CA to be checked against: add --tls-client-ca");
    if (tls->cert_file == NULL && (tls->key_file != NULL || tls->client_ca_file != NULL))
        return error_set(error, ERROR_INVALID,
                         "TLS needs the node's own certificate: add --tls-cert");
    return true;
}

bool exposure_open_tls(const struct settings *settings, struct tls_context **tls,
                       struct error *error)
{
    *tls = NULL;
    if (!check_tls_settings(&settings->tls, error))
        return false;
    if (settings->tls.cert_file == NULL)
        return true;
    struct tls_options options = {
        .certificate_file = settings->tls.cert_file,
        .key_file = settings->tls.key_file,
        .client_ca_file = settings->tls.client_ca_file,
        .client_auth = (enum tls_client_auth)settings->tls.client_auth,
    };
    *tls = tls_context_open(&options, error);
    return *tls != NULL;
}

void exposure_reload_tls(struct tls_context *tls, const struct logger *logger)
{
    struct error error;
    if (tls_context_reload(tls, &error))
        log_write(logger, LOG_INFO, "reloaded the TLS files; the certificate expires at %s",
                  tls_context_expiry(tls));
    else
        log_write(logger, LOG_ERROR, "keeping the old TLS certificates: %s", error.message);
}

void exposure_warn(const struct settings *settings, const struct logger *logger)
{
    const char *host =
        dev_mode_is_loopback(settings->addr) ? grpc_setup_host(settings) : settings->addr;
    if (settings->tls.cert_file == NULL && host != NULL && !dev_mode_is_loopback(host))
        log_write(logger, LOG_WARN,
                  "%s can be reached from other machines and TLS is off, so passwords and messages "
                  "travel in the clear: set --tls-cert and --tls-key, or put a TLS proxy in front",
                  host);
}
