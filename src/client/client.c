/* With several servers, each is asked whether it leads before a call is sent to it, so that a
 * frozen one costs a second and is handed no change that it might apply when it wakes. */
#include "client/client.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/endpoint.h"
#include "model/text.h"
#include "system/clock.h"
#include "wire/report_json.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    DEFAULT_FAILOVER_MS = 10000,
    CONNECT_TIMEOUT_MS = 5000,
    PROBE_TIMEOUT_MS = 1500,
    ROUND_PAUSE_MS = 200,
    STOP_CHECK_MS = 100,
    REPLY_LIMIT_BYTES = 1 << 30,
};

struct client {
    CURL *curl;
    struct client_config config;
    struct endpoints endpoints;
    size_t current;
    bool current_leads;
    const char *authorization;
    char error[CURL_ERROR_SIZE];
    struct arena arena;
};

struct transfer {
    CURL *curl;
    FILE *download;
    struct client_reply *reply;
    size_t capacity;
};

static const char *setting(const char *given, const char *variable, const char *fallback)
{
    const char *inherited = getenv(variable);
    return given ? given : inherited && *inherited ? inherited : fallback;
}

static bool is_stopping(const struct client *client)
{
    return client->config.should_stop && client->config.should_stop(client->config.context);
}

static bool configure(struct client *client, const struct client_config *config,
                      struct status *status)
{
    struct arena *arena = &client->arena;
    client->config = (struct client_config){
        .ca_file = arena_text(arena, setting(config->ca_file, "BERTH_CA_FILE", NULL)),
        .timeout_ms = config->timeout_ms ? config->timeout_ms : DEFAULT_TIMEOUT_MS,
        .failover_ms = config->failover_ms ? config->failover_ms : DEFAULT_FAILOVER_MS,
        .should_stop = config->should_stop,
        .context = config->context,
    };
    client->curl = curl_easy_init();
    if (!client->curl || arena->failed)
        return status_no_memory(status);
    return endpoints_parse(setting(config->servers, "BERTH_SERVER", "http://127.0.0.1:7420"), arena,
                           &client->endpoints, status) &&
           endpoint_read_token(config->token_file, arena, &client->authorization, status);
}

struct client *client_new(const struct client_config *config, struct status *status)
{
    struct client *client = calloc(1, sizeof *client);
    if (client ? configure(client, config, status) : status_no_memory(status))
        return client;
    client_free(client);
    return NULL;
}

void client_free(struct client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    arena_clear(&client->arena);
    free(client);
}

void client_reply_clear(struct client_reply *reply)
{
    free(reply->body);
    *reply = (struct client_reply){0};
}

static int response_code(CURL *curl)
{
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return (int)code;
}

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    if (transfer->download && response_code(transfer->curl) == 200)
        return fwrite(bytes, one, size, transfer->download);
    struct client_reply *reply = transfer->reply;
    size_t needed = reply->size + size + 1;
    if (needed > transfer->capacity) {
        char *body = needed <= REPLY_LIMIT_BYTES ? realloc(reply->body, 2 * needed) : NULL;
        if (!body)
            return 0;
        reply->body = body;
        transfer->capacity = 2 * needed;
    }
    memcpy(reply->body + reply->size, bytes, size);
    reply->size += size;
    reply->body[reply->size] = '\0';
    return size;
}

static int check_stop(void *client, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                      curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return is_stopping(client);
}

/* NULL when memory runs out. */
static struct curl_slist *make_headers(const struct client *client, const struct client_call *call)
{
    char if_match[48];
    snprintf(if_match, sizeof if_match, "If-Match: \"%" PRId64 "\"", call->if_match);
    const char *lines[] = {"Content-Type: application/json", "Expect:", "Berth-Conditions: true",
                           client->authorization, call->if_match ? if_match : NULL};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct curl_slist *longer = lines[i] ? curl_slist_append(headers, lines[i]) : headers;
        if (!longer) {
            curl_slist_free_all(headers);
            return NULL;
        }
        headers = longer;
    }
    return headers;
}

static void set_connection(struct client *client, const struct client_call *call, long timeout_ms)
{
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->error);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "berth/" BERTH_VERSION);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    if (call->download) { /* which may take any time, as long as it moves */
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout_ms / 1000 + 1);
    } else {
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    }
    if (client->endpoints.items[client->current].is_loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (client->config.ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->config.ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
}

static CURLcode perform(struct client *client, const struct client_call *call, int64_t timeout_ms,
                        struct client_reply *reply)
{
    CURL *curl = client->curl;
    curl_easy_reset(curl);
    client->error[0] = '\0';
    if (call->download &&
        (fseek(call->download, 0, SEEK_SET) != 0 || ftruncate(fileno(call->download), 0) != 0))
        return CURLE_WRITE_ERROR;
    struct arena arena = {0};
    const char *url =
        arena_format(&arena, "%s%s", client->endpoints.items[client->current].url, call->path);
    struct curl_slist *headers = make_headers(client, call);
    struct transfer transfer = {.curl = curl, .download = call->download, .reply = reply};
    set_connection(client, call, (long)timeout_ms);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    if (call->body || text_equal(call->method, "POST"))
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body ? call->body : "");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    CURLcode result = url && headers ? curl_easy_perform(curl) : CURLE_OUT_OF_MEMORY;
    curl_slist_free_all(headers);
    arena_clear(&arena);
    return result;
}

static bool fail_transfer(const struct client *client, CURLcode result, struct status *status)
{
    const char *url = client->endpoints.items[client->current].url;
    const char *cause = *client->error ? client->error : curl_easy_strerror(result);
    switch (result) {
    case CURLE_OUT_OF_MEMORY:
        return status_no_memory(status);
    case CURLE_COULDNT_CONNECT:
        return status_fail(status, STATUS_UNAVAILABLE, "%s: cannot connect; is berthd running?",
                           url);
    case CURLE_WRITE_ERROR:
        return status_fail(status, STATUS_FAILED, "%s: there is no room for the answer", url);
    case CURLE_PEER_FAILED_VERIFICATION:
        return status_fail(status, STATUS_FAILED,
                           "%s: %s (BERTH_CA_FILE names the authority to trust)", url, cause);
    case CURLE_SSL_CACERT_BADFILE:
        return status_fail(status, STATUS_FAILED, "%s: %s", url, cause);
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
        return status_fail(status, STATUS_UNAVAILABLE, "%s: %s%s", url, cause,
                           strncmp(url, "http:", 5) ? "" : " (a server with TLS needs https://)");
    default:
        return status_fail(status, STATUS_UNAVAILABLE, "%s: %s", url, cause);
    }
}

static bool attempt(struct client *client, const struct client_call *call, int64_t timeout_ms,
                    struct client_reply *reply, struct status *status)
{
    client_reply_clear(reply);
    CURLcode result = perform(client, call, timeout_ms, reply);
    if (result != CURLE_OK)
        return fail_transfer(client, result, status);
    int code = reply->http_status = response_code(client->curl);
    if (code / 100 == 2)
        return true;
    if (!reply->body || !wire_parse_problem(reply->body, reply->size, status))
        status_set(status, code == 413 ? STATUS_TOO_LARGE : STATUS_FAILED, "%s: answered HTTP %d%s",
                   client->endpoints.items[client->current].url, code,
                   code == 413 ? ": the request is too large" : "");
    if (code >= 502 && code <= 504)
        status->code = STATUS_UNAVAILABLE;
    return false;
}

/* After a 429 nothing was done, so any call may be sent again. It waits as long as it is told to,
 * if that is within the call's time. */
static bool attempt_patiently(struct client *client, const struct client_call *call,
                              struct client_reply *reply, struct status *status)
{
    int64_t end_ms = clock_now().monotonic_ms + client->config.timeout_ms;
    while (!attempt(client, call, client->config.timeout_ms, reply, status)) {
        curl_off_t seconds = 0;
        curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);
        seconds = seconds > 0 ? seconds : 1;
        int64_t now_ms = clock_now().monotonic_ms;
        if (reply->http_status != 429 || seconds > (end_ms - now_ms) / 1000)
            return false;
        while (clock_now().monotonic_ms < now_ms + seconds * 1000) {
            if (is_stopping(client))
                return false;
            usleep(STOP_CHECK_MS * 1000);
        }
    }
    return true;
}

/* Any answer but "unavailable" will do, since the call itself reports a refusal better. */
static bool may_lead(struct client *client, struct status *status)
{
    if (client->endpoints.count == 1 || client->current_leads)
        return true;
    const struct client_call probe = {.method = "GET", .path = "/readyz"};
    struct client_reply reply = {0};
    bool ready = attempt(client, &probe, PROBE_TIMEOUT_MS, &reply, status);
    bool answered = reply.http_status != 0;
    client_reply_clear(&reply);
    return ready || (answered && status->code != STATUS_UNAVAILABLE);
}

/* Tries each server once. `*resent` is set if one of them may have had the call. */
static bool try_servers(struct client *client, const struct client_call *call,
                        struct client_reply *reply, bool *resent, struct status *status)
{
    char causes[STATUS_DETAIL_SIZE] = "";
    for (size_t tried = 0; tried < client->endpoints.count; tried++) {
        if (may_lead(client, status)) {
            bool done = attempt_patiently(client, call, reply, status);
            reply->resent = *resent;
            client->current_leads = done || status->code != STATUS_UNAVAILABLE;
            if (client->current_leads || client->endpoints.count == 1)
                return done;
            *resent = true;
        }
        text_append(causes, sizeof causes, "%s%s", tried ? "; " : "", status->detail);
        client->current = (client->current + 1) % client->endpoints.count;
    }
    return status_fail(status, STATUS_UNAVAILABLE, "no server leads: %s", causes);
}

bool client_send(struct client *client, const struct client_call *call, struct client_reply *reply,
                 struct status *status)
{
    *reply = (struct client_reply){0};
    if (!call->path)
        return status_no_memory(status);
    int64_t deadline_ms = clock_now().monotonic_ms + client->config.failover_ms;
    bool resent = false;
    while (!try_servers(client, call, reply, &resent, status)) {
        if (status->code != STATUS_UNAVAILABLE || client->endpoints.count == 1 ||
            clock_now().monotonic_ms >= deadline_ms || is_stopping(client))
            return false;
        usleep(ROUND_PAUSE_MS * 1000);
    }
    return true;
}

static const char *append_escaped(struct arena *arena, const char *path, const char *text)
{
    char *escaped = path ? curl_easy_escape(NULL, text, 0) : NULL;
    path = escaped ? arena_format(arena, "%s%s", path, escaped) : NULL;
    curl_free(escaped);
    return path;
}

const char *client_path(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *path = "";
    for (const char *mark; path && (mark = strstr(format, "%s")); format = mark + 2) {
        path = arena_format(arena, "%s%.*s", path, (int)(mark - format), format);
        path = append_escaped(arena, path, va_arg(arguments, const char *));
    }
    va_end(arguments);
    return path ? arena_format(arena, "%s%s", path, format) : NULL;
}

const char *client_query(struct arena *arena, const char *path, const char *key, const char *value)
{
    if (!path || !value)
        return path;
    path = arena_format(arena, "%s%c%s=", path, strchr(path, '?') ? '&' : '?', key);
    return append_escaped(arena, path, value);
}
