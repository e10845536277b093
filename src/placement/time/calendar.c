#include "placement/calendar.h"

#include "placement/rules/rules.h"
#include "placement/time/future.h"
#include "placement/time/kept.h"
#include "placement/time/soonest.h"

/* Enough to see every host at the wanted time, and on a small fleet at every later one. */
enum {
    LEAST_VISITS = 8192,
    VISITS_PER_HOST = 4
};

bool calendar_find(struct placer *placer, const struct request *request, struct span wanted,
                   struct arena *arena, struct promise *found, struct status *status)
{
    const int64_t from_ms = amount_max(wanted.from_ms, placer->fleet->now_ms);
    struct seeking seeking = {placer,
                              request,
                              {.has_whole_quota = true, .overlooks_budget = true},
                              from_ms,
                              amount_max(wanted.until_ms - from_ms, 1),
                              .visits = LEAST_VISITS +
                                        VISITS_PER_HOST * (int64_t)placer->fleet->host_count,
                              .arena = arena,
                              .status = status};
    struct promise soonest;
    if (!soonest_find(&seeking, &soonest))
        return status->code == STATUS_NO_FIT && soonest_ever(placer, request, status) &&
               status_fail(status, STATUS_NO_FIT,
                           "the hosts or cards that could take it are closed, or kept for others "
                           "without an end");
    if (soonest.is_vague) {
        char reason[REASON_SIZE] = "no time can be promised: it needs the room of ";
        say_blockers(reason, placer, &soonest.blockers, request->project);
        return status_fail(status, STATUS_NO_FIT, "%s", reason);
    }
    found->span = soonest.span.from_ms == from_ms ? wanted : soonest.span;
    found->placements = soonest.placements;
    return true;
}

bool calendar_holds(struct placer *placer, struct promise *promise, struct status *status)
{
    return soonest_holds(
        placer, promise,
        (struct terms){.overlooks_quota = true, .overlooks_earmarks = promise->is_booking}, status);
}

bool calendar_can_lengthen(struct placer *placer, struct promise *promise, struct status *status)
{
    return soonest_holds(placer, promise, (struct terms){.overlooks_quota = true}, status);
}

/* The soonest of the times that limit a lease. */
struct limit {
    struct placer *placer;
    struct allocation *allocation;
    int64_t end_ms;
    char *why;
};

/* If so, the caller goes on with the reason. */
static bool lowers(struct limit *limit, int64_t end_ms)
{
    if (end_ms >= limit->end_ms)
        return false;
    limit->end_ms = end_ms;
    limit->why[0] = '\0';
    return true;
}

static void mind_window(struct limit *limit, const char *name, struct span window)
{
    if (window.until_ms > limit->placer->fleet->now_ms && lowers(limit, window.from_ms))
        say(limit->why, "%s is closed for maintenance from %s", name,
            text_time(window.from_ms).text);
}

static bool meets(const struct limit *limit, const struct placements *held,
                  const struct promise *promise)
{
    for (size_t i = 0; i < held->count; i++)
        if (placements_use_host(&promise->placements, held->items[i].host_name))
            return true;
    const struct request *request = limit->allocation->request;
    return (request->use_count && promise->request->use_count) ||
           (request->group.name && text_equal(request->group.name, promise->request->group.name));
}

static void set_end(struct allocation *allocation, int64_t until_ms)
{
    struct placement *part;
    for (size_t i = 0; (part = allocation_part(allocation, i)); i++)
        part->until_ms = until_ms;
}

static bool holds_if_it_ends(const struct limit *limit, struct promise *promise, int64_t until_ms,
                             struct status *status)
{
    const struct terms terms = {.overlooks_quota = true,
                                .overlooks_state = true,
                                .overlooks_promises = promise->is_vague,
                                .overlooks_earmarks = promise->is_booking};
    set_end(limit->allocation, until_ms);
    bool holds = soonest_holds(limit->placer, promise, terms, status);
    set_end(limit->allocation, limit->allocation->lease_ends_ms);
    return holds;
}

static bool has_card_of(const struct placements *held, const struct promise *promise)
{
    for (const struct placement *own = held->items; own < held->items + held->count; own++)
        for (const struct placement *part = own->host->promised; part; part = part->next_promised)
            for (size_t i = 0; part->promise == promise && i < own->grant_count; i++)
                if (placement_is_on(part, own->grants[i].device))
                    return true;
    return false;
}

/* If another holder breaks the promise already, only the cards can tell. */
static bool is_in_the_way(const struct limit *limit, struct promise *promise)
{
    const struct allocation *allocation = limit->allocation;
    if (names_contain(&promise->blockers, allocation->id))
        return true;
    const struct span span = promise->span;
    promise->span = promise_span(limit->placer->fleet, promise);
    promise->span.from_ms = amount_max(promise->span.from_ms, limit->placer->fleet->now_ms + 1);
    struct status status;
    bool is_so =
        !holds_if_it_ends(limit, promise, TIME_NEVER, &status) &&
        (status.code == STATUS_NO_MEMORY || has_card_of(&allocation->placements, promise) ||
         has_card_of(&allocation->destination, promise) ||
         holds_if_it_ends(limit, promise, promise->span.from_ms, &status) ||
         status.code == STATUS_NO_MEMORY);
    promise->span = span;
    return is_so;
}

/* Whether only overdue holders, this one among them, keep a waiter from having a time. A loan would
 * then let them stay for ever, by renewing after each end. */
static bool waits_for_overdue(const struct limit *limit, const struct promise *promise)
{
    const struct fleet *fleet = limit->placer->fleet;
    if (!promise->is_vague || limit->allocation->lease_ends_ms > fleet->now_ms)
        return false;
    for (size_t i = 0; i < promise->blockers.count; i++) {
        const struct allocation *holder = fleet_find_allocation(fleet, promise->blockers.items[i]);
        if (holder && !holder->lease_ends_ms)
            return false;
    }
    return names_contain(&promise->blockers, limit->allocation->id);
}

static void mind_promise(struct limit *limit, struct promise *promise)
{
    const struct allocation *allocation = limit->allocation;
    const struct span span = promise_span(limit->placer->fleet, promise);
    if (promise_serves(promise, allocation->request)) {
        if (lowers(limit, span.until_ms))
            say(limit->why, "the booking %s ends at %s", promise->name,
                text_time(span.until_ms).text);
        return;
    }
    if (waits_for_overdue(limit, promise) && lowers(limit, limit->placer->fleet->now_ms)) {
        say(limit->why, "it is overdue, and its room is kept for ");
        say_promisee(limit->why, limit->placer, promise, allocation->request->project);
    }
    if (span.from_ms < limit->end_ms && span.until_ms > limit->placer->fleet->now_ms &&
        (meets(limit, &allocation->placements, promise) ||
         meets(limit, &allocation->destination, promise)) &&
        is_in_the_way(limit, promise) && lowers(limit, span.from_ms)) {
        say(limit->why, "its room is ");
        say_kept(limit->why, limit->placer, promise, allocation->request->project);
    }
}

int64_t calendar_latest_end(struct placer *placer, struct allocation *allocation,
                            char why[STATUS_DETAIL_SIZE])
{
    struct limit limit = {placer, allocation, TIME_NEVER, why};
    why[0] = '\0';
    if (!allocation->lease_ends_ms)
        return TIME_NEVER;
    for (size_t at = 0; at < allocation->placements.count + allocation->destination.count; at++) {
        const struct placement *held = allocation_part(allocation, at);
        mind_window(&limit, held->host_name, held->host->window);
        for (size_t i = 0; i < held->grant_count; i++)
            for (const struct device *card = held->grants[i].device; card;
                 card = host_parent_of(held->host, card))
                mind_window(&limit, card->id, card->window);
    }
    struct promise *promise;
    TAILQ_FOREACH(promise, &placer->fleet->promises, in_fleet)
        mind_promise(&limit, promise);
    return amount_max(limit.end_ms, allocation->lease_ends_ms);
}
