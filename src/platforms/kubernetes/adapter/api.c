/* libcurl's multi interface on libevent's loop. Callers are called back only once libcurl has
 * returned, since it cannot be entered again from within. */
#include "platforms/kubernetes/adapter/api.h"

#include <curl/curl.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "system/file.h"

enum {
    LIST_TIMEOUTS = 6, /* times the timeout for a GET, which may be a page of a list */
    KEEPALIVE_SECONDS = 15,
    CONNECTION_LIMIT = 32,
    MOST_REPEATS = 2,
    FIRST_PAUSE_MS = 250, /* before a repeat */
    LATER_PAUSE_MS = 1000,
    URL_SIZE = 8192,
    ANSWER_LIMIT = 256 << 20
};

#define PROTOBUF "application/vnd.kubernetes.protobuf"

struct content {
    const char *header; /* its type; NULL if there is none */
    struct kube_bytes bytes;
    bool wants_protobuf;
};

/* One request, and what has come of its answer. */
struct kube_transfer {
    CURL *easy;
    struct curl_slist *headers;
    struct evbuffer *received;
    bool has_ended;
    struct status failure; /* STATUS_OK unless it ended without a whole answer */
    char error[CURL_ERROR_SIZE];
    bool wants_protobuf;

    int repeats;
    int64_t left_ms;     /* of its timeout */
    bool is_in_doubt;    /* an earlier try may take effect yet */
    struct event *pause; /* NULL until its first repeat */
};

static bool add_header(struct kube_transfer *transfer, const char *header)
{
    struct curl_slist *headers = header ? curl_slist_append(transfer->headers, header) : NULL;
    if (headers)
        transfer->headers = headers;
    return headers != NULL;
}

/* Read for each call, since the kubelet replaces a service account's token while it is in use. */
static bool add_token(struct kube_transfer *transfer, const char *path)
{
    struct file file;
    if (!file_read(path, &file, &transfer->failure))
        return false;
    struct arena scratch = {0};
    const char *token = file.text + strspn(file.text, " \t\r\n");
    int size = (int)strcspn(token, " \t\r\n");
    bool ok = size ? add_header(transfer, arena_format(&scratch, "Authorization: Bearer %.*s", size,
                                                       token)) ||
                         status_no_memory(&transfer->failure)
                   : status_fail(&transfer->failure, STATUS_INVALID, "%s has no token", path);
    arena_clear(&scratch);
    file_clear(&file);
    return ok;
}

static bool set_connection(CURL *easy, const struct kube_settings *settings)
{
    /* With a cluster's own authority, trust no other. */
    if (settings->ca_file && (curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca_file) ||
                              curl_easy_setopt(easy, CURLOPT_CAPATH, NULL)))
        return false;
    return !curl_easy_setopt(easy, CURLOPT_SSLCERT, settings->cert_file) &&
           !curl_easy_setopt(easy, CURLOPT_SSLKEY, settings->key_file) &&
           !curl_easy_setopt(easy, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "berthd/" BERTH_VERSION) &&
           !curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)settings->timeout_ms) &&
           !curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS) &&
           !curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
}

static bool set_body(struct kube_transfer *transfer, const struct content *content)
{
    return content->bytes.data && add_header(transfer, "Expect:") &&
           add_header(transfer, content->header) &&
           !curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE, (long)content->bytes.size) &&
           !curl_easy_setopt(transfer->easy, CURLOPT_COPYPOSTFIELDS, content->bytes.data);
}

static void transfer_free(struct kube_transfer *transfer)
{
    if (!transfer)
        return;
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    if (transfer->received)
        evbuffer_free(transfer->received);
    if (transfer->pause)
        event_free(transfer->pause);
    free(transfer);
}

/* NULL when memory runs out. If the token cannot be read, it has ended already. */
static struct kube_transfer *transfer_new(const struct kube_settings *settings, const char *method,
                                          const char *url, const struct content *content,
                                          bool is_stream)
{
    struct kube_transfer *transfer = calloc(1, sizeof *transfer);
    if (!transfer)
        return NULL;
    CURL *easy = transfer->easy = curl_easy_init();
    transfer->received = evbuffer_new();
    transfer->has_ended = settings->token_file && !add_token(transfer, settings->token_file);
    transfer->wants_protobuf = content->wants_protobuf;
    transfer->left_ms = settings->timeout_ms * (strchr(url, '?') ? LIST_TIMEOUTS : 1) +
                        (is_stream ? KUBE_STREAM_SECONDS * 1000 : 0);
    if (easy && transfer->received && set_connection(easy, settings) &&
        add_header(transfer,
                   content->wants_protobuf ? "Accept: " PROTOBUF : "Accept: application/json") &&
        (!content->header || set_body(transfer, content)) &&
        !curl_easy_setopt(easy, CURLOPT_URL, url) &&
        !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method) &&
        !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers) &&
        !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error) &&
        !curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)transfer->left_ms))
        return transfer;
    transfer_free(transfer);
    return NULL;
}

static void transfer_end(struct kube_transfer *transfer, CURLcode result)
{
    transfer->has_ended = true;
    if (result != CURLE_OK)
        status_set(&transfer->failure, STATUS_UNAVAILABLE, "no answer from the API server: %s",
                   *transfer->error ? transfer->error : curl_easy_strerror(result));
}

static long transfer_http_status(const struct kube_transfer *transfer)
{
    long http_status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &http_status);
    return http_status;
}

static void read_answer(struct kube_transfer *transfer, bool is_stream, struct kube_reply *reply,
                        struct json_document *document)
{
    reply->http_status = transfer_http_status(transfer);
    if (is_stream && reply->http_status == 200)
        return;
    size_t size = evbuffer_get_length(transfer->received);
    const char *text = (const char *)evbuffer_pullup(transfer->received, -1);
    if (transfer->wants_protobuf && reply->http_status == 200) {
        reply->bytes = (struct kube_bytes){text, text ? size : 0};
        return;
    }
    struct json body =
        json_parse(document, text ? text : "", text ? size : 0, JSON_LENIENT, document->status);
    if (reply->http_status / 100 != 2) {
        const char *message = json_text(json_get(body, "message"));
        status_set(&transfer->failure, STATUS_FAILED, "the API server answered %ld%s%s",
                   reply->http_status, message ? ": " : "", message ? message : "");
    } else if (!json_ok(body)) {
        status_set(&transfer->failure, STATUS_FAILED, "the API server's answer is not JSON: %s",
                   document->status->detail);
    } else {
        reply->body = body;
    }
}

/* The transfer has ended, or is NULL for lack of memory. */
static void transfer_report(struct kube_transfer *transfer, const struct kube_call *call)
{
    struct status fault;
    struct json_document document = {.status = &fault, .mode = JSON_LENIENT};
    struct kube_reply reply = {.body.document = &document, .problem = "out of memory"};
    if (transfer) {
        if (transfer->failure.code == STATUS_OK)
            read_answer(transfer, call->line != NULL, &reply, &document);
        reply.problem = transfer->failure.code == STATUS_OK ? NULL : transfer->failure.detail;
        if (transfer->is_in_doubt && reply.http_status / 100 == 4 &&
            reply.http_status != HTTP_CONFLICT)
            reply.http_status = 0;
    }
    call->done(call->context, &reply);
    json_close(&document);
}

struct kube_api {
    const struct kube_settings *settings;
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
    struct event *delivery;
    TAILQ_HEAD(, kube_call) ready; /* those that may have a line or an end to report */
};

static void make_ready(struct kube_call *call)
{
    if (call->is_ready)
        return;
    call->is_ready = true;
    TAILQ_INSERT_TAIL(&call->api->ready, call, next);
    event_active(call->api->delivery, EV_TIMEOUT, 0);
}

static void make_unready(struct kube_call *call)
{
    if (call->is_ready)
        TAILQ_REMOVE(&call->api->ready, call, next);
    call->is_ready = false;
}

static struct kube_transfer *detach(struct kube_call *call)
{
    struct kube_transfer *transfer = call->transfer;
    make_unready(call);
    if (transfer)
        curl_multi_remove_handle(call->api->multi, transfer->easy);
    call->transfer = NULL;
    call->api = NULL;
    return transfer;
}

static bool deliver_line(struct kube_call *call)
{
    if (!call->line || !kube_call_is_accepted(call))
        return false;
    size_t size;
    char *line = evbuffer_readln(call->transfer->received, &size, EVBUFFER_EOL_LF);
    if (!line)
        return false;
    call->line(call->context, line, size);
    free(line);
    return true;
}

static void deliver(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct kube_api *api = context;
    for (struct kube_call *call; (call = TAILQ_FIRST(&api->ready));) {
        if (deliver_line(call))
            continue;
        if (call->transfer && !call->transfer->has_ended) {
            make_unready(call);
            continue;
        }
        struct kube_transfer *transfer = detach(call);
        transfer_report(transfer, call);
        transfer_free(transfer);
    }
}

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct kube_call *call = context;
    struct evbuffer *received = call->transfer->received;
    if (evbuffer_get_length(received) > ANSWER_LIMIT || evbuffer_add(received, bytes, size) != 0)
        return 0;
    if (call->line)
        make_ready(call);
    return size;
}

static void repeat(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct kube_call *call = context;
    struct kube_transfer *transfer = call->transfer;
    curl_multi_remove_handle(call->api->multi, transfer->easy);
    evbuffer_drain(transfer->received, evbuffer_get_length(transfer->received));
    if (curl_easy_setopt(transfer->easy, CURLOPT_TIMEOUT_MS, (long)transfer->left_ms) ||
        curl_multi_add_handle(call->api->multi, transfer->easy)) {
        transfer_end(transfer, CURLE_FAILED_INIT);
        make_ready(call);
    }
}

/* Returns whether the request will be sent again. */
static bool insist(struct kube_call *call, CURLcode result)
{
    struct kube_transfer *transfer = call->transfer;
    const long http_status = result == CURLE_OK ? transfer_http_status(transfer) : 0;
    if (!call->insists || transfer->repeats == MOST_REPEATS ||
        (http_status && http_status != HTTP_TOO_MANY && http_status / 100 != 5))
        return false;
    const long pause_ms = transfer->repeats++ ? LATER_PAUSE_MS : FIRST_PAUSE_MS;
    curl_off_t spent_us = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_TOTAL_TIME_T, &spent_us);
    transfer->left_ms -= spent_us / 1000 + pause_ms;
    transfer->is_in_doubt |= http_status != HTTP_TOO_MANY;
    if (!transfer->pause)
        transfer->pause = evtimer_new(call->api->base, repeat, call);
    return result != CURLE_OPERATION_TIMEDOUT && transfer->left_ms >= pause_ms && transfer->pause &&
           !evtimer_add(transfer->pause,
                        &((struct timeval){pause_ms / 1000, pause_ms % 1000 * 1000}));
}

static void act(evutil_socket_t socket, short what, void *context)
{
    struct kube_api *api = context;
    int count;
    curl_multi_socket_action(
        api->multi, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : socket,
        (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0), &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(api->multi, &count));) {
        void *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct kube_call *call = owner;
        if (insist(call, message->data.result))
            continue;
        transfer_end(call->transfer, message->data.result);
        make_ready(call);
    }
}

/* Without memory for an event the call times out, which spares the others. */
static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *old_event)
{
    (void)easy;
    struct kube_api *api = context;
    if (old_event)
        event_free(old_event);
    struct event *event = NULL;
    if (what != CURL_POLL_REMOVE) {
        int kinds = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
        event = event_new(api->base, socket, (short)(kinds | EV_PERSIST), act, api);
    }
    if (event)
        event_add(event, NULL);
    curl_multi_assign(api->multi, socket, event);
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *context)
{
    (void)multi;
    struct kube_api *api = context;
    if (ms < 0)
        return evtimer_del(api->timer);
    return evtimer_add(api->timer, &((struct timeval){ms / 1000, ms % 1000 * 1000}));
}

struct kube_api *kube_api_new(struct event_base *base, const struct kube_settings *settings)
{
    struct kube_api *api = calloc(1, sizeof *api);
    if (!api || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(api);
        return NULL;
    }
    api->settings = settings;
    api->base = base;
    TAILQ_INIT(&api->ready);
    api->timer = evtimer_new(base, act, api);
    api->delivery = evtimer_new(base, deliver, api);
    CURLM *multi = api->multi = curl_multi_init();
    if (multi && api->timer && api->delivery &&
        !curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket) &&
        !curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, api) &&
        !curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer) &&
        !curl_multi_setopt(multi, CURLMOPT_TIMERDATA, api) &&
        !curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)CONNECTION_LIMIT) &&
        !curl_multi_setopt(multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)CONNECTION_LIMIT))
        return api;
    kube_api_free(api);
    return NULL;
}

void kube_api_free(struct kube_api *api)
{
    if (!api)
        return;
    curl_multi_cleanup(api->multi);
    if (api->timer)
        event_free(api->timer);
    if (api->delivery)
        event_free(api->delivery);
    curl_global_cleanup();
    free(api);
}

__attribute__((format(printf, 5, 0))) static void start(struct kube_api *api,
                                                        struct kube_call *call, const char *method,
                                                        const struct content *content,
                                                        const char *path_format, va_list arguments)
{
    char url[URL_SIZE] = "";
    text_append(url, sizeof url, "%s", api->settings->api_server);
    text_vappend(url, sizeof url, path_format, arguments);
    struct kube_transfer *transfer =
        transfer_new(api->settings, method, url, content, call->line != NULL);
    call->api = api;
    call->transfer = transfer;
    if (transfer && !transfer->has_ended &&
        (curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, call) ||
         curl_easy_setopt(transfer->easy, CURLOPT_WRITEFUNCTION, receive) ||
         curl_easy_setopt(transfer->easy, CURLOPT_WRITEDATA, call) ||
         curl_multi_add_handle(api->multi, transfer->easy)))
        transfer_end(transfer, CURLE_FAILED_INIT);
    if (!transfer || transfer->has_ended)
        make_ready(call);
}

void kube_api_call(struct kube_api *api, struct kube_call *call, const char *method,
                   struct json_writer *body, const char *path_format, ...)
{
    struct content content = {0};
    struct status unused;
    if (body) {
        content.header = text_equal(method, "PATCH") ? "Content-Type: application/merge-patch+json"
                                                     : "Content-Type: application/json";
        content.bytes.data = json_writer_text(body, &unused);
        content.bytes.size = body->size;
    }
    va_list arguments;
    va_start(arguments, path_format);
    start(api, call, method, &content, path_format, arguments);
    va_end(arguments);
    if (body)
        json_writer_clear(body);
}

void kube_api_call_protobuf(struct kube_api *api, struct kube_call *call,
                            const struct kube_bytes *body, const char *path_format, ...)
{
    const struct content content = body ? (struct content){"Content-Type: " PROTOBUF, *body, false}
                                        : (struct content){.wants_protobuf = true};
    va_list arguments;
    va_start(arguments, path_format);
    start(api, call, body ? "PUT" : "GET", &content, path_format, arguments);
    va_end(arguments);
}

bool kube_call_is_accepted(const struct kube_call *call)
{
    return call->transfer && transfer_http_status(call->transfer) == 200;
}

void kube_call_cancel(struct kube_call *call)
{
    if (call->api)
        transfer_free(detach(call));
}
