/* The waiters in their order, with what is kept for each. */
#include "ledger/queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/routes/page.h"
#include "api/routes/routes.h"
#include "api/tenant_view.h"
#include "wire/record_json.h"
#include "wire/report_json.h"

struct queue_view {
    struct exchange *exchange;
    const char *project; /* NULL for all */
    int64_t after;       /* a position */
    struct labels plans; /* by the waiter's id, as JSON */
    struct labels no_plan_reasons;
};

static bool is_wanted(const struct queue_view *view, const struct allocation *waiter,
                      int64_t position)
{
    return position > view->after && request_is_of(waiter->request, view->project);
}

static void add_plan(struct queue_view *view, const struct allocation *waiter)
{
    struct arena *arena = &view->exchange->arena;
    struct json_writer json = {0};
    struct plan plan = {0};
    struct status why;
    if (ledger_plan_for_waiter(view->exchange->ledger, waiter, &plan, &why))
        wire_write_plan(&json, NULL, &plan);
    const char *text = json.size ? json_writer_text(&json, &why) : NULL;
    labels_set(text ? &view->plans : &view->no_plan_reasons, arena, waiter->id,
               text ? text : why.detail);
    json_writer_clear(&json);
    arena_clear(&plan.arena);
}

/* They share the steps of one request, and come first so that they take none from the estimates. */
static void make_plans(struct queue_view *view)
{
    struct exchange *exchange = view->exchange;
    placer_begin_request(ledger_placer(exchange->ledger));
    const struct promise *promise;
    TAILQ_FOREACH(promise, &exchange->fleet->promises, in_fleet) {
        struct allocation *waiter =
            promise->is_vague ? fleet_find_allocation(exchange->fleet, promise->name) : NULL;
        if (waiter && waiter->state == ALLOCATION_QUEUED &&
            is_wanted(view, waiter,
                      queue_standing(ledger_queue(exchange->ledger), waiter, false).position))
            add_plan(view, waiter);
    }
    placer_end_request(ledger_placer(exchange->ledger));
}

static void write_plan(const struct queue_view *view, const char *id)
{
    struct json_writer *reply = &view->exchange->json;
    const char *plan = labels_get(&view->plans, id), *why = labels_get(&view->no_plan_reasons, id);
    if (plan) {
        json_put_raw(reply, "plan", plan, strlen(plan));
    } else if (why) {
        json_put_null(reply, "plan");
        json_put_text(reply, "no_plan_reason", why);
    }
}

static void write_earmark(const struct queue_view *view, const struct allocation *waiter,
                          const struct standing *standing)
{
    struct json_writer *reply = &view->exchange->json;
    const struct promise *earmark = standing->earmark;
    if (!earmark) {
        json_put_null(reply, "earmark");
        return;
    }
    json_begin_object(reply, "earmark");
    if (earmark->is_vague)
        json_put_null(reply, "from");
    else
        json_put_time(reply, "from", earmark->span.from_ms);
    wire_write_placements(reply, "placements", &earmark->placements);
    json_put_integer(reply, "idle_cards", standing->idle_cards);
    write_plan(view, waiter->id);
    json_end_object(reply);
}

static void write_waiter(const struct queue_view *view, const struct allocation *waiter)
{
    struct json_writer *reply = &view->exchange->json;
    json_begin_object(reply, NULL);
    json_put_text(reply, "id", waiter->id);
    const struct standing standing = tenant_write_standing(view->exchange, waiter);
    json_put_time(reply, "created_at", waiter->created_ms);
    wire_write_request(reply, "request", waiter->request);
    write_earmark(view, waiter, &standing);
    json_end_object(reply);
}

/* A page ends at a position and not at an id, since that waiter may have started by the next. */
static void route_list_queue(struct exchange *exchange)
{
    struct queue_view view = {exchange, .project = exchange_query(exchange, "project")};
    int64_t position = 0;
    char last[24] = "";
    struct page page;
    if (!page_begin(&page, exchange, "waiters") ||
        (page.after && !exchange_query_number(exchange, "after", 0, INT32_MAX, &view.after)) ||
        !exchange_confine_project(exchange, &view.project)) {
        exchange_fail(exchange);
        return;
    }
    if (!exchange->call.project)
        make_plans(&view);
    for (struct allocation *waiter;
         (waiter = queue_next(ledger_queue(exchange->ledger), &position));) {
        if (!is_wanted(&view, waiter, position))
            continue;
        if (!page_offer(&page, last, true))
            break;
        snprintf(last, sizeof last, "%" PRId64, position);
        write_waiter(&view, waiter);
    }
    page_end_list(&page);
    if (!exchange->call.project)
        json_put_integer(&exchange->json, "idle_cards",
                         queue_idle_cards(ledger_queue(exchange->ledger)));
    json_end_object(&exchange->json);
    exchange_finish(exchange, true, 200);
}

const struct route queue_routes[] = {
    {"GET", "/v1/queue", route_list_queue, ADMIT_READERS, .query = "limit after project"},
    {0},
};
