#include "placement/time/gang.h"

#include "placement/time/future.h"

enum {
    ORDERS = 4
};

struct attempt {
    struct placer *placer;
    const struct turn *turns;
    size_t count;
    struct terms terms;
    struct arena *arena;
    struct placements *places;
    struct status *status;
};

static bool place_one(const struct attempt *attempt, size_t index, bool is_on_earmark)
{
    const struct wait *wait = attempt->turns[index].wait;
    const struct terms terms = attempt->terms;
    struct placements *place = &attempt->places[index];
    if (is_on_earmark) {
        struct promise *kept = &wait->earmark->promise;
        if (!future_has_room(attempt->placer, kept, NULL, terms, attempt->status))
            return false;
        *place = placements_copy(attempt->arena, &kept->placements);
        return !attempt->arena->failed || status_no_memory(attempt->status);
    }
    struct query query;
    bool fits =
        query_open(&query, attempt->placer, wait->waiter->request, terms, attempt->status) &&
        placer_decide_query(&query, attempt->arena, place, attempt->status);
    query_close(&query);
    return fits;
}

static bool place_all(const struct attempt *attempt, size_t first, bool is_on_earmarks)
{
    struct fleet *fleet = attempt->placer->fleet;
    size_t done = 0;
    for (; done < attempt->count; done++) {
        const size_t index = (first + done) % attempt->count;
        if (!place_one(attempt, index, is_on_earmarks))
            break;
        const struct placements *place = &attempt->places[index];
        for (struct placement *part = place->items; part < place->items + place->count; part++) {
            part->request = attempt->turns[index].wait->waiter->request;
            fleet_charge(fleet, part);
        }
    }
    for (size_t i = 0; i < done; i++) {
        const struct placements *place = &attempt->places[(first + i) % attempt->count];
        for (size_t j = 0; j < place->count; j++)
            fleet_uncharge(fleet, &place->items[j]);
    }
    return done == attempt->count;
}

/* Returns whether each has one. */
static bool suspend_earmarks(const struct turn *turns, size_t count, bool are_suspended)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (turns[i].wait->earmark) {
            turns[i].wait->earmark->promise.is_suspended = are_suspended;
            found++;
        }
    }
    return found == count;
}

bool gang_find_room(struct placer *placer, const struct turn *turns, size_t count,
                    struct terms terms, struct arena *arena, struct placements *places,
                    struct status *status)
{
    const struct attempt attempt = {placer, turns, count, terms, arena, places, status};
    status->code = STATUS_NO_FIT;
    bool fits = suspend_earmarks(turns, count, true) && place_all(&attempt, 0, true);
    for (size_t first = 0;
         !fits && status->code != STATUS_NO_MEMORY && first < count && first < ORDERS; first++)
        fits = place_all(&attempt, (count - first) % count, false);
    suspend_earmarks(turns, count, false);
    return fits;
}

static bool is_among(struct digest_map *gangs, const struct request *request)
{
    return request->gang && digest_map_find(gangs, (struct digest){.low = line_gang_of(request)});
}

/* Only an earmark without a time lists its blockers. */
static bool depends_on(const struct fleet *fleet, const struct promise *kept,
                       struct digest_map *gangs)
{
    for (size_t i = 0; i < kept->blockers.count; i++) {
        const struct allocation *blocker = fleet_find_allocation(fleet, kept->blockers.items[i]);
        if (blocker && is_among(gangs, blocker->request))
            return true;
    }
    for (size_t i = 0; !kept->is_vague && i < kept->placements.count; i++) {
        const struct placement *part = &kept->placements.items[i];
        const struct host *host = fleet_find_host(fleet, part->host_name);
        for (const struct placement *tenant = host ? LIST_FIRST(&host->tenants) : NULL; tenant;
             tenant = LIST_NEXT(tenant, on_host))
            for (size_t j = 0; j < part->grant_count; j++)
                if (placement_holds(tenant, &part->grants[j]) && is_among(gangs, tenant->request))
                    return true;
    }
    return false;
}

bool gang_suspend_dependants(struct queue *queue, struct digest_map *gangs)
{
    bool has_any = false;
    for (size_t i = 0; i < queue->earmark_count; i++)
        queue->earmarks[i]->promise.is_suspended = false;
    for (size_t i = 0; gangs && i < queue->earmark_count; i++) {
        const struct earmark *earmark = queue->earmarks[i];
        if (earmark->promise.is_behind || !depends_on(queue->fleet, &earmark->promise, gangs))
            continue;
        has_any = true;
        const uint64_t gang = line_gang_of(earmark->request);
        for (size_t j = 0; j < queue->earmark_count; j++)
            queue->earmarks[j]->promise.is_suspended |=
                i == j || (gang && gang == line_gang_of(queue->earmarks[j]->request));
    }
    return has_any;
}
