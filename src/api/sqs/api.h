/* api.h: Amazon SQS's API, as a handler for an HTTP server.
 * Calls and callbacks run on the loop thread. */
#pragma once

#include "broker/broker.h"
#include "net/http_request.h"

struct authenticator;
struct key_vault;
struct quota;
struct sqs_api;

struct sqs_settings {
    char *account; /* 12 digits */
    char *region;
    char *public_url; /* what queues' URLs begin with; NULL for the request's own */
};

struct sqs_options {
    /* These must outlive the API, as must the settings' strings. */
    struct runtime *runtime;
    struct broker *broker;
    struct authenticator *authenticator;
    const struct key_vault *vault;
    struct quota *consumes; /* a client's open ones count alike in both HTTP APIs */
    struct quota *produces;

    struct sqs_settings settings;
    struct topic_settings topic_defaults;
    bool is_https;
    bool local_hosts_only; /* refuse a request whose Host is not a loopback name or address */
    bool is_secured;       /* every request must be signed with a user's access key */
};

/* Fails with ERROR_INVALID. */
bool sqs_check_settings(const struct sqs_settings *settings, struct error *error);

/* Copies `options`. */
struct sqs_api *sqs_api_create(const struct sqs_options *options);

/* Whether a request is meant for this API, by its head alone. */
bool sqs_api_claims(const struct http_request *request);

/* Answers such a request with ServiceUnavailable, for a node that has no API yet. */
void sqs_api_turn_away(struct http_request *request, const char *reason);

struct http_handler sqs_api_handler(struct sqs_api *api);

void sqs_api_append_metrics(const struct sqs_api *api, struct buffer *out);

/* Accepts NULL. Call it once the HTTP server has stopped. */
void sqs_api_destroy(struct sqs_api *api);
