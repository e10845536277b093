#include "web/web.h"

#include <string.h>

#include "api/exchange.h"

/* With Trusted Types required and no policy allowed, no script can turn a string into markup. */
static const char security_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

bool web_may_name(const struct exchange *exchange, const struct request *request)
{
    return request ? request_is_of(request, exchange->call.project) : !exchange->call.project;
}

int64_t web_count_waiters(const struct fleet *fleet)
{
    return (int64_t)(fleet->allocations_by_state[ALLOCATION_QUEUED] +
                     fleet->allocations_by_state[ALLOCATION_WAITING]);
}

static void send_file(struct exchange *exchange, const char *name)
{
    const struct web_file *file = web_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (!file->name) {
        status_set(&exchange->status, STATUS_NOT_FOUND, "the web page has no file %s", name);
        exchange_fail(exchange);
        return;
    }
    exchange_set_header(exchange, "Content-Security-Policy", security_policy);
    exchange_set_header(exchange, "Referrer-Policy", "same-origin");
    /* An upgrade must not leave a browser with modules of two versions. */
    exchange_set_header(exchange, "Cache-Control", "no-cache");
    exchange_reply(exchange, 200, file->content_type, file->text, strlen(file->text));
}

static void route_get_page(struct exchange *exchange)
{
    send_file(exchange, "index.html");
}

static void route_get_file(struct exchange *exchange)
{
    send_file(exchange, exchange->name);
}

const struct route web_routes[] = {
    {"GET", "/", route_get_page, ADMIT_ANYONE, .on_standby = true},
    {"GET", "/ui/{name}", route_get_file, ADMIT_ANYONE, .on_standby = true},
    {0},
};
