#include "cli/endpoint.h"

#include "cli/failure.h"

#include <glib.h>
#include <string.h>

enum {
    DRAY_PORT = 7942,
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static bool is_server(GUri *uri)
{
    const char *scheme = g_uri_get_scheme(uri);
    const char *host = g_uri_get_host(uri);
    return (g_str_equal(scheme, "http") || g_str_equal(scheme, "https")) && host != NULL &&
           host[0] != '\0' && strpbrk(host, " \t\r\n") == NULL && g_uri_get_port(uri) != 0 &&
           g_uri_get_query(uri) == NULL && g_uri_get_fragment(uri) == NULL;
}

/* Gives all spellings of an address one form. A bare host gets Dray's port, a URL its scheme's. */
static char *normalize(const char *address, bool implies_tls, struct error *error)
{
    if (strchr(address, '@') != NULL) {
        error_set(error, ERROR_INVALID, "a server's address may not hold a login");
        failure_advise(error, "Give it with --user and --password-stdin.");
        return NULL;
    }
    bool is_url = strstr(address, "://") != NULL;
    const char *implied = implies_tls ? "https://" : "http://";
    g_autofree char *url = g_strconcat(is_url ? "" : implied, address, NULL);
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    if (uri == NULL || !is_server(uri)) {
        error_set(error, ERROR_INVALID, "\"%s\" is not a server's address", address);
        failure_advise(error, "Write it as HOST, HOST:PORT, [IPV6]:PORT or https://HOST:PORT.");
        return NULL;
    }

    const char *scheme = g_uri_get_scheme(uri);
    int scheme_port = g_str_equal(scheme, "https") ? HTTPS_PORT : HTTP_PORT;
    int port = g_uri_get_port(uri);
    if (port < 0)
        port = is_url ? scheme_port : DRAY_PORT;
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
    char *server =
        g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, host, port, g_uri_get_path(uri), NULL, NULL);
    while (g_str_has_suffix(server, "/"))
        server[strlen(server) - 1] = '\0';
    return server;
}

static const char *first_given(const char *flag, const char *variable, const char *context)
{
    if (flag != NULL)
        return flag;
    return variable != NULL ? variable : context;
}

static bool is_same_server(const char *server, const char *address)
{
    g_autofree char *other = address != NULL ? normalize(address, false, &(struct error){0}) : NULL;
    return g_strcmp0(server, other) == 0;
}

static bool has_files(struct endpoint_source source)
{
    return source.server_ca != NULL || source.client_cert != NULL || source.client_key != NULL;
}

static bool resolve_login(struct endpoint *endpoint, struct endpoint_source flags,
                          struct endpoint_source variables, struct endpoint_source context,
                          struct error *error)
{
    endpoint->user = g_strdup(first_given(flags.user, variables.user, context.user));
    if (g_strcmp0(endpoint->user, context.user) != 0)
        context.password = NULL;
    endpoint->password =
        g_strdup(first_given(flags.password, variables.password, context.password));
    endpoint->password_origin = flags.password != NULL       ? ENDPOINT_FROM_FLAG
                                : variables.password != NULL ? ENDPOINT_FROM_VARIABLE
                                : context.password != NULL   ? ENDPOINT_FROM_CONTEXT
                                                             : ENDPOINT_FROM_DEFAULT;
    return flags.password == NULL || endpoint->user != NULL ||
           error_set(error, ERROR_INVALID, "a password needs a user: add --user NAME");
}

static char *first_path(const char *flag, const char *variable, const char *context)
{
    const char *path = first_given(flag, variable, context);
    return path != NULL ? g_canonicalize_filename(path, NULL) : NULL;
}

static bool resolve_files(struct endpoint *endpoint, struct endpoint_source flags,
                          struct endpoint_source variables, struct endpoint_source context,
                          struct error *error)
{
    if (!endpoint_uses_tls(endpoint))
        return !has_files(flags) || error_set(error, ERROR_INVALID,
                                              "certificates are for TLS, and %s is plain HTTP: "
                                              "give --server https://HOST:PORT",
                                              endpoint->server);
    if (flags.client_cert != NULL)
        variables.client_key = NULL;
    if (flags.client_cert != NULL || variables.client_cert != NULL)
        context.client_key = NULL;
    endpoint->server_ca = first_path(flags.server_ca, variables.server_ca, context.server_ca);
    endpoint->client_cert =
        first_path(flags.client_cert, variables.client_cert, context.client_cert);
    endpoint->client_key = first_path(flags.client_key, variables.client_key, context.client_key);
    return endpoint->client_key == NULL || endpoint->client_cert != NULL ||
           error_set(error, ERROR_INVALID, "a key needs its certificate: add --client-cert PATH");
}

bool endpoint_resolve(struct endpoint *endpoint, struct endpoint_source flags,
                      struct endpoint_source variables, struct endpoint_source context,
                      struct error *error)
{
    const char *const addresses[] = {
        [ENDPOINT_FROM_FLAG] = flags.server,
        [ENDPOINT_FROM_VARIABLE] = variables.server,
        [ENDPOINT_FROM_CONTEXT] = context.server,
        [ENDPOINT_FROM_DEFAULT] = ENDPOINT_DEFAULT_SERVER,
    };
    *endpoint = (struct endpoint){0};
    while (addresses[endpoint->origin] == NULL)
        endpoint->origin++;
    bool implies_tls =
        endpoint->origin != ENDPOINT_FROM_CONTEXT && (has_files(flags) || has_files(variables));
    endpoint->server = normalize(addresses[endpoint->origin], implies_tls, error);
    if (endpoint->server == NULL)
        return endpoint->origin == ENDPOINT_FROM_VARIABLE && error_prefix(error, "DRAY_ADDR");

    if (!is_same_server(endpoint->server, context.server))
        context = (struct endpoint_source){0};
    return resolve_login(endpoint, flags, variables, context, error) &&
           resolve_files(endpoint, flags, variables, context, error);
}

bool endpoint_uses_tls(const struct endpoint *endpoint)
{
    return g_str_has_prefix(endpoint->server, "https:");
}

void endpoint_clear(struct endpoint *endpoint)
{
    g_free(endpoint->server);
    g_free(endpoint->user);
    g_free(endpoint->password);
    g_free(endpoint->server_ca);
    g_free(endpoint->client_cert);
    g_free(endpoint->client_key);
    *endpoint = (struct endpoint){0};
}
