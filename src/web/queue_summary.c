/* What the page's Queue needs beside /v1/queue: its totals, where a page of it begins, and the
 * allocations that wait for a plan's room. */
#include "api/tenant_view.h"
#include "ledger/queue.h"
#include "web/web.h"

enum {
    FEW_WAITING = 20,
    FEW_LEAVERS = 100
};

/* `after` is the position of the last of those that are skipped. */
static void write_queued(struct exchange *exchange, const char *project, int64_t skip)
{
    int64_t position = 0, after = 0, count = 0, cards = 0, oldest_ms = TIME_NEVER;
    for (const struct allocation *waiter;
         (waiter = queue_next(ledger_queue(exchange->ledger), &position));) {
        if (!request_is_of(waiter->request, project))
            continue;
        after = count++ < skip ? position : after;
        cards += (int64_t)waiter->request->instances * waiter->request->metered_count;
        oldest_ms = amount_min(oldest_ms, waiter->created_ms);
    }
    json_put_integer(&exchange->json, "queued", count);
    json_put_integer(&exchange->json, "after", after);
    json_put_integer(&exchange->json, "cards", cards);
    json_offer_time(&exchange->json, "oldest", oldest_ms);
}

static bool is_victim(const struct allocation *other, const struct allocation *waiter)
{
    return text_equal(other->evicted_by, waiter->id);
}

static bool is_mover(const struct allocation *other, const struct allocation *waiter)
{
    for (size_t i = 0; other->state == ALLOCATION_MOVING && i < other->placements.count; i++)
        for (size_t j = 0; j < waiter->placements.count; j++)
            if (other->placements.items[i].host == waiter->placements.items[j].host)
                return true;
    return false;
}

/* Their number, and the first ids that the caller may know. */
static void write_leavers(struct exchange *exchange, const char *key, const struct names *leaving,
                          const struct allocation *waiter,
                          bool (*is_chosen)(const struct allocation *, const struct allocation *))
{
    struct names ids = {0};
    int64_t count = 0;
    for (size_t i = 0; i < leaving->count; i++) {
        const struct allocation *other = fleet_find_allocation(exchange->fleet, leaving->items[i]);
        if (!is_chosen(other, waiter))
            continue;
        count++;
        if (ids.count < FEW_LEAVERS && web_may_name(exchange, other->request))
            names_add(&ids, &exchange->arena, other->id);
    }
    json_begin_object(&exchange->json, key);
    json_put_names(&exchange->json, "ids", &ids);
    json_put_integer(&exchange->json, "count", count);
    json_end_object(&exchange->json);
}

/* `leavers` has an item for each of `waiting`. With a name, they are of that allocation alone. */
static void write_waiting(struct exchange *exchange, const char *project, const char *name)
{
    struct json_writer *reply = &exchange->json;
    const struct allocation *shown[FEW_WAITING];
    struct names leaving = {0};
    int64_t count = 0;
    bool has_any = exchange->fleet->allocations_by_state[ALLOCATION_WAITING] > 0;
    json_begin_array(reply, "waiting");
    for (const struct allocation *at = fleet_allocation_after(exchange->fleet, NULL); at && has_any;
         at = fleet_next_allocation(at)) {
        if (at->evicted_by || at->state == ALLOCATION_MOVING)
            names_add(&leaving, &exchange->arena, at->id);
        if (at->state == ALLOCATION_WAITING && request_is_of(at->request, project) &&
            (!name || text_equal(name, at->id)) && count++ < FEW_WAITING)
            tenant_write_allocation(exchange, shown[count - 1] = at);
    }
    json_end_array(reply);
    json_put_integer(reply, "waiting_count", count);
    json_begin_array(reply, "leavers");
    for (int64_t i = 0; i < count && i < FEW_WAITING; i++) {
        json_begin_object(reply, NULL);
        write_leavers(exchange, "victims", &leaving, shown[i], is_victim);
        write_leavers(exchange, "movers", &leaving, shown[i], is_mover);
        json_end_object(reply);
    }
    json_end_array(reply);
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
        write_waiting(exchange, project, exchange_query(exchange, "name"));
        json_put_integer(&exchange->json, "of_all_projects", web_count_waiters(exchange->fleet));
        json_end_object(&exchange->json);
        ok = !exchange->arena.failed || status_no_memory(&exchange->status);
    }
    exchange_finish(exchange, ok, 200);
}

const struct route queue_summary_routes[] = {
    {"GET", "/ui/data/queue", route_get_queue_summary, ADMIT_READERS, .query = "project skip name"},
    {0},
};
