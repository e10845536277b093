#include "api/router.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/access.h"
#include "api/adapter.h"
#include "ledger/queue.h"
#include "model/text.h"

static const struct http_problem not_leader = {
    503, "not_leader", "this server is not the leader; try another, or later"};
static const struct http_problem not_json = {415, "unsupported_media_type",
                                             "Content-Type: must be application/json"};
static const struct http_problem over_rate = {
    429, "rate_limited", "this token sends more requests a second than [limits] token_rate allows"};
static const struct http_problem body_unread = {
    503, "unavailable", "the request was not allowed when it began, but is now; send it again"};

static bool find_route(const struct server *server, struct exchange *exchange)
{
    const char *method =
        strcmp(exchange->http->method, "HEAD") == 0 ? "GET" : exchange->http->method;
    for (const struct mount *mount = server->mounts; mount->routes; mount++) {
        for (const struct route *route = mount->routes; route->path; route++) {
            if (strcmp(route->method, method) == 0 &&
                target_matches(exchange->http->target, route->path)) {
                exchange->route = route;
                exchange->context = mount->state;
                return true;
            }
        }
    }
    return false;
}

static void refuse_unrouted(const struct server *server, struct exchange *exchange)
{
    char methods[64] = "";
    for (const struct mount *mount = server->mounts; mount->routes; mount++)
        for (const struct route *route = mount->routes; route->path; route++)
            if (target_matches(exchange->http->target, route->path))
                text_append(methods, sizeof methods, "%s%s", *methods ? ", " : "", route->method);
    struct status *status = &exchange->status;
    if (*methods) {
        status_set(status, STATUS_INVALID, "this path takes %s, not %s", methods,
                   exchange->http->method);
        exchange_set_header(exchange, "Allow", methods);
        exchange_refuse(exchange, (struct http_problem){405, "method_not_allowed", status->detail});
        return;
    }
    status_set(status, STATUS_NOT_FOUND, "there is no route %.*s",
               (int)strcspn(exchange->http->target, "?"), exchange->http->target);
    exchange_fail(exchange);
}

static size_t body_limit(const struct route *route)
{
    return route->body_limit ? route->body_limit : BODY_SMALL;
}

static bool check_body_size(const struct exchange *exchange, struct status *status)
{
    size_t limit = body_limit(exchange->route);
    return exchange->body_size <= limit ||
           status_fail(
               status, STATUS_TOO_LARGE, "the body has %s bytes, and this route takes up to %s",
               text_grouped((int64_t)exchange->body_size).text, text_grouped((int64_t)limit).text);
}

/* A proxy that compresses makes a tag weak, and people leave out the quotes. */
static bool read_if_match(const char *header, int64_t *generation, struct status *status)
{
    if (!header || strcmp(header, "*") == 0)
        return true;
    const char *tag = text_begins(header, "W/") ? header + 2 : header;
    const char *quote = *tag == '"' ? "\"" : "";
    const char *digits = tag + strlen(quote);
    size_t count = strspn(digits, "0123456789");
    if (!count || strcmp(digits + count, quote) != 0)
        return status_fail(status, STATUS_INVALID,
                           "If-Match: must be one generation, such as \"42\"");
    errno = 0;
    *generation = strtoll(digits, NULL, 10);
    return (*generation && !errno) ||
           status_fail(status, STATUS_STALE_GENERATION, "If-Match: %s was never a generation", tag);
}

static bool read_target(struct exchange *exchange, struct status *status)
{
    const struct route *route = exchange->route;
    struct target_form form = {route->path, route->query,
                               strcmp(route->method, "GET") == 0 ? NULL : "reason"};
    if (!target_decode(exchange->http->target, &form, &exchange->arena, &exchange->target, status))
        return false;
    exchange->name = exchange->target.parameters[0];
    exchange->call.reason = exchange_query(exchange, "reason");
    return true;
}

static bool check_books(struct exchange *exchange, struct status *status)
{
    const struct server *server = exchange->server;
    if (!store_loss(server->store) || exchange->route->on_standby)
        return true;
    if (!exchange->route->after_loss || !store_can_rescue(server->store))
        return status_fail(status, STATUS_UNAVAILABLE, "%s", store_loss(server->store));
    exchange->ledger = server->ledger;
    exchange->fleet = ledger_fleet(server->ledger);
    return true;
}

/* False with a problem, or else with no route or with the exchange's status. */
static bool check(struct exchange *exchange, const struct http_problem **problem)
{
    const struct http_request *http = exchange->http;
    struct status *status = &exchange->status;
    if (!http->problem.http_status && !find_route(exchange->server, exchange))
        return false;
    if (http->problem.http_status)
        *problem = &http->problem;
    else if (http->is_over_rate)
        *problem = &over_rate;
    else if (!exchange->ledger && !exchange->route->on_standby &&
             !store_loss(exchange->server->store))
        *problem = &not_leader;
    else if (!check_books(exchange, status) || !read_target(exchange, status) ||
             !access_admit(exchange, status) || !check_body_size(exchange, status) ||
             !read_if_match(http->headers[HEADER_IF_MATCH], &exchange->call.generation, status))
        return false;
    else if (!access_allows_content_type(exchange))
        *problem = &not_json;
    return !*problem;
}

static void dispatch(struct exchange *exchange)
{
    const struct http_problem *problem = NULL;
    bool passes = check(exchange, &problem);
    /* A caller that kept its connection through a balancer would never reach the new leader. */
    if (problem == &not_leader)
        exchange->http->keeps_connection = false;
    if (passes && !exchange->http->has_unread_body)
        access_serve(exchange);
    else if (passes || problem)
        exchange_refuse(exchange, passes ? body_unread : *problem);
    else if (exchange->route)
        exchange_fail(exchange);
    else
        refuse_unrouted(exchange->server, exchange);
}

static void begin(struct exchange *exchange, struct server *server, struct ledger *ledger,
                  struct instant now, struct http_request *request)
{
    *exchange = (struct exchange){
        .server = server,
        .ledger = ledger,
        .fleet = ledger ? ledger_fleet(ledger) : NULL,
        .body = request->body,
        .body_size = request->body_size,
        .call.now = now,
        .http = request,
    };
}

void router_screen(struct server *server, struct ledger *ledger, struct instant now,
                   struct http_request *head, struct http_screening *screening)
{
    struct exchange exchange;
    const struct http_problem *problem = NULL;
    begin(&exchange, server, ledger, now, head);
    bool passes = check(&exchange, &problem);
    screening->body_limit = passes ? body_limit(exchange.route) : 0;
    screening->has_token = exchange.has_token && exchange.call.actor;
    if (screening->has_token)
        snprintf(screening->caller, sizeof screening->caller, "token %s", exchange.call.actor);
    else if (exchange.caller == ADMIT_PEER)
        snprintf(screening->caller, sizeof screening->caller, "peer");
    arena_clear(&exchange.arena);
}

static void serve_or_defer(struct exchange *exchange, void (*serve)(struct exchange *exchange))
{
    const struct server *server = exchange->server;
    int64_t deferrals = ledger_deferrals(server->ledger);
    serve(exchange);
    if (exchange->is_put_off) {
        arena_clear(&exchange->arena);
        free(exchange);
    } else if (exchange->is_answered && ledger_deferrals(server->ledger) != deferrals) {
        exchange_defer(exchange);
    }
}

void router_dispatch(struct server *server, struct ledger *ledger, struct instant now,
                     struct http_request *request)
{
    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        request->send_reply(request, &http_no_memory_reply);
        return;
    }
    begin(exchange, server, ledger, now, request);
    serve_or_defer(exchange, dispatch);
}

void server_serve_kept(struct exchange *exchange, void (*handler)(struct exchange *exchange))
{
    ledger_catch_up(exchange->ledger, server_now(exchange->server));
    serve_or_defer(exchange, handler);
}

void router_print(const struct server *server, FILE *stream)
{
    for (const struct mount *mount = server->mounts; mount->routes; mount++)
        for (const struct route *route = mount->routes; route->path; route++)
            fprintf(stream, "%s %s %s\n", route->method, route->path,
                    access_describe(route->admits).text);
}
