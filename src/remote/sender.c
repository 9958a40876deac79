#include "remote/sender.h"

#include "base/list.h"

#include <curl/curl.h>
#include <glib.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <zstd.h>

/* The largest that is of any use is a topic's details, with its schema. */
#define MAX_ANSWER_BYTES (2 * MIB)
#define MAX_HEAD_BYTES (64 * KIB)
#define CONNECT_TIMEOUT_MS (10 * SECOND_MS)
#define MAX_RETRY_AFTER_SECONDS 60

enum {
    MAX_KEPT_CONNECTIONS = 1024,
    COMPRESSION_LEVEL = 1,
    SYSTEM_ROOTS_KEPT_SECONDS = 3600,
};

struct sender {
    uv_loop_t *loop;
    struct runtime *runtime;
    const struct guard *guard;
    CURLM *multi; /* NULL until the first request, as most nodes never send one */
    struct timer timer;
    struct list watches;
};

struct watch {
    uv_poll_t poll;
    struct sender *sender;
    curl_socket_t socket;
    struct link in_sender;
};

struct transfer {
    struct sender *sender;
    struct exchange *exchange;
    CURL *easy; /* NULL if the guard has refused the URL */
    struct timer refusal;
    struct curl_slist *headers;
    struct buffer body;
    struct buffer answer;
    size_t head_bytes;
    bool is_answer_too_large;
    uint32_t refused_addresses;
    uint32_t allowed_addresses;
    uint64_t certificate_expires_at_ms;
};

/* Endings */

void exchange_cancel(struct exchange *exchange)
{
    struct transfer *transfer = g_steal_pointer(&exchange->transfer);
    if (transfer == NULL)
        return;
    if (transfer->easy != NULL) {
        curl_multi_remove_handle(transfer->sender->multi, transfer->easy);
        curl_easy_cleanup(transfer->easy);
    }
    timer_stop(transfer->sender->runtime, &transfer->refusal);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->body);
    buffer_free(&transfer->answer);
    g_free(transfer);
}

static void finish(struct transfer *transfer, struct reply reply)
{
    struct exchange *exchange = transfer->exchange;
    struct buffer answer = buffer_take(&transfer->answer);
    if (!transfer->is_answer_too_large)
        reply.body = buffer_slice(&answer);
    exchange_cancel(exchange);
    exchange->done(exchange, &reply);
    buffer_free(&answer);
}

static void on_refusal(struct timer *timer)
{
    finish(CONTAINER_OF(timer, struct transfer, refusal),
           (struct reply){.fault = CONDITION_DESTINATION_REFUSED});
}

static enum condition fault_of(const struct transfer *transfer, CURLcode result)
{
    if (transfer->refused_addresses > 0 && transfer->allowed_addresses == 0)
        return CONDITION_DESTINATION_REFUSED;
    bool is_tls = result == CURLE_SSL_CONNECT_ERROR || result == CURLE_PEER_FAILED_VERIFICATION ||
                  result == CURLE_SSL_CACERT_BADFILE;
    return is_tls ? CONDITION_TLS_FAILED : CONDITION_UNAVAILABLE;
}

static struct reply reply_of(const struct transfer *transfer, CURLcode result)
{
    if (result != CURLE_OK && !transfer->is_answer_too_large)
        return (struct reply){.fault = fault_of(transfer, result),
                              .has_timed_out = result == CURLE_OPERATION_TIMEDOUT};
    long status = 0;
    curl_off_t retry_after_seconds = 0;
    curl_off_t sent_at_us = 0;
    curl_off_t ended_at_us = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after_seconds);
    curl_easy_getinfo(transfer->easy, CURLINFO_PRETRANSFER_TIME_T, &sent_at_us);
    curl_easy_getinfo(transfer->easy, CURLINFO_TOTAL_TIME_T, &ended_at_us);
    return (struct reply){
        .status = (int)status,
        .fault = CONDITION_UNAVAILABLE,
        .retry_after_ms =
            (uint64_t)CLAMP(retry_after_seconds, 0, MAX_RETRY_AFTER_SECONDS) * SECOND_MS,
        .round_trip_us = (uint64_t)MAX(ended_at_us - sent_at_us, 1),
        .certificate_expires_at_ms = transfer->certificate_expires_at_ms,
    };
}

/* The loop */

static void advance(struct sender *sender, curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(sender->multi, socket, events, &count);
    ERR_clear_error(); /* the listeners' TLS reads the same queue */
    for (const CURLMsg *news; (news = curl_multi_info_read(sender->multi, &count)) != NULL;) {
        struct transfer *transfer = NULL;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
        finish(transfer, reply_of(transfer, news->data.result));
    }
}

static void on_timer(struct timer *timer)
{
    advance(CONTAINER_OF(timer, struct sender, timer), CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(G_GNUC_UNUSED CURLM *multi, long delay_ms, void *context)
{
    struct sender *sender = context;
    timer_stop(sender->runtime, &sender->timer);
    if (delay_ms >= 0)
        timer_start(sender->runtime, &sender->timer, (uint64_t)delay_ms);
    return 0;
}

/* After an error libuv reports no events, so libcurl is left to find out by trying both. */
static void on_ready(uv_poll_t *poll, int status, int events)
{
    const struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    bool can_read = status < 0 || (events & UV_READABLE) != 0;
    bool can_write = status < 0 || (events & UV_WRITABLE) != 0;
    advance(watch->sender, watch->socket,
            (can_read ? CURL_CSELECT_IN : 0) | (can_write ? CURL_CSELECT_OUT : 0));
}

static void free_watch(uv_handle_t *handle)
{
    g_free(CONTAINER_OF(handle, struct watch, poll));
}

static void end_watch(struct watch *watch)
{
    link_remove(&watch->in_sender);
    uv_close((uv_handle_t *)&watch->poll, free_watch);
}

static struct watch *begin_watch(struct sender *sender, curl_socket_t socket)
{
    struct watch *watch = g_new0(struct watch, 1);
    watch->sender = sender;
    watch->socket = socket;
    int status = uv_poll_init_socket(sender->loop, &watch->poll, socket);
    ASSERT(status == 0);
    list_append(&sender->watches, &watch->in_sender);
    curl_multi_assign(sender->multi, socket, watch);
    return watch;
}

static int set_watch(G_GNUC_UNUSED CURL *easy, curl_socket_t socket, int wanted, void *context,
                     void *assigned)
{
    struct watch *watch = assigned;
    if (wanted == CURL_POLL_REMOVE) {
        if (watch != NULL)
            end_watch(watch);
        return 0;
    }
    if (watch == NULL)
        watch = begin_watch(context, socket);
    uv_poll_start(&watch->poll,
                  ((wanted & CURL_POLL_IN) != 0 ? UV_READABLE : 0) |
                      ((wanted & CURL_POLL_OUT) != 0 ? UV_WRITABLE : 0),
                  on_ready);
    return 0;
}

struct sender *sender_create(uv_loop_t *loop, struct runtime *runtime, const struct guard *guard)
{
    struct sender *sender = g_new(struct sender, 1);
    *sender =
        (struct sender){.loop = loop, .runtime = runtime, .guard = guard, .timer.fire = on_timer};
    list_init(&sender->watches);
    return sender;
}

static void open_multi(struct sender *sender)
{
    CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    sender->multi = curl_multi_init();
    ASSERT(started == CURLE_OK && sender->multi != NULL);
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETDATA, sender);
    curl_multi_setopt(sender->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(sender->multi, CURLMOPT_TIMERDATA, sender);
    curl_multi_setopt(sender->multi, CURLMOPT_MAXCONNECTS, (long)MAX_KEPT_CONNECTIONS);
}

void sender_destroy(struct sender *sender)
{
    if (sender != NULL && sender->multi != NULL) {
        curl_multi_cleanup(sender->multi);
        curl_global_cleanup();
        for (struct link *link; (link = list_first(&sender->watches)) != NULL;)
            end_watch(CONTAINER_OF(link, struct watch, in_sender));
        timer_stop(sender->runtime, &sender->timer);
    }
    g_free(sender);
}

/* One request */

static curl_socket_t open_socket(void *context, G_GNUC_UNUSED curlsocktype purpose,
                                 struct curl_sockaddr *address)
{
    struct transfer *transfer = context;
    if (!guard_allows_address(transfer->sender->guard, &address->addr)) {
        transfer->refused_addresses++;
        return CURL_SOCKET_BAD;
    }
    transfer->allowed_addresses++;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static int on_connected(void *context, G_GNUC_UNUSED char *remote_address,
                        G_GNUC_UNUSED char *local_address, G_GNUC_UNUSED int remote_port,
                        G_GNUC_UNUSED int local_port)
{
    struct transfer *transfer = context;
    const struct curl_tlssessioninfo *session = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_TLS_SSL_PTR, &session);
    if (session == NULL || session->backend != CURLSSLBACKEND_OPENSSL || session->internals == NULL)
        return CURL_PREREQFUNC_OK;
    const X509 *certificate = SSL_get0_peer_certificate(session->internals);
    struct tm expiry;
    if (certificate != NULL && ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &expiry) == 1)
        transfer->certificate_expires_at_ms = (uint64_t)timegm(&expiry) * SECOND_MS;
    return CURL_PREREQFUNC_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the type */
static size_t on_header(G_GNUC_UNUSED char *data, size_t unit, size_t count, void *context)
{
    struct transfer *transfer = context;
    transfer->head_bytes += unit * count;
    return transfer->head_bytes <= MAX_HEAD_BYTES ? unit * count : 0;
}

static size_t on_answer(char *data, size_t unit, size_t count, void *context)
{
    struct transfer *transfer = context;
    transfer->is_answer_too_large = unit * count > MAX_ANSWER_BYTES - transfer->answer.size;
    if (transfer->is_answer_too_large)
        return 0;
    buffer_append(&transfer->answer, slice_of(data, unit * count));
    return unit * count;
}

/* Reading the system's bundle holds up the loop for tens of milliseconds, and libcurl does it for
 * every connection unless it has no folder of certificates as well. */
static void set_up_roots(CURL *easy, const struct catalog_remote *remote)
{
    const char *bundle = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &bundle);
    if (bundle != NULL || remote->ca_pem != NULL)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, (long)SYSTEM_ROOTS_KEPT_SECONDS);
    if (remote->ca_pem != NULL) {
        struct curl_blob roots = {(char *)remote->ca_pem, strlen(remote->ca_pem), CURL_BLOB_COPY};
        curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &roots);
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    }
}

static void set_up_connection(struct transfer *transfer, const struct catalog_remote *remote)
{
    CURL *easy = transfer->easy;
    const uint64_t *limits = remote->limits.values;
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "https");
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or a time-out would wait for the resolver */
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)(limits[REMOTE_IDLE_TIMEOUT_MS] / SECOND_MS));
    curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN,
                     (long)(limits[REMOTE_CONNECTION_AGE_MS] / SECOND_MS));
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    set_up_roots(easy, remote);
}

static void compress_body(struct buffer *body)
{
    struct buffer plain = buffer_take(body);
    size_t room_bytes = ZSTD_compressBound(plain.size);
    char *room = buffer_reserve(body, room_bytes);
    body->size = ZSTD_compress(room, room_bytes, plain.data, plain.size, COMPRESSION_LEVEL);
    ASSERT(!ZSTD_isError(body->size));
    buffer_free(&plain);
}

static void set_up_body(struct transfer *transfer, bool compresses)
{
    transfer->headers = curl_slist_append(NULL, "Content-Type: application/json");
    transfer->headers = curl_slist_append(transfer->headers, "Expect:"); /* saves a round trip */
    if (compresses) {
        compress_body(&transfer->body);
        transfer->headers = curl_slist_append(transfer->headers, "Content-Encoding: zstd");
    }
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDS, transfer->body.data);
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body.size);
}

static void set_up_request(struct transfer *transfer, const struct destination *destination,
                           const struct request *request)
{
    CURL *easy = transfer->easy;
    const char *base = destination->remote.url;
    g_autofree char *url =
        g_strdup_printf("%.*s%s%s%s", (int)strlen(base) - g_str_has_suffix(base, "/"), base,
                        request->topic != NULL ? "/v1/topics/" : "",
                        request->topic != NULL ? request->topic : "", request->path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MAX(request->timeout_ms, 1));
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "dray/" DRAY_VERSION);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_answer);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    if (!request->is_anonymous) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, destination->remote.username);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, destination->password.text);
    }
    if (transfer->body.size > 0)
        set_up_body(transfer, request->compresses);
}

void exchange_start(struct sender *sender, struct exchange *exchange,
                    const struct destination *destination, struct request request)
{
    ASSERT(exchange->transfer == NULL);
    struct transfer *transfer = exchange->transfer = g_new(struct transfer, 1);
    *transfer = (struct transfer){
        .sender = sender, .exchange = exchange, .refusal.fire = on_refusal, .body = request.body};

    /* This node's settings may not be those of the one that took the URL. */
    struct error ignored;
    if (!guard_check_url(sender->guard, destination->remote.url, &ignored)) {
        timer_start(sender->runtime, &transfer->refusal, 0);
        return;
    }
    if (sender->multi == NULL)
        open_multi(sender);
    transfer->easy = curl_easy_init();
    ASSERT(transfer->easy != NULL);
    set_up_connection(transfer, &destination->remote);
    set_up_request(transfer, destination, &request);
    CURLMcode added = curl_multi_add_handle(sender->multi, transfer->easy);
    ASSERT(added == CURLM_OK);
}
