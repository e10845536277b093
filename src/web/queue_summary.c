/* What the page's Queue needs beside /v1/queue: its totals, where a page of it begins, and the
 * allocations that wait for a plan's room. */
#include "api/tenant_view.h"
#include "ledger/queue.h"
#include "model/text.h"
#include "web/web.h"

enum {
    FEW_WAITING = 20
};

static bool is_of(const struct allocation *allocation, const char *project)
{
    return !project || text_equal(project, allocation->request->project);
}

/* `after` is the position of the last of those that are skipped. */
static void write_queued(struct exchange *exchange, const char *project, int64_t skip)
{
    int64_t position = 0, after = 0, count = 0, cards = 0, oldest_ms = TIME_NEVER;
    for (const struct allocation *waiter;
         (waiter = queue_next(ledger_queue(exchange->ledger), &position));) {
        if (!is_of(waiter, project))
            continue;
        after = count++ < skip ? position : after;
        cards += (int64_t)waiter->request->instances * waiter->request->metered_count;
        oldest_ms = amount_min(oldest_ms, waiter->created_ms);
    }
    json_put_integer(&exchange->json, "queued", count);
    json_put_integer(&exchange->json, "after", after);
    json_put_integer(&exchange->json, "cards", cards);
    if (count)
        json_put_time(&exchange->json, "oldest", oldest_ms);
}

static void write_waiting(struct exchange *exchange, const char *project)
{
    int64_t count = 0;
    size_t left = exchange->fleet->allocations_by_state[ALLOCATION_WAITING];
    json_begin_array(&exchange->json, "waiting");
    for (const struct allocation *at = fleet_allocation_after(exchange->fleet, NULL); at && left;
         at = fleet_next_allocation(at)) {
        if (at->state != ALLOCATION_WAITING)
            continue;
        left--;
        if (is_of(at, project) && count++ < FEW_WAITING)
            tenant_write_allocation(exchange, at);
    }
    json_end_array(&exchange->json);
    json_put_integer(&exchange->json, "waiting_count", count);
}

static void route_get_queue_summary(struct exchange *exchange)
{
    const char *project = exchange_query(exchange, "project");
    int64_t skip = 0;
    bool ok = exchange_query_number(exchange, "skip", 0, INT32_MAX, &skip) &&
              exchange_confine_project(exchange, &project);
    if (ok) {
        json_begin_object(&exchange->json, NULL);
        json_put_time(&exchange->json, "now", exchange->call.now.wall_ms);
        write_queued(exchange, project, skip);
        write_waiting(exchange, project);
        json_end_object(&exchange->json);
    }
    exchange_finish(exchange, ok, 200);
}

const struct route queue_summary_routes[] = {
    {"GET", "/ui/data/queue", route_get_queue_summary, ADMIT_READERS, .query = "project skip"},
    {0},
};
