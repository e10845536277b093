/* Allocations: their listing, and the life of each. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/long_poll.h"
#include "api/routes/page.h"
#include "api/routes/routes.h"
#include "api/tenant_view.h"
#include "ledger/allocations.h"
#include "model/limits.h"
#include "model/text.h"

enum {
    /* All but `queued`, since a client that knows no queue expects each to have a placement. */
    ANY_PLACED = -1,
    LONGEST_WAIT_SECONDS = 600
};

struct filter {
    const char *project;
    const char *owner;
    int state;
    bool overdue;
};

/* False once the page is full. */
static bool offer(struct exchange *exchange, struct page *page, const struct filter *filter,
                  const struct allocation *allocation)
{
    const struct request *request = allocation->request;
    /* Not offered, since the last id offered is the page's `next`. */
    if (!request_is_of(request, exchange->call.project))
        return true;
    bool matches = request_is_of(request, filter->project) &&
                   (!filter->owner || text_equal(filter->owner, request->owner)) &&
                   (!filter->overdue || allocation->overdue) &&
                   (filter->state == ANY_PLACED ? allocation->state != ALLOCATION_QUEUED
                                                : filter->state == (int)allocation->state);
    if (!page_offer(page, allocation->id, matches))
        return false;
    if (matches)
        tenant_write_allocation(exchange, allocation);
    return true;
}

static bool list_all(struct exchange *exchange, struct page *page, const struct filter *filter)
{
    const struct allocation *allocation = fleet_allocation_after(exchange->fleet, page->after);
    while (allocation && offer(exchange, page, filter, allocation))
        allocation = fleet_next_allocation(allocation);
    return true;
}

/* From the host's own tenants, so that the size of the fleet does not matter. */
static bool list_on_host(struct exchange *exchange, struct page *page, const struct filter *filter,
                         const char *name)
{
    const struct host *host = exchange_find_host(exchange, name);
    if (!host)
        return false;
    struct names ids = {0};
    const struct placement *tenant;
    LIST_FOREACH(tenant, &host->tenants, on_host)
        if (!page->after || strcmp(tenant->allocation->id, page->after) > 0)
            names_add(&ids, &exchange->arena, tenant->allocation->id);
    if (exchange->arena.failed)
        return status_no_memory(&exchange->status);
    if (!names_settle(&ids, SIZE_MAX, "id", &exchange->status))
        return false;
    for (size_t i = 0; i < ids.count; i++)
        if (!offer(exchange, page, filter, fleet_find_allocation(exchange->fleet, ids.items[i])))
            break;
    return true;
}

static void route_list_allocations(struct exchange *exchange)
{
    struct filter filter = {exchange_query(exchange, "project"), exchange_query(exchange, "owner"),
                            .state = ANY_PLACED};
    const char *host = exchange_query(exchange, "host");
    struct page page;
    bool ok =
        page_begin(&page, exchange, "allocations") &&
        exchange_query_choice(exchange, "state", allocation_state_names, ALLOCATION_STATE_COUNT,
                              &filter.state) &&
        exchange_query_flag(exchange, "overdue", &filter.overdue) &&
        exchange_confine_project(exchange, &filter.project) &&
        (host ? list_on_host(exchange, &page, &filter, host) : list_all(exchange, &page, &filter));
    page_end(&page);
    exchange_finish(exchange, ok, 200);
}

/* NULL stands for a failure. */
static void end_with(struct exchange *exchange, const struct allocation *allocation,
                     int http_status)
{
    if (allocation) {
        char etag[32];
        snprintf(etag, sizeof etag, "\"%" PRId64 "\"", allocation->generation);
        exchange_set_header(exchange, "ETag", etag);
        tenant_write_allocation(exchange, allocation);
    }
    exchange_finish(exchange, allocation != NULL, http_status);
}

static void route_get_allocation(struct exchange *exchange)
{
    int64_t seconds = 0;
    const struct allocation *allocation = NULL;
    if (exchange_query_number(exchange, "wait", 0, INT32_MAX, &seconds))
        allocation =
            ledger_find(exchange->ledger, &exchange->call, exchange->name, &exchange->status);
    if (!seconds || !allocation || !allocation_waits(allocation) ||
        !long_poll_begin(exchange, allocation->id, amount_min(seconds, LONGEST_WAIT_SECONDS)))
        end_with(exchange, allocation, 200);
}

static void route_allocate(struct exchange *exchange)
{
    const struct allocation *allocation = NULL;
    bool created = false;
    if (exchange_read_request(exchange, exchange_body(exchange)))
        allocation =
            ledger_allocate(exchange->ledger, &exchange->call, exchange->name, exchange->request,
                            &created, &exchange->report, &exchange->status);
    bool is_queued = allocation && allocation->state == ALLOCATION_QUEUED;
    end_with(exchange, allocation, is_queued ? 202 : created ? 201 : 200);
}

static bool read_release(struct exchange *exchange, struct release *release)
{
    int64_t instance = -1;
    if (!exchange_query_number(exchange, "instance", 0, LIMIT_INSTANCES - 1, &instance) ||
        !exchange_query_flag(exchange, "cordon", &release->cordon))
        return false;
    if (instance >= 0)
        release->instance = optional_of((int32_t)instance);
    if (release->cordon && exchange->call.project)
        return status_fail(&exchange->status, STATUS_FORBIDDEN,
                           "cordon: a token for one project cannot take cards from all");
    return true;
}

static void route_release(struct exchange *exchange)
{
    struct release release = {0};
    /* An instance that was named in a body by mistake must not release them all. */
    bool ok = exchange_read_nothing(exchange) && read_release(exchange, &release) &&
              ledger_release(exchange->ledger, &exchange->call, exchange->name, &release,
                             &exchange->status);
    exchange_finish(exchange, ok, 204);
}

static void route_confirm(struct exchange *exchange)
{
    const struct allocation *allocation = NULL;
    if (exchange_read_nothing(exchange))
        allocation =
            ledger_confirm(exchange->ledger, &exchange->call, exchange->name, &exchange->status);
    end_with(exchange, allocation, 200);
}

static void route_amend(struct exchange *exchange)
{
    const struct allocation *allocation = NULL;
    if (exchange_read_request(exchange, exchange_body(exchange)))
        allocation = ledger_amend(exchange->ledger, &exchange->call, exchange->name,
                                  exchange->request, &exchange->report, &exchange->status);
    end_with(exchange, allocation, 200);
}

static void route_renew(struct exchange *exchange)
{
    const struct allocation *allocation = NULL;
    struct json body = exchange_body(exchange);
    int64_t seconds =
        json_integer(json_required(json_get(body, "lease_seconds")), 1, LIMIT_SECONDS, 0);
    if (json_finish(body))
        allocation = ledger_renew(exchange->ledger, &exchange->call, exchange->name, seconds,
                                  &exchange->report, &exchange->status);
    end_with(exchange, allocation, 200);
}

static bool read_move_order(struct exchange *exchange, struct move_order *order)
{
    struct json body = exchange_optional_body(exchange);
    order->from = json_name(json_get(body, "from"));
    order->hosts = json_some_names(json_get(body, "hosts"), LIMIT_HOST_NAMES, &exchange->arena);
    return json_finish(body);
}

static void route_move(struct exchange *exchange)
{
    const struct allocation *allocation = NULL;
    struct move_order order;
    if (read_move_order(exchange, &order))
        allocation = ledger_move(exchange->ledger, &exchange->call, exchange->name, &order,
                                 &exchange->report, &exchange->status);
    end_with(exchange, allocation, 200);
}

/* It takes the body that started the move, and ends the whole move whatever that says. */
static void route_abort(struct exchange *exchange)
{
    const struct allocation *allocation = NULL;
    struct move_order order;
    if (read_move_order(exchange, &order))
        allocation =
            ledger_abort(exchange->ledger, &exchange->call, exchange->name, &exchange->status);
    end_with(exchange, allocation, 200);
}

const struct route allocation_routes[] = {
    {"GET", "/v1/allocations", route_list_allocations, ADMIT_READERS,
     .query = "limit after host project owner state overdue"},
    {"GET", "/v1/allocations/{id}", route_get_allocation, ADMIT_READERS, .query = "wait"},
    {"PUT", "/v1/allocations/{id}", route_allocate, ADMIT_SCHEDULERS, .body_limit = BODY_DOCUMENT},
    {"DELETE", "/v1/allocations/{id}", route_release, ADMIT_SCHEDULERS, BODY_SMALL,
     .query = "instance cordon"},
    {"POST", "/v1/allocations/{id}/confirm", route_confirm, ADMIT_SCHEDULERS,
     .body_limit = BODY_SMALL},
    {"POST", "/v1/allocations/{id}/amend", route_amend, ADMIT_SCHEDULERS,
     .body_limit = BODY_DOCUMENT},
    {"POST", "/v1/allocations/{id}/renew", route_renew, ADMIT_SCHEDULERS, .body_limit = BODY_SMALL},
    {"POST", "/v1/allocations/{id}/move", route_move, ADMIT_SCHEDULERS,
     .body_limit = BODY_DOCUMENT},
    {"POST", "/v1/allocations/{id}/abort", route_abort, ADMIT_SCHEDULERS,
     .body_limit = BODY_DOCUMENT},
    {0},
};
